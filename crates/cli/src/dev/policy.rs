//! `dev` acts as the owner: it accepts the code that it is about to run, and starts the store.

use std::net::SocketAddr;

use anyhow::{Context, Result};
use standby_authority::{Policy, Remote, deployment::app_policy};
use standby_pki::files;
use standby_proto::{AppName, Digest};
use toml_edit::{Array, DocumentMut, InlineTable, value};

use crate::dev_directory::Directory;
use crate::output::shell_word;

pub(super) fn upload(
    directory: &Directory,
    app: &AppName,
    authority: SocketAddr,
    measurement: Option<Digest>,
) -> Result<()> {
    let deployment = directory.deployment();
    let owner = deployment.owner_key()?;
    let mut remote = Remote::new(vec![authority.to_string()], &deployment.trust_dir(), &owner)?;
    let summary = remote.summary()?;

    let path = deployment.policy_file();
    let (old, mut text) = (directory.policy()?, files::read_text(&path)?);
    let serial = old.serial.max(summary.policy.map_or(0, |policy| policy.serial)) + 1;
    if !old.apps.contains_key(app) {
        text.push_str(&app_policy(app));
        // Before the authority hears of the secret, since it accepts no later policy without it.
        Policy::parse(&text).with_context(|| format!("cannot add {app} to {}", path.display()))?;
        files::write_private(&path, &*text)?;
    }
    let mut policy: DocumentMut = text.parse().context("the policy is not TOML")?;
    let entry = |mrenclave: Digest| InlineTable::from_iter([("mrenclave", mrenclave.to_string())]);
    policy["serial"] = value(i64::try_from(serial)?);
    for other in old.apps.keys() {
        policy["apps"][other.as_str()]["accept"]["enclaves"] = value(Array::new());
    }
    policy["apps"][app.as_str()]["accept"]["enclaves"] =
        value(Array::from_iter(measurement.map(entry)));
    let upload = Policy::sign(&policy.to_string(), &owner).and_then(|signed| remote.upload(signed));
    upload.with_context(|| path.display().to_string())?;
    files::write_private(&path, policy.to_string())?;

    if summary.epoch.is_none() {
        if !old.apps.keys().any(|app| directory.store().join(app.as_str()).exists()) {
            remote.start_store()?;
        } else {
            tracing::error!(
                "the authority has lost its heads, and the store is not empty, so logins are refused: \
                 while this runs, use `standby store recover --yes --dir {}`",
                shell_word(&deployment.dir().to_string_lossy())
            );
        }
    }
    Ok(())
}
