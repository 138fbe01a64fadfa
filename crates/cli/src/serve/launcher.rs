//! How an instance's process is started.

use std::{
    ffi::OsString,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use ring::digest::{self, SHA256};
use standby_pki::Purpose;
use standby_proto::{
    AppName, Digest,
    instance::{Simulation, TRUST_DIR_VARIABLE},
};
use standby_wrapper::Launcher;
use tempfile::TempDir;

use super::program::ProgramArgs;
use crate::{
    application::{Application, BuiltIn},
    gramine::{self, Bundle, Host, Log, Options},
};

#[derive(clap::Args)]
pub(crate) struct LaunchArgs {
    /// What runs an instance
    #[arg(long, value_name = "L", default_value = "native")]
    launcher: Kind,
    /// An application that is built in: meter or sql [default: meter, or that of --app-command or --enclave]
    #[arg(long, value_name = "NAME")]
    app: Option<AppName>,
    /// The binary of your own application
    #[arg(long, value_name = "PATH")]
    app_command: Option<PathBuf>,
    /// For Gramine, a directory that `standby enclave build` made
    #[arg(long, value_name = "DIR", conflicts_with = "app_command")]
    enclave: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) unmodified: ProgramArgs,
    /// Add this much to every start, to model an enclave's in a benchmark
    #[arg(long, hide = true, value_name = "D", default_value = "0s", value_parser = humantime::parse_duration)]
    start_delay: Duration,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Kind {
    /// A plain process, in simulation mode
    Native,
    /// Gramine without SGX, in simulation mode
    GramineDirect,
    /// An SGX enclave
    GramineSgx,
}

pub(crate) struct Launch {
    program: PathBuf,
    trust_dir: PathBuf,
    /// A program file is measured, since it decides what gets the secrets.
    program_file: Option<String>,
    runner: Runner,
    start_delay: Duration,
}

enum Runner {
    Native {
        arguments: Vec<String>,
        environment: Vec<(&'static str, OsString)>,
    },
    Gramine {
        loader: PathBuf,
        bundle: Bundle,
        pinned: Vec<PathBuf>,
        log: Log,
        _scratch: Option<TempDir>,
    },
}

impl LaunchArgs {
    pub(crate) fn wants_sgx(&self) -> bool {
        self.launcher == Kind::GramineSgx
    }

    /// Refuses what cannot work here. It starts nothing and writes nothing.
    pub(crate) fn check(&self, simulated: bool) -> Result<()> {
        self.unmodified.check()?;
        ensure!(
            !self.unmodified.is_given() || self.launcher == Kind::Native,
            "--program works only with --launcher native: the enclave's manifest allows no child \
             process and no file for its data"
        );
        if self.wants_sgx() {
            ensure!(!simulated, "--launcher gramine-sgx attests with hardware: drop --simulate");
            Host::this().require().context("--launcher gramine-sgx needs SGX")?;
        } else {
            ensure!(
                simulated,
                "only --launcher gramine-sgx has SGX: choose it, or give --simulate"
            );
        }
        match (self.launcher, &self.enclave, &self.app_command) {
            (Kind::Native, Some(_), _) => bail!("--enclave needs a Gramine --launcher"),
            (Kind::GramineSgx, None, _) => {
                bail!("--launcher gramine-sgx needs --enclave, from `standby enclave build`")
            }
            (Kind::GramineDirect, None, None) => bail!(
                "--launcher gramine-direct needs --enclave, or --app-command with a binary such as \
                 standby-meter"
            ),
            _ => self.loader().map(drop),
        }
    }

    /// The application that instances will be. A binary is run, to ask it.
    pub(crate) fn application(&self) -> Result<Application> {
        let application = match (&self.enclave, &self.app_command) {
            _ if let Some(program) = self.unmodified.program()? => {
                Application { name: program.app().clone(), roles: program.roles().to_vec() }
            }
            (Some(dir), _) => Bundle::open(dir)?.application()?,
            (None, Some(program)) => Application::of(program)?,
            (None, None) => {
                self.app.as_ref().map(BuiltIn::named).transpose()?.unwrap_or_default().application()
            }
        };
        if let Some(app) = self.app.as_ref().filter(|app| **app != application.name) {
            bail!("--app is {app}, but the program is {}: leave --app out", application.name);
        }
        Ok(application)
    }

    /// The size of the enclave that `--enclave` names, if it names one.
    pub(super) fn enclave_mib(&self) -> Result<Option<u64>> {
        self.enclave.as_deref().map(|dir| Bundle::open(dir)?.enclave_mib()).transpose()
    }

    pub(crate) fn simulated_measurement(&self, trust_dir: &Path) -> Result<Digest> {
        ensure!(!self.wants_sgx(), "`standby enclave build` prints an SGX enclave's entry");
        match self.enclave.as_deref().map(Bundle::open).transpose()? {
            Some(bundle) => measure(&bundle.program(), &bundle.trust_dir(), None),
            None => measure(&self.program()?, trust_dir, self.program_file()?.as_deref()),
        }
    }

    pub(super) fn prepare(&self, trust_dir: &Path) -> Result<Launch> {
        let (program, start_delay) = (self.program()?, self.start_delay);
        let Some(loader) = self.loader()? else {
            let arguments = match self.app_command {
                Some(_) => Vec::new(),
                None if self.unmodified.is_given() => vec!["shield".to_owned()],
                None => vec!["instance".to_owned(), self.application()?.name.to_string()],
            };
            let runner = Runner::Native { arguments, environment: self.unmodified.environment()? };
            let (trust_dir, program_file) = (trust_dir.to_owned(), self.program_file()?);
            return Ok(Launch { program, trust_dir, program_file, runner, start_delay });
        };
        let (bundle, _scratch) = match &self.enclave {
            Some(dir) => (Bundle::open(dir)?, None),
            None => {
                let dir = TempDir::with_prefix("standby-gramine-")?;
                (Bundle::create(dir.path(), &program, trust_dir, &Options::default())?, Some(dir))
            }
        };
        tracing::info!("instances run under {}", loader.display());
        Ok(Launch {
            program: bundle.program(),
            trust_dir: bundle.trust_dir(),
            program_file: None,
            runner: Runner::Gramine {
                loader,
                pinned: bundle.pinned_files()?,
                bundle,
                log: Log::start()?,
                _scratch,
            },
            start_delay,
        })
    }

    fn program(&self) -> Result<PathBuf> {
        match &self.app_command {
            Some(program) => Ok(std::path::absolute(program)?),
            None => std::env::current_exe().context("cannot find this program"),
        }
    }

    fn program_file(&self) -> Result<Option<String>> {
        Ok(self.unmodified.program()?.map(|program| program.text().to_owned()))
    }

    fn loader(&self) -> Result<Option<PathBuf>> {
        match self.launcher {
            Kind::Native => Ok(None),
            Kind::GramineDirect => gramine::find("gramine-direct").map(Some),
            Kind::GramineSgx => gramine::find("gramine-sgx").map(Some),
        }
    }
}

impl Launch {
    pub(super) fn simulation(&self, quoter_file: &Path) -> Result<Simulation> {
        let quoter = standby_pki::files::read_text(quoter_file)?.trim().to_owned();
        let mrenclave = measure(&self.program, &self.trust_dir, self.program_file.as_deref())?;
        Ok(Simulation { mrenclave, quoter })
    }
}

impl Launcher for Launch {
    fn command(&self) -> Command {
        // Nothing else of the wrapper's environment, which may hold the store's credentials.
        let only = |kept| std::env::vars_os().filter(move |(name, _)| name == kept);
        match &self.runner {
            Runner::Native { arguments, environment } => {
                let mut command = Command::new(&self.program);
                command.args(arguments).env_clear().envs(only("LD_LIBRARY_PATH"));
                command.envs(environment.iter().cloned());
                // An instance has little parallel work, and each of glibc's arenas keeps what it has freed.
                command.env(TRUST_DIR_VARIABLE, &self.trust_dir).env("MALLOC_ARENA_MAX", "1");
                command
            }
            Runner::Gramine { loader, bundle, .. } => {
                let mut command = bundle.command(loader);
                // The loader is a shell script. The instance's own variables are in the manifest.
                command.env_clear().envs(only("PATH"));
                command
            }
        }
    }

    fn files_to_send(&self) -> Vec<PathBuf> {
        match &self.runner {
            Runner::Native { .. } => Vec::new(),
            Runner::Gramine { pinned, .. } => pinned.clone(),
        }
    }

    fn stderr(&self) -> Stdio {
        match &self.runner {
            Runner::Native { .. } => Stdio::inherit(),
            Runner::Gramine { log, .. } => log.input(),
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

/// Measures a program and its roots, as the processor would.
fn measure(program: &Path, trust_dir: &Path, program_file: Option<&str>) -> Result<Digest> {
    let roots =
        [Purpose::Authority, Purpose::Clients].map(|purpose| trust_dir.join(purpose.roots_file()));
    let mut hashes = Vec::new();
    for path in [program, &roots[0], &roots[1]] {
        let hash = hash_file(path).with_context(|| format!("cannot read {}", path.display()))?;
        hashes.extend_from_slice(hash.as_ref());
    }
    hashes.extend_from_slice(program_file.unwrap_or_default().as_bytes());
    Ok(Digest::of(&hashes))
}

fn hash_file(path: &Path) -> std::io::Result<digest::Digest> {
    let (mut file, mut hash, mut buffer) =
        (File::open(path)?, digest::Context::new(&SHA256), vec![0; 1 << 16]);
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hash.finish()),
            read => hash.update(&buffer[..read]),
        }
    }
}
