//! `standby export`.

use std::{
    ffi::OsStr,
    fs::File,
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow};
use standby_client::{Client, Error};
use standby_meter_client::export::{Format, copy};
use standby_terminal::{
    output::counted,
    session::in_session,
    whole_file::{WholeFile, cannot_write},
};

use crate::times::SelectionArgs;

type Output = Box<dyn Write + Send>;

#[derive(clap::Args)]
pub struct Args {
    /// Write this file, which only you can read, instead of standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// csv, json or jsonl [default: the file's ending, or csv]
    #[arg(long)]
    format: Option<Format>,
    #[command(flatten)]
    selection: SelectionArgs,
}

pub async fn run(args: Args, client: Client) -> Result<()> {
    let selection = args.selection.selection()?;
    let ending = args.output.as_deref().and_then(Path::extension).map(OsStr::to_string_lossy);
    let format = match (args.format, ending) {
        (None, Some(ending)) if !ending.eq_ignore_ascii_case("txt") => ending.parse().map_err(|_| {
            anyhow!("cannot write .{ending} files: end the name in .csv, .json or .jsonl, or pass --format")
        })?,
        (format, _) => format.unwrap_or_default(),
    };
    let export = async |out: Output| {
        in_session(&client, async |session| Ok(copy(session, &selection, format, out).await?)).await
    };
    match args.output.as_deref().filter(|path| !["-", "/dev/stdout"].map(Path::new).contains(path))
    {
        None => export(Box::new(io::stdout())).await.map(drop).or_else(|error| {
            match error.downcast_ref() {
                Some(Error::Output(cause)) if cause.kind() == io::ErrorKind::BrokenPipe => Ok(()),
                _ => Err(error),
            }
        }),
        Some(path) => {
            // A pipe or a device is written to, and never replaced.
            if path.metadata().is_ok_and(|existing| !existing.is_file()) {
                let device = File::create(path).with_context(|| cannot_write(path))?;
                return export(Box::new(device)).await.map(drop);
            }
            let file = WholeFile::begin(path)?;
            let count = export(Box::new(file.draft.as_file().try_clone()?)).await?;
            file.finish()?;
            note!("Wrote {} to {}", counted(count as u64, "reading"), path.display());
            Ok(())
        }
    }
}
