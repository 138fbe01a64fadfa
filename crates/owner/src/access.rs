//! Which deployment a command is about, and how to reach its authority.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use standby_authority::{Policy, deployment::Deployment};
use standby_authority_client::Remote;
use standby_launch::BuiltIn;
use standby_member_client::{Line, Logbook};
use standby_pki::{Key, Purpose, Roots, files};
use standby_proto::{
    AppName,
    operator::{Account, PAGE, Revocation},
};

use crate::directory::{DEFAULT_DIR, Directory};

#[derive(clap::Args)]
pub struct Access {
    /// The directory that `standby dev` or `standby init` made
    #[arg(long, value_name = "DIR", default_value = DEFAULT_DIR, global = true)]
    pub dir: PathBuf,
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
    pub fn to(dir: PathBuf) -> Self {
        Self { dir, authorities: Vec::new() }
    }

    pub fn deployment(&self) -> Deployment {
        Deployment::at(&self.dir)
    }

    /// Needs only `operator/` and `trust/` of the directory.
    pub fn as_operator(&self) -> Result<Remote> {
        self.with_key(
            &self.deployment().operator_key().context("this needs an operator's key: see --dir")?,
        )
    }

    pub fn as_owner(&self) -> Result<Remote> {
        self.with_key(
            &self.deployment().owner_key().context("this needs the owner's key: see --dir")?,
        )
    }

    pub fn with_key(&self, key: &Key) -> Result<Remote> {
        Ok(Remote::new(self.addresses()?, &self.roots()?, key))
    }

    pub fn addresses(&self) -> Result<Vec<String>> {
        if !self.authorities.is_empty() {
            return Ok(self.authorities.clone());
        }
        let dev = Directory::at(&self.dir).addresses()?;
        Ok(dev.context("name the authority with --authority HOST:PORT")?.authorities())
    }

    pub fn roots(&self) -> Result<Roots> {
        let roots = Roots::of(Purpose::Authority, &self.deployment().trust_dir());
        roots.context("this needs the deployment's trust directory: see --dir")
    }

    /// Revokes, and notes that in the logbook.
    pub fn revoke(&self, remote: &Remote, revocations: &[Revocation]) -> Result<()> {
        revocations.chunks(PAGE).try_for_each(|page| {
            let line = Line::Revoked { at: remote.revoke(page, None)?, revocations: page.to_vec() };
            Logbook::note(&self.deployment(), remote, &line)
        })
    }

    /// Notes in the logbook what an erasure or a reopening has left of the account.
    pub fn note_erasure(&self, remote: &Remote, account: &Account) -> Result<()> {
        let Some(record) = remote.record(account)?.filter(|it| it.erased.is_some()) else {
            return Ok(());
        };
        Logbook::note(
            &self.deployment(),
            remote,
            &Line::Account { account: account.clone(), record: Box::new(record) },
        )
    }

    /// The policy's one application, for an order that names none.
    pub fn only_app(&self) -> Result<AppName> {
        let Ok(text) = files::read_text(&self.deployment().policy_file()) else {
            return Ok(BuiltIn::default().application().name);
        };
        let mut apps: Vec<_> = Policy::parse(&text)?.apps.into_keys().map(String::from).collect();
        ensure!(apps.len() == 1, "choose an application with --app: {}", apps.join(" or "));
        Ok(apps.remove(0).parse()?)
    }

    /// Whether the command was given any way to an authority.
    pub fn is_given(&self) -> bool {
        !self.authorities.is_empty() || Directory::at(&self.dir).check_unclaimed().is_err()
    }
}
