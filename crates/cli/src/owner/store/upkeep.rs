//! `standby store start`, `upgrade`, `check` and `collect`.

use std::time::Duration;

use anyhow::{Result, ensure};
use bytesize::ByteSize;
use standby_backup::{Checked, Collected, Error, places};
use standby_proto::operator::OwnerCommand;
use standby_store::layout;

use super::{Scope, at_site, report};
use crate::output::counted;

#[derive(clap::Args)]
pub(super) struct CollectArgs {
    /// Spare what is younger than this. A restore can be undone only until what it replaced is collected
    #[arg(long, value_name = "D", default_value = "7d", value_parser = humantime::parse_duration)]
    grace: Duration,
    /// Do it. Without this, it only says what it would do
    #[arg(long)]
    yes: bool,
}

pub(super) fn start(scope: &Scope) -> Result<()> {
    let remote = scope.access.as_owner()?;
    if let Some(store) = scope.store.if_known(&scope.access) {
        at_site(&remote, &*places::peek(&store)?, |site| site.check_new())?;
        at_site(&remote, &*places::create(&store)?, |site| site.start())?;
    } else {
        ensure!(!remote.standing()?.is_settled, Error::Started);
        remote.own(OwnerCommand::Start)?;
        note!(
            "warning: no store was checked, since --store names none. If the wrappers' store holds \
             data already, the authority has lost its heads: run `standby store recover` now, as \
             under \"Lost heads\" in docs/backups.md."
        );
    }
    say!("The store is started, in epoch {}.", remote.summary()?.epoch.unwrap_or_default());
    Ok(())
}

pub(super) fn upgrade(scope: &Scope) -> Result<()> {
    let remote = scope.access.as_owner()?;
    match scope.store.if_known(&scope.access) {
        Some(store) => at_site(&remote, &*places::open(&store)?, |site| site.claim())?,
        None => {
            note!("warning: the store is not marked as this deployment's, since --store names none")
        }
    }
    remote.own(OwnerCommand::Upgrade { force: true })?;
    say!("The store is upgraded. An authority of the first release can no longer use its state.");
    Ok(())
}

pub(super) fn check(scope: &Scope) -> Result<()> {
    let store = scope.location()?;
    let Checked { databases, blobs, unverified, damaged, doubts, .. } =
        at_site(&scope.access.as_operator()?, &*places::open(&store)?, |site| site.check())?;
    report(&doubts);
    for (account, generation, blob) in &damaged {
        let folder = layout::path(account, &layout::folder(*generation), "");
        note!("{account}: blob {blob} is missing or altered, in {folder}");
    }
    ensure!(
        damaged.is_empty(),
        "{store} is damaged, in {}: put those back, or restore their users with `standby store restore PLACE --user NAME`",
        counted(damaged.len() as u64, "blob")
    );
    say!("{store} is whole. Databases: {databases}. Blobs checked: {blobs}.");
    if unverified > 0 {
        say!(
            "Of those, {unverified} are in the first release's format, in which only a user's key shows a change."
        );
    }
    Ok(())
}

pub(super) fn collect(scope: &Scope, &CollectArgs { grace, yes }: &CollectArgs) -> Result<()> {
    let store = scope.location()?;
    let Collected { files, bytes, old_heads, waiting, doubts, .. } =
        at_site(&scope.access.as_owner()?, &*places::open(&store)?, |site| {
            site.collect(grace, !yes)
        })?;
    report(&doubts);
    let amount = format!("{} of {}", counted(files as u64, "file"), ByteSize(bytes));
    ensure!(yes, "this would delete {amount} from {store} for good: add --yes to do it");
    say!(
        "Deleted {amount}. Old heads dropped: {old_heads}. Accounts whose earlier data is still within the grace: {waiting}."
    );
    Ok(())
}
