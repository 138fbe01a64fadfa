//! How an instance's process is started.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use anyhow::{Context, Result};
use ring::digest::{self, SHA256};
use standby_pki::Purpose;
use standby_proto::{
    Digest,
    instance::{Simulation, TRUST_DIR_VARIABLE},
};
use standby_wrapper::Launcher;

#[derive(clap::Args)]
pub(crate) struct LaunchArgs {
    /// The application's binary [default: the smart meter that is built into this one]
    #[arg(long, value_name = "PATH")]
    app_command: Option<PathBuf>,
    /// Add this much to every start, to model an enclave's
    #[arg(long, value_name = "D", default_value = "0s", value_parser = humantime::parse_duration)]
    start_delay: Duration,
}

pub(crate) struct Launch {
    program: PathBuf,
    arguments: &'static [&'static str],
    trust_dir: PathBuf,
    start_delay: Duration,
}

impl LaunchArgs {
    pub(crate) fn prepare(&self, trust_dir: &Path) -> Result<Launch> {
        let (program, arguments): (_, &[_]) = match &self.app_command {
            Some(program) => (std::path::absolute(program)?, &[]),
            None => (std::env::current_exe().context("cannot find this program")?, &["instance"]),
        };
        Ok(Launch {
            program,
            arguments,
            trust_dir: trust_dir.to_owned(),
            start_delay: self.start_delay,
        })
    }
}

impl Launch {
    pub(super) fn simulation(&self, quoter_file: Option<&Path>) -> Result<Option<Simulation>> {
        let quoter_file = quoter_file.context("a native process has no SGX: give --simulate")?;
        let quoter = standby_pki::files::read_text(quoter_file)?.trim().to_owned();
        Ok(Some(Simulation { mrenclave: self.simulated_measurement()?, quoter }))
    }

    /// Measures the program and its roots, as the processor would.
    pub(crate) fn simulated_measurement(&self) -> Result<Digest> {
        let roots = [Purpose::Authority, Purpose::Clients]
            .map(|purpose| self.trust_dir.join(purpose.roots_file()));
        let mut hashes = Vec::new();
        for path in [&self.program].into_iter().chain(&roots) {
            let hash =
                hash_file(path).with_context(|| format!("cannot read {}", path.display()))?;
            hashes.extend_from_slice(hash.as_ref());
        }
        Ok(Digest::of(&hashes))
    }
}

impl Launcher for Launch {
    fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        // Nothing of the wrapper's environment, which may hold the store's credentials.
        command.args(self.arguments).env_clear().env(TRUST_DIR_VARIABLE, &self.trust_dir);
        command.envs(std::env::vars_os().filter(|(name, _)| name == "LD_LIBRARY_PATH"));
        // An instance has little parallel work, and each of glibc's arenas keeps what it has freed.
        command.env("MALLOC_ARENA_MAX", "1");
        command
    }

    fn start_delay(&self) -> Duration {
        self.start_delay
    }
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
