//! The options that say what an instance is, and what runs it.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use standby_bundle::{
    Application,
    gramine::{self, Bundle, Host, Log, Options},
    shielded::Homes,
};
use standby_proto::{AppName, Digest};
use tempfile::TempDir;

use crate::built_in::BuiltIn;
use crate::{
    launch::{Launch, Runner},
    measurement::Code,
    program::ProgramArgs,
};

#[derive(clap::Args)]
pub struct LaunchArgs {
    /// What runs an instance
    #[arg(long, value_name = "L", default_value = "native")]
    launcher: Kind,
    /// An application that is built in: meter or sql [default: meter, or that of --app-command or --enclave]
    #[arg(long, value_name = "NAME")]
    app: Option<AppName>,
    /// The binary of your own application. With --program, a shield to use instead of the built-in one
    #[arg(long, value_name = "PATH")]
    app_command: Option<PathBuf>,
    /// For Gramine, a directory that `standby enclave build` made
    #[arg(long, value_name = "DIR", conflicts_with = "app_command")]
    enclave: Option<PathBuf>,
    #[command(flatten)]
    pub unmodified: ProgramArgs,
    /// Add this much to every start, to model an enclave's in a benchmark
    #[arg(long, hide = true, value_name = "D", default_value = "0s", value_parser = humantime::parse_duration)]
    start_delay: Duration,
    /// The hidden command with which this program becomes one of Standby's own enclaves.
    #[arg(skip)]
    built_in: Option<&'static str>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Kind {
    /// A plain process, in simulation mode
    Native,
    /// Gramine without SGX, in simulation mode
    GramineDirect,
    /// An SGX enclave
    GramineSgx,
}

impl LaunchArgs {
    /// For one of Standby's own enclaves, and not for an application.
    pub fn of_server(
        launcher: Kind,
        (app_command, enclave): (Option<PathBuf>, Option<PathBuf>),
        built_in: &'static str,
    ) -> Self {
        let (unmodified, start_delay) = (ProgramArgs::default(), Duration::ZERO);
        Self {
            launcher,
            app: None,
            app_command,
            enclave,
            unmodified,
            start_delay,
            built_in: Some(built_in),
        }
    }

    /// The launcher, and the directory that holds the application's binary.
    pub fn kind(&self) -> (Kind, Option<&Path>) {
        (self.launcher, self.app_command.as_deref().and_then(Path::parent))
    }

    pub fn wants_sgx(&self) -> bool {
        self.launcher == Kind::GramineSgx
    }

    /// Refuses what cannot work here. It starts nothing and writes nothing.
    pub fn check(&self, simulated: bool) -> Result<()> {
        self.unmodified.check()?;
        if let Some(program) = self.unmodified.program()? {
            ensure!(self.enclave.is_none(), "--enclave has its program in it: leave --program out");
            ensure!(
                program.in_vault.is_some() || self.launcher == Kind::Native,
                "without `files = \"vault\"`, --program works only with --launcher native: the \
                 enclave's manifest allows no child process and no file for its data"
            );
        }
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
            (Kind::GramineDirect, None, None) if !self.unmodified.is_given() => bail!(
                "--launcher gramine-direct needs --enclave, or --app-command with a binary such as \
                 standby-meter"
            ),
            _ => self.loader().map(drop),
        }
    }

    /// The application that instances will be. A binary is run, to ask it.
    pub fn application(&self) -> Result<Application> {
        let application = match (&self.enclave, &self.app_command) {
            _ if let Some(program) = self.unmodified.program()? => Application::from(&**program),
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
    pub fn enclave_mib(&self) -> Result<Option<u64>> {
        self.enclave.as_deref().map(|dir| Bundle::open(dir)?.enclave_mib()).transpose()
    }

    pub fn simulated_measurement(&self, trust_dir: &Path) -> Result<Digest> {
        ensure!(!self.wants_sgx(), "`standby enclave build` prints an SGX enclave's entry");
        if let Some(bundle) = self.enclave.as_deref().map(Bundle::open).transpose()? {
            return Code::of(&bundle).measure();
        }
        match self.unmodified.shielded(self.app_command.as_deref())? {
            Some((program, contents)) => Code::shielded(&program, &contents, trust_dir)?.measure(),
            None => self.binary(trust_dir)?.measure(),
        }
    }

    pub fn prepare(&self, trust_dir: &Path) -> Result<Launch> {
        let shielded = self.unmodified.shielded(self.app_command.as_deref())?;
        let (code, runner) = match (self.loader()?, shielded) {
            (None, Some((program, contents))) => {
                let code = Code::shielded(&program, &contents, trust_dir)?;
                let (here, homes) = (self.unmodified.here()?, Homes::create()?);
                (code, Runner::Shielded { program, contents, here, homes })
            }
            (None, None) => {
                let arguments = match self.app_command {
                    Some(_) => Vec::new(),
                    None if let Some(command) = self.built_in => vec![command.to_owned()],
                    None if self.unmodified.is_given() => vec!["shield".to_owned()],
                    None => vec!["instance".to_owned(), self.application()?.name.to_string()],
                };
                let (program, environment) = (self.program()?, self.unmodified.environment()?);
                (self.binary(trust_dir)?, Runner::Native { program, arguments, environment })
            }
            (Some(loader), shielded) => {
                let scratch = || TempDir::with_prefix("standby-gramine-");
                let (_scratch, options) =
                    (self.enclave.is_none().then(scratch).transpose()?, Options::default());
                let dir = self
                    .enclave
                    .as_deref()
                    .or(_scratch.as_ref().map(TempDir::path))
                    .expect("one is set");
                let bundle = match shielded {
                    _ if self.enclave.is_some() => Bundle::open(dir)?,
                    Some((program, contents)) => {
                        Bundle::create_shielded(dir, (&program, &contents), trust_dir, &options)?
                    }
                    None => Bundle::create(dir, &self.program()?, trust_dir, &options)?,
                };
                tracing::info!("the launcher is {}", loader.display());
                let (pinned, log) = (bundle.pinned_files()?, Log::start()?);
                (Code::of(&bundle), Runner::Gramine { loader, bundle, pinned, log, _scratch })
            }
        };
        Launch::rehearsed(code, runner, self.start_delay)
    }

    /// A program's file is measured with its shield, since it decides what gets the secrets.
    fn binary(&self, trust_dir: &Path) -> Result<Code> {
        let text = self.unmodified.program()?.map(|program| program.text().to_owned());
        // This program is an application too, and neither may pass for the other.
        let text = text.or(self.built_in.filter(|_| self.app_command.is_none()).map(Into::into));
        Ok(Code {
            binary: Some(self.program()?),
            trust_dir: trust_dir.into(),
            text: text.unwrap_or_default(),
        })
    }

    fn program(&self) -> Result<PathBuf> {
        match &self.app_command {
            Some(program) => Ok(std::path::absolute(program)?),
            None => std::env::current_exe().context("cannot find this program"),
        }
    }

    fn loader(&self) -> Result<Option<PathBuf>> {
        match self.launcher {
            Kind::Native => Ok(None),
            Kind::GramineDirect => gramine::find("gramine-direct").map(Some),
            Kind::GramineSgx => gramine::find("gramine-sgx").map(Some),
        }
    }
}
