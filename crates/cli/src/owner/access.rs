//! Which deployment a command is about, and how to reach its authority.

use std::path::PathBuf;

use anyhow::{Context, Result};
use standby_authority::deployment::Deployment;
use standby_authority_client::Remote;
use standby_pki::{Key, Purpose, Roots};

use crate::dev_directory::{DEFAULT_DIR, Directory};

#[derive(clap::Args)]
pub(super) struct Access {
    /// The directory that `standby dev` or `standby init` made
    #[arg(long, value_name = "DIR", default_value = DEFAULT_DIR, global = true)]
    pub(super) dir: PathBuf,
    /// HOST:PORT of the authority. May be repeated [default: that of `standby dev` in DIR]
    #[arg(
        long = "authority",
        value_name = "ADDR",
        env = "STANDBY_AUTHORITY",
        value_delimiter = ',',
        global = true
    )]
    authorities: Vec<String>,
}

impl Access {
    pub(super) fn to(dir: PathBuf) -> Self {
        Self { dir, authorities: Vec::new() }
    }

    pub(super) fn deployment(&self) -> Deployment {
        Deployment::at(&self.dir)
    }

    /// Needs only `operator/` and `trust/` of the directory.
    pub(super) fn as_operator(&self) -> Result<Remote> {
        self.with_key(
            &self.deployment().operator_key().context("this needs an operator's key: see --dir")?,
        )
    }

    pub(super) fn as_owner(&self) -> Result<Remote> {
        self.with_key(
            &self.deployment().owner_key().context("this needs the owner's key: see --dir")?,
        )
    }

    pub(super) fn with_key(&self, key: &Key) -> Result<Remote> {
        let mut addresses = self.authorities.clone();
        if addresses.is_empty() {
            let dev = Directory::at(&self.dir).addresses()?;
            addresses.push(
                dev.context("name the authority with --authority HOST:PORT")?.authority.to_string(),
            );
        }
        let roots = Roots::of(Purpose::Authority, &self.deployment().trust_dir());
        let roots = roots.context("this needs the deployment's trust directory: see --dir")?;
        Ok(Remote::new(addresses, &roots, key))
    }

    /// Whether the command was given any way to an authority.
    pub(super) fn is_given(&self) -> bool {
        !self.authorities.is_empty() || Directory::at(&self.dir).check_unclaimed().is_err()
    }
}
