//! Changes to a policy that keep the rest of its text as the owner wrote it.

use anyhow::{Context, Result};
use standby_proto::{AppName, Digest, Secret, random_bytes};
use toml_edit::{DocumentMut, InlineTable, Item, Table, value};
use zeroize::Zeroizing;

use crate::service::Plan;

/// Gives `app` its first keyless secret, in the text of a policy.
pub fn make_keyless(policy: &str, app: &AppName) -> Result<Zeroizing<String>> {
    let mut policy: DocumentMut = policy.parse().context("the policy is not TOML")?;
    let secrets = InlineTable::from_iter([("1", Secret::random().expose_hex().as_str())]);
    policy["apps"][app.as_str()]["keyless_secrets"] = toml_edit::value(secrets);
    Ok(policy.to_string().into())
}

pub(crate) fn add_service(
    policy: &str,
    plan: &Plan,
    serial: u64,
    epoch: u64,
) -> Result<Zeroizing<String>> {
    let mut policy: DocumentMut = policy.parse().context("the policy is not TOML")?;
    let decor = policy["serial"].as_value().map(|it| it.decor().clone()).unwrap_or_default();
    policy["serial"] = value(i64::try_from(serial)?);
    policy["serial"].as_value_mut().into_iter().for_each(|it| *it.decor_mut() = decor.clone());
    let app = policy["apps"][plan.app.as_str()]
        .as_table_like_mut()
        .context("the application is no table")?;
    let secret = InlineTable::from_iter([("1", Secret::random().expose_hex().as_str())]);
    app.entry("service_secrets").or_insert(value(secret));

    let id = Digest(random_bytes()).to_string();
    let mut entry = InlineTable::from_iter([("kind", &plan.kind), ("id", &id)]);
    entry.extend([("at_least", i64::from(plan.at_least)), ("epoch", i64::try_from(epoch)?)]);
    entry.insert("settings", InlineTable::from_iter(&plan.settings).into());
    let services = app.entry("services").or_insert(Item::Table(Table::new()));
    services[plan.name.as_str()] = value(entry);
    Ok(policy.to_string().into())
}
