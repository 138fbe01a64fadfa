//! Which deployment a command is about, and how to reach its authority.

use std::path::PathBuf;

use anyhow::{Context, Result};
use standby_authority::deployment::Deployment;
use standby_authority_client::Remote;
use standby_member_client::{Line, Logbook};
use standby_pki::{Key, Purpose, Roots};
use standby_proto::operator::{Account, PAGE, Revocation};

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
        Ok(Remote::new(self.addresses()?, &self.roots()?, key))
    }

    pub(super) fn addresses(&self) -> Result<Vec<String>> {
        if !self.authorities.is_empty() {
            return Ok(self.authorities.clone());
        }
        let dev = Directory::at(&self.dir).addresses()?;
        Ok(dev.context("name the authority with --authority HOST:PORT")?.authorities())
    }

    pub(super) fn roots(&self) -> Result<Roots> {
        let roots = Roots::of(Purpose::Authority, &self.deployment().trust_dir());
        roots.context("this needs the deployment's trust directory: see --dir")
    }

    /// Revokes, and notes that in the logbook.
    pub(super) fn revoke(&self, remote: &Remote, revocations: &[Revocation]) -> Result<()> {
        revocations.chunks(PAGE).try_for_each(|page| {
            let line = Line::Revoked { at: remote.revoke(page, None)?, revocations: page.to_vec() };
            Logbook::note(&self.deployment(), remote, &line)
        })
    }

    /// Notes in the logbook what an erasure or a reopening has left of the account.
    pub(super) fn note_erasure(&self, remote: &Remote, account: &Account) -> Result<()> {
        let Some(record) = remote.record(account)?.filter(|it| it.erased.is_some()) else {
            return Ok(());
        };
        Logbook::note(
            &self.deployment(),
            remote,
            &Line::Account { account: account.clone(), record: Box::new(record) },
        )
    }

    /// Whether the command was given any way to an authority.
    pub(super) fn is_given(&self) -> bool {
        !self.authorities.is_empty() || Directory::at(&self.dir).check_unclaimed().is_err()
    }
}
