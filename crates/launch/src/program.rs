//! `--program`: an unmodified program, with a shield in front of it or inside it.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use anyhow::{Context, Result, ensure};
use standby_bundle::shielded::Contents;
use standby_pki::files;
use standby_shield::Program;

#[derive(clap::Args, Default)]
pub struct ProgramArgs {
    /// A TOML file that describes an unmodified program to run for each user
    #[arg(long, value_name = "FILE")]
    program: Option<PathBuf>,
    /// Where that program's users have their plain files, for all wrappers [default for dev: DIR/data]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// The file is read once, so that what is checked is what is measured and run.
    #[arg(skip)]
    read: OnceLock<Arc<Program>>,
}

impl ProgramArgs {
    pub fn is_given(&self) -> bool {
        self.program.is_some()
    }

    pub fn default_data(&mut self, dir: PathBuf) {
        self.data.get_or_insert(dir);
    }

    pub(crate) fn check(&self) -> Result<()> {
        ensure!(self.is_given() || self.data.is_none(), "--data is only for --program");
        ensure!(
            self.program()?.is_none_or(|it| it.in_vault.is_none()) || self.data.is_none(),
            "with `files = \"vault\"` the data is in --store: leave --data out, and bring in plain \
             files with `standby user move-files`"
        );
        Ok(())
    }

    pub fn of(path: PathBuf) -> Self {
        Self { program: Some(path), data: None, read: OnceLock::new() }
    }

    pub fn program(&self) -> Result<Option<&Arc<Program>>> {
        let Some(path) = &self.program else { return Ok(None) };
        if self.read.get().is_none() {
            let program = Program::parse(&files::read_text(path)?);
            let _ =
                self.read.set(program.map(Arc::new).with_context(|| path.display().to_string())?);
        }
        Ok(self.read.get())
    }

    /// `None` unless it has its files in the vault. `shield` replaces the built-in library.
    pub fn shielded(&self, shield: Option<&Path>) -> Result<Option<(Arc<Program>, Contents)>> {
        let Some(program) = self.program()? else { return Ok(None) };
        let Some(in_vault) = &program.in_vault else { return Ok(None) };
        Ok(Some((program.clone(), Contents::gather(program, in_vault, &self.here()?, shield)?)))
    }

    pub(crate) fn here(&self) -> Result<PathBuf> {
        let path = std::path::absolute(self.program.as_ref().context("there is no --program")?)?;
        Ok(path.parent().unwrap_or(Path::new("/")).to_owned())
    }

    /// The shield's variables, or none if there is no program.
    pub(crate) fn environment(&self) -> Result<Vec<(&'static str, OsString)>> {
        let Some(program) = self.program()? else { return Ok(Vec::new()) };
        let data = self.data.as_ref().context("--program needs --data, for its users' data")?;
        files::create_private_dir(data)?;
        Ok(program.environment(&self.here()?, &std::path::absolute(data)?))
    }
}
