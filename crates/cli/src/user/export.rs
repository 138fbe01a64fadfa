//! `standby export`.

use std::{
    ffi::OsStr,
    fs::File,
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow};
use standby_client::Session;
use standby_meter_client::{
    MeterSession, Page, Selection,
    export::{Format, Writer},
};
use tokio::task::spawn_blocking;

use crate::output::counted;

use super::{
    profile::{ProfileArg, in_session},
    times::SelectionArgs,
    whole_file::{WholeFile, cannot_write},
};

type Output = Box<dyn Write + Send>;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Write this file, which only you can read, instead of standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// csv, json or jsonl [default: the file's ending, or csv]
    #[arg(long)]
    format: Option<Format>,
    #[command(flatten)]
    selection: SelectionArgs,
    #[command(flatten)]
    profile: ProfileArg,
}

pub(super) async fn run(args: Args) -> Result<()> {
    let (selection, client) = (args.selection.selection()?, args.profile.client()?);
    let ending = args.output.as_deref().and_then(Path::extension).map(OsStr::to_string_lossy);
    let format = match (args.format, ending) {
        (None, Some(ending)) if !ending.eq_ignore_ascii_case("txt") => ending.parse().map_err(|_| {
            anyhow!("cannot write .{ending} files: end the name in .csv, .json or .jsonl, or pass --format")
        })?,
        (format, _) => format.unwrap_or_default(),
    };
    let export = async |out: Output| {
        in_session(&client, async |session| copy(session, &selection, format, out).await).await
    };
    match args.output.as_deref().filter(|path| !["-", "/dev/stdout"].map(Path::new).contains(path))
    {
        None => export(Box::new(io::stdout())).await.map(drop).or_else(|error| {
            let kind = error.downcast_ref().map(io::Error::kind);
            if kind == Some(io::ErrorKind::BrokenPipe) { Ok(()) } else { Err(error) }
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

async fn copy(
    session: &mut Session,
    selection: &Selection,
    format: Format,
    out: Output,
) -> Result<usize> {
    // Before the header, so that a refusal prints nothing.
    let mut page = session.readings(selection, None).await?;
    let (mut writer, mut count) = (Writer::new(out, format)?, 0);
    loop {
        let Page { readings, next, .. } = page;
        count += readings.len();
        // While the next page is on its way.
        let writing = spawn_blocking(move || {
            readings.iter().try_for_each(|reading| writer.write(reading)).map(|()| writer)
        });
        if next.is_none() {
            writing.await??.finish()?;
            return Ok(count);
        }
        let fetched = session.readings(selection, next).await;
        writer = writing.await??;
        page = fetched?;
    }
}
