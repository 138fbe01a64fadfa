//! Makes a service, which is an entry in the signed policy.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use standby_authority::Policy;
use standby_authority_client::Remote;
use standby_pki::files;
use standby_proto::{AppName, UserName, operator::Account, sharing::UTILITY_ROLE};

use crate::{Access, Directory, policy_text, registrar};

/// How many households a total needs, unless the owner chooses.
pub const USUAL_THRESHOLD: u32 = 5;

/// A charter, but for what is chosen as it is made.
pub struct Plan {
    pub app: AppName,
    pub name: UserName,
    pub kind: String,
    pub at_least: u32,
    pub settings: BTreeMap<String, String>,
}

impl Plan {
    /// In a `dev` directory, which need not be running, it also writes a profile below `homes`.
    pub fn make(&self, access: &Access, homes: Option<&Path>) -> Result<Option<PathBuf>> {
        let (Self { app, name, .. }, directory) = (self, Directory::at(&access.dir));
        let _turn = directory.setup_turn()?;
        let (path, policy) = (access.deployment().policy_file(), directory.policy()?);
        let services = &policy
            .apps
            .get(app)
            .with_context(|| format!("the policy has no `apps.{app}`"))?
            .services;
        ensure!(!services.contains_key(name), "there is a service named {name} already");
        ensure!(!directory.users().contains(name), "{name} is a user: choose another name");
        let owner =
            access.deployment().owner_key().context("this needs the owner's key: see --dir")?;
        let remote =
            (homes.is_none() || access.is_given()).then(|| access.with_key(&owner)).transpose()?;
        let epoch = match &remote {
            Some(remote) => self.check_with(remote, &policy)?,
            // An epoch is the authority's time in milliseconds, and `dev`'s clock is this machine's.
            None => standby_authority::now().as_millis() as u64,
        };
        let text =
            policy_text::add_service(&files::read_text(&path)?, self, policy.serial + 1, epoch)?;
        let signed = Policy::sign(&text, &owner).context("nothing was made")?;
        // Before the authority hears of the secret, since it accepts no later policy without it.
        files::write_private(&path, &*text)?;
        let profile =
            homes.map(|homes| registrar::enrol_utility(&directory, homes, name)).transpose()?;
        remote.map(|remote| remote.upload(signed)).transpose().with_context(|| {
            format!(
                "{name} is in {}, and not in force until `standby policy upload` succeeds",
                path.display()
            )
        })?;
        Ok(profile)
    }

    /// Returns the store's epoch.
    fn check_with(&self, remote: &Remote, policy: &Policy) -> Result<u64> {
        let (Self { app, name, .. }, summary) = (self, remote.summary()?);
        ensure!(
            summary.policy.is_some_and(|in_force| in_force.serial == policy.serial),
            "policy.toml is not the policy in force: upload it, or put that one back, and run this again"
        );
        let mut certificates =
            remote.find(std::slice::from_ref(name))?.into_values().flat_map(|it| it.certificates);
        let has_head = remote.record(&Account { app: app.clone(), user: name.clone() })?.is_some();
        if has_head || certificates.any(|it| it.role.as_str() != UTILITY_ROLE) {
            bail!("{name} is a user, or was a service before: choose another name");
        }
        summary.epoch.context("the store has not been started: see `standby store --help`")
    }
}
