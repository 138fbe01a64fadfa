//! How an instance's process is started.

use std::{
    ffi::OsString,
    io,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::Arc,
    time::Duration,
};

use anyhow::Result;
use standby_bundle::{
    gramine::{Bundle, Log},
    shielded::{Contents, Homes, rehearse},
};
use standby_inner_shield::Places;
use standby_proto::instance::{Simulation, TRUST_DIR_VARIABLE};
use standby_shield::Program;
use standby_wrapper::Launcher;
use tempfile::TempDir;

use crate::measurement::Code;

pub struct Launch {
    code: Code,
    runner: Runner,
    start_delay: Duration,
}

pub(crate) enum Runner {
    Native {
        program: PathBuf,
        arguments: Vec<String>,
        environment: Vec<(&'static str, OsString)>,
    },
    /// Natively, with the shield inside.
    Shielded {
        program: Arc<Program>,
        contents: Contents,
        here: PathBuf,
        homes: Homes,
    },
    Gramine {
        loader: PathBuf,
        bundle: Bundle,
        pinned: Vec<PathBuf>,
        log: Log,
        _scratch: Option<TempDir>,
    },
}

impl Launch {
    /// A program with the shield inside is started once first.
    pub(crate) fn rehearsed(code: Code, runner: Runner, start_delay: Duration) -> Result<Self> {
        let program = match &runner {
            Runner::Native { .. } => None,
            Runner::Shielded { program, .. } => Some(program.clone()),
            Runner::Gramine { bundle, .. } => bundle.program_file()?.map(Arc::new),
        };
        let launch = Self { code, runner, start_delay };
        program.iter().try_for_each(|program| rehearse(&launch, program))?;
        Ok(launch)
    }

    pub fn simulation(&self, quoter_file: &Path) -> Result<Simulation> {
        let quoter = standby_pki::files::read_text(quoter_file)?.trim().to_owned();
        Ok(Simulation { mrenclave: self.code.measure()?, quoter })
    }
}

impl Launcher for Launch {
    fn command(&self) -> Command {
        // Nothing else of the wrapper's environment, which may hold the store's credentials.
        let only = |kept| std::env::vars_os().filter(move |(name, _)| name == kept);
        let native = |program| {
            let mut command = Command::new(program);
            command
                .env_clear()
                .envs(only("LD_LIBRARY_PATH"))
                .env(TRUST_DIR_VARIABLE, &self.code.trust_dir);
            // An instance has little parallel work, and each of glibc's arenas keeps what it has freed.
            command.env("MALLOC_ARENA_MAX", "1");
            command
        };
        match &self.runner {
            Runner::Native { program, arguments, environment } => {
                let mut command = native(program);
                command.args(arguments).envs(environment.iter().cloned());
                command
            }
            Runner::Shielded { contents, .. } => native(&contents.executable.0),
            Runner::Gramine { loader, bundle, .. } => {
                let mut command = bundle.command(loader);
                // The loader is a shell script. The instance's own variables are in the manifest.
                command.env_clear().envs(only("PATH"));
                command
            }
        }
    }

    fn furnish(&self, command: &mut Command) -> io::Result<Option<TempDir>> {
        let Runner::Shielded { program, contents, here, homes } = &self.runner else {
            return Ok(None);
        };
        let home = homes.add()?;
        let places =
            Places { here: here.display().to_string(), home: home.path().display().to_string() };
        command.args(&places.command(program)[1..]).envs(places.environment(program));
        // The shield changes the working directory.
        command.env(TRUST_DIR_VARIABLE, std::path::absolute(&self.code.trust_dir)?);
        command.env("LD_PRELOAD", &contents.shield);
        Ok(Some(home))
    }

    fn files_to_send(&self) -> Vec<PathBuf> {
        match &self.runner {
            Runner::Gramine { pinned, .. } => pinned.clone(),
            _ => Vec::new(),
        }
    }

    fn stderr(&self) -> Stdio {
        match &self.runner {
            Runner::Gramine { log, .. } => log.input(),
            _ => Stdio::inherit(),
        }
    }

    fn explain(&self, status: i32) -> Option<&'static str> {
        let cause = "the enclave's files are not those that were measured, or do not fit: copy its \
                     directory again, and see the wrapper's log";
        (matches!(self.runner, Runner::Gramine { .. }) && status == standby_stub::FAILED)
            .then_some(cause)
    }

    fn start_delay(&self) -> Duration {
        self.start_delay
    }
}
