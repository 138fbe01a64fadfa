//! `dev` acts as the owner: it accepts the code that it is about to run, and starts the store.

use anyhow::{Context, Result};
use standby_authority::{Policy, deployment::app_policy};
use standby_authority_client::Remote;
use standby_backup::{Error, Runner, Site, places};
use standby_bundle::Application;
use standby_owner::{Directory, policy_text::make_keyless};
use standby_pki::files;
use standby_proto::{Digest, operator::OwnerCommand};
use standby_store::Location;
use standby_terminal::output::shell_word;
use toml_edit::{Array, DocumentMut, InlineTable, value};

pub(crate) fn upload(
    directory: &Directory,
    Application { name: app, is_keyless, .. }: &Application,
    remote: &Remote,
    (measurement, member): (Option<Digest>, Option<Digest>),
) -> Result<()> {
    let deployment = directory.deployment();
    let owner = deployment.owner_key()?;
    let summary = remote.summary()?;
    // Nothing else can be running on this directory.
    if !remote.standing()?.is_upgraded && summary.policy.is_some() {
        remote.own(OwnerCommand::Upgrade { force: true })?;
    }

    let path = deployment.policy_file();
    let (old, mut text) = (directory.policy()?, files::read_text(&path)?);
    let serial = old.serial.max(summary.policy.map_or(0, |policy| policy.serial)) + 1;
    if !old.apps.contains_key(app) {
        text.push_str(&app_policy(app));
        // Before the authority hears of the secret, since it accepts no later policy without it.
        Policy::parse(&text).with_context(|| format!("cannot add {app} to {}", path.display()))?;
        files::write_private(&path, &*text)?;
    }
    if *is_keyless && !old.apps.get(app).is_some_and(|it| it.is_keyless()) {
        text = make_keyless(&text, app)?;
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
    if let Some(member) = member {
        policy["authority"]["accept"]["enclaves"] = value(Array::from_iter([entry(member)]));
    }
    let upload = Policy::sign(&policy.to_string(), &owner).map_err(anyhow::Error::from);
    let upload = upload.and_then(|signed| Ok(remote.upload(signed)?));
    upload.with_context(|| path.display().to_string())?;
    files::write_private(&path, policy.to_string())?;

    let store = places::open(&Location::Directory(directory.store()))?;
    let site = Site { remote, store: &*store, runner: &Runner::default() };
    match if summary.epoch.is_none() { site.start() } else { site.claim() } {
        Ok(()) => {}
        Err(Error::NotEmpty(_)) => tracing::error!(
            "the authority has lost its heads, and the store is not empty, so logins are refused: \
             while this runs, use `standby store recover --yes --dir {}`",
            shell_word(&deployment.dir().to_string_lossy())
        ),
        // The orders that mend it need the authority to be running.
        Err(error) => tracing::error!("{error}"),
    }
    Ok(())
}
