//! `--program`: an unmodified program, with a shield in front of it.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use anyhow::{Context, Result, ensure};
use standby_pki::files;
use standby_shield::Program;

#[derive(clap::Args)]
pub(crate) struct ProgramArgs {
    /// A TOML file that describes an unmodified program to run for each user
    #[arg(long, value_name = "FILE")]
    program: Option<PathBuf>,
    /// Where that program's users have their data, for all wrappers [default for dev: DIR/data]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// The file is read once, so that what is checked is what is measured and run.
    #[arg(skip)]
    read: OnceLock<Box<Program>>,
}

impl ProgramArgs {
    pub(crate) fn is_given(&self) -> bool {
        self.program.is_some()
    }

    pub(crate) fn default_data(&mut self, dir: PathBuf) {
        self.data.get_or_insert(dir);
    }

    pub(super) fn check(&self) -> Result<()> {
        ensure!(self.is_given() || self.data.is_none(), "--data is only for --program");
        self.program().map(drop)
    }

    pub(super) fn program(&self) -> Result<Option<&Program>> {
        let Some(path) = &self.program else { return Ok(None) };
        if self.read.get().is_none() {
            let program = Program::parse(&files::read_text(path)?);
            let _ =
                self.read.set(program.map(Box::new).with_context(|| path.display().to_string())?);
        }
        Ok(self.read.get().map(Box::as_ref))
    }

    /// The shield's variables, or none if there is no program.
    pub(super) fn environment(&self) -> Result<Vec<(&'static str, OsString)>> {
        let Some((program, path)) = self.program()?.zip(self.program.as_ref()) else {
            return Ok(Vec::new());
        };
        let data = self.data.as_ref().context("--program needs --data, for its users' data")?;
        files::create_private_dir(data)?;
        let (path, data) = (std::path::absolute(path)?, std::path::absolute(data)?);
        Ok(program.environment(path.parent().unwrap_or(Path::new("/")), &data))
    }
}
