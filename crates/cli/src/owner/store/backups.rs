//! `standby store backup`, `list`, `verify` and `prune`.

use std::{num::NonZeroUsize, time::Duration};

use anyhow::{Result, bail, ensure};
use bytesize::ByteSize;
use serde_json::json;
use standby_backup::{Archive, BackedUp, BackupId, Error, Pruned, Runner, Which, places};
use standby_proto::operator::Account;
use standby_store::Location;

use super::{Scope, at_site, report_absent};
use crate::output::{self, counted};

#[derive(clap::Args)]
pub(super) struct BackupArgs {
    /// A directory, or s3://BUCKET/PREFIX. The backups that are there stay, and lend their blobs
    #[arg(value_name = "PLACE")]
    to: Location,
    /// How long deletion stays paused if this command dies or cannot reach the authority
    #[arg(long, value_name = "D", default_value = "2m", value_parser = pause)]
    pause: Duration,
}

#[derive(clap::Args)]
pub(super) struct PlaceArg {
    /// The directory, or s3://BUCKET/PREFIX, that `standby store backup` wrote
    #[arg(value_name = "PLACE")]
    pub(super) location: Location,
}

#[derive(clap::Args)]
pub(super) struct ListArgs {
    #[command(flatten)]
    place: PlaceArg,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub(super) struct VerifyArgs {
    #[command(flatten)]
    place: PlaceArg,
    /// Only this one, as `standby store list` names it [default: all]
    #[arg(long, value_name = "ID")]
    backup: Option<BackupId>,
}

#[derive(clap::Args)]
pub(super) struct PruneArgs {
    #[command(flatten)]
    place: PlaceArg,
    /// How many of the latest to keep, 1 or more
    #[arg(long, value_name = "N", value_parser = count)]
    keep: NonZeroUsize,
    /// Do it. Without this, it only says what it would do
    #[arg(long)]
    yes: bool,
}

impl PlaceArg {
    fn with<T>(&self, work: impl FnOnce(Archive) -> Result<T, Error>) -> Result<T> {
        Ok(work(Archive { files: &*places::open(&self.location)?, runner: &Runner::default() })?)
    }
}

fn count(text: &str) -> Result<NonZeroUsize, &'static str> {
    text.parse().map_err(|_| "it must be 1 or more")
}

fn pause(text: &str) -> Result<Duration> {
    let pause = humantime::parse_duration(text)?;
    let allowed = Duration::from_secs(2)..=Duration::from_secs(24 * 3600);
    ensure!(allowed.contains(&pause), "it must be from 2s to 24h");
    Ok(pause)
}

pub(super) fn back_up(scope: &Scope, BackupArgs { to, pause }: &BackupArgs) -> Result<()> {
    let store = scope.location()?;
    places::check_apart(&store, to)?;
    let BackedUp { id, accounts, blobs, copied, mended, absent, lingering, .. } =
        at_site(&scope.access.as_operator()?, &*places::open(&store)?, |site| {
            site.check_destination(Archive { files: &*places::peek(to)?, runner: site.runner })?;
            site.back_up(Archive { files: &*places::create(to)?, runner: site.runner }, *pause)
        })?;
    if mended > 0 {
        note!(
            "warning: the backup in {to} was damaged: check its disk. Blobs copied again: {mended}."
        );
    }
    for Account { app, user } in lingering {
        note!(
            "warning: {user} is erased, but has blobs left in {store}: the owner deletes them with \
             `standby user erase {user} --app {app} --yes`"
        );
    }
    let state = if absent.is_empty() { "complete" } else { "written" };
    say!(
        "The backup in {to} is {state}, as {id}. Accounts: {accounts}. Blobs: {blobs}, {copied} new."
    );
    report_absent(&absent);
    Ok(())
}

pub(super) fn list(args: &ListArgs) -> Result<()> {
    let backups = args.place.with(|archive| archive.list())?.into_iter();
    let backups = backups.map(|id| [id.to_string(), id.time().to_string()]);
    if args.json {
        let backups = Vec::from_iter(backups.map(|[id, time]| json!({ "id": id, "time": time })));
        output::json(&json!({ "backups": backups }));
    } else {
        output::table(["ID", "TIME"], backups);
    }
    Ok(())
}

pub(super) fn verify(VerifyArgs { place, backup }: &VerifyArgs) -> Result<()> {
    let blobs = place.with(|archive| archive.verify(backup.map(Which::Id)))?;
    let which = backup.map_or("Every backup".into(), |id| format!("The backup {id}"));
    say!("{which} in {} is whole. Blobs checked: {blobs}.", place.location);
    Ok(())
}

pub(super) fn prune(scope: &Scope, PruneArgs { place, keep, yes }: &PruneArgs) -> Result<()> {
    let (surplus, location) = (place.with(|archive| archive.surplus(*keep))?, &place.location);
    if !yes {
        surplus.iter().for_each(|id| note!("To be dropped: {id}"));
        bail!(
            "this would drop {} from {location} for good: add --yes to do it",
            counted(surplus.len() as u64, "backup")
        );
    }
    // It needs no authority, but one that is at hand hears of it.
    let tell = || {
        Ok::<_, anyhow::Error>(
            scope.access.as_operator()?.note("store prune", format!("{location} --keep {keep}"))?,
        )
    };
    if let Some(Err(error)) = scope.access.is_given().then(tell) {
        note!("warning: this is not in the audit log: {error:#}");
    }
    let Pruned { backups, blobs, bytes, unfinished, .. } =
        place.with(|archive| archive.prune(*keep))?;
    say!("Backups dropped: {backups}. Blobs deleted: {blobs}, of {}.", ByteSize(bytes));
    if unfinished > 0 {
        say!(
            "Runs that are under way or were killed: {unfinished}. What they use is spared for up to a week."
        );
    }
    Ok(())
}
