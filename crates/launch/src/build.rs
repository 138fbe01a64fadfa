//! Makes and signs an SGX enclave.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use standby_bundle::gramine::{Bundle, Options};
use standby_proto::{AppName, Digest};

use crate::ProgramArgs;

#[derive(clap::Args)]
pub struct BuildArgs {
    /// The application's binary, such as `standby-meter`. With --program, a shield's library to use
    /// instead of the built-in one
    #[arg(long, value_name = "PATH", required_unless_present = "program")]
    app_command: Option<PathBuf>,
    /// The TOML file of an unmodified program that has `files = "vault"`
    #[arg(long, value_name = "FILE")]
    program: Option<PathBuf>,
    /// The `trust` directory that `standby init` made. Its roots are measured
    #[arg(long, value_name = "DIR")]
    trust: PathBuf,
    /// The signing key, from `gramine-sgx-gen-private-key`
    #[arg(long, value_name = "FILE")]
    key: PathBuf,
    /// A new directory, for a wrapper's --enclave
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    options: Options,
}

pub struct Built {
    pub name: AppName,
    pub mrenclave: Digest,
    /// The EPC that each one takes.
    pub mib: u64,
}

impl BuildArgs {
    pub fn build(&self) -> Result<Built> {
        let out = std::path::absolute(&self.out)?;
        // Wrappers may be starting instances from it.
        ensure!(
            fs::read_dir(&out).map_or(!out.exists(), |mut entries| entries.next().is_none()),
            "{} is in the way: choose a new directory for --out",
            self.out.display()
        );
        // Built beside its place, so that a failure leaves nothing there.
        let parent = out.parent().unwrap_or(Path::new("/"));
        let workshop = fs::create_dir_all(parent)
            .and_then(|()| tempfile::tempdir_in(parent))
            .with_context(|| format!("cannot write to {}", parent.display()))?;
        let draft = workshop.path().join("enclave");
        fs::create_dir(&draft)?;
        let binary = self.app_command.as_deref();
        let bundle = match &self.program {
            Some(path) => {
                let shielded = ProgramArgs::of(path.clone()).shielded(binary)?;
                let (program, contents) =
                    shielded.context("an enclave's program needs `files = \"vault\"`")?;
                Bundle::create_shielded(&draft, (&program, &contents), &self.trust, &self.options)?
            }
            None => Bundle::create(
                &draft,
                binary.expect("one is required"),
                &self.trust,
                &self.options,
            )?,
        };
        let mrenclave = bundle.sign(&self.key)?;
        let (mib, name) = (bundle.enclave_mib()?, bundle.application()?.name);
        fs::rename(&draft, &out).with_context(|| format!("cannot create {}", out.display()))?;
        Ok(Built { name, mrenclave, mib })
    }
}
