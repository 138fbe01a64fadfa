//! `standby store`.

use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Result, bail, ensure};
use standby_backup::{BackedUp, Choices, Doubt, Recovered, Restored};
use standby_proto::{AppName, operator::Account, storage::BlobId};

use super::{
    access::Access,
    store_arg::{StoreArg, create, open, open_if_there},
};
use crate::store::Location;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    store: StoreArg,
    #[command(flatten)]
    access: Access,
}

#[derive(clap::Subcommand)]
enum Action {
    /// On a first install only: tell the authority that its store is new too, so that logins may create databases
    Start,
    /// As an operator: copy the heads and the store while the service runs
    Backup {
        /// A directory, or s3://BUCKET/PREFIX. A backup that is there is brought up to date
        #[arg(value_name = "BACKUP")]
        to: Location,
        /// How long deletion stays paused if this command dies or cannot reach the authority
        #[arg(long, value_name = "D", default_value = "2m", value_parser = pause)]
        pause: Duration,
    },
    /// Check that every blob of a backup is whole. It needs no key, authority or store
    Verify {
        /// The directory, or s3://BUCKET/PREFIX, that `standby store backup` wrote
        backup: Location,
    },
    /// As the owner: put users' data back as it is in a backup
    Restore(RestoreArgs),
    /// As the owner: rebuild the heads that the authority has lost, from the store alone
    Recover {
        /// Take the commit in this blob for its user, in place of the latest. May be repeated
        #[arg(long, value_name = "BLOB", value_parser = blob)]
        choose: Vec<BlobId>,
        /// Take a chosen commit although its user has written since, and lose those writes
        #[arg(long, requires = "choose")]
        discard_later: bool,
        /// Do it. Without this, it only says what it would do
        #[arg(long)]
        yes: bool,
    },
}

#[derive(clap::Args)]
struct RestoreArgs {
    /// The directory, or s3://BUCKET/PREFIX, that `standby store backup` wrote
    #[arg(value_name = "BACKUP")]
    from: Location,
    /// Go on although the store lacks latest commits: make it if need be, and empty the accounts that neither it nor the backup has
    #[arg(long)]
    store_lost: bool,
    /// Do it. Without this, it only checks the backup's blobs and says what it would do
    #[arg(long)]
    yes: bool,
}

pub(super) fn run(Args { action, store, access }: &Args) -> Result<()> {
    match action {
        Action::Start => start(access, store.if_known(access)?),
        Action::Backup { to, pause } => back_up(access, &store.location(access)?, to, *pause),
        Action::Verify { backup } => verify(backup),
        Action::Restore(args) => restore(access, &store.location(access)?, args),
        Action::Recover { choose, discard_later, yes } => {
            let choices = Choices { blobs: choose, discard_later: *discard_later };
            recover(access, &store.location(access)?, choices, *yes)
        }
    }
}

fn start(access: &Access, store: Option<Location>) -> Result<()> {
    let mut remote = access.as_owner()?;
    ensure!(remote.summary()?.epoch.is_none(), "the store has been started already");
    if let Some(store) = &store {
        ensure!(
            !create(store)?.has_blobs()?,
            "{store} is not empty: use `standby store recover`, or `standby store restore`"
        );
    }
    say!("The store is started, in epoch {}.", remote.start_store()?);
    if store.is_none() {
        note!(
            "warning: no store was checked, since --store names none. If the wrappers' store holds \
             data already, the authority has lost its heads: run `standby store recover` now, as \
             under \"Lost heads\" in docs/storage.md."
        );
    }
    Ok(())
}

/// A blob's name, or a path that ends in one.
fn blob(text: &str) -> Result<BlobId> {
    Ok(text.rsplit_once('/').map_or(text, |(_, name)| name).parse()?)
}

fn pause(text: &str) -> Result<Duration> {
    let pause = humantime::parse_duration(text)?;
    let allowed = Duration::from_secs(2)..=Duration::from_secs(24 * 3600);
    ensure!(allowed.contains(&pause), "it must be from 2s to 24h");
    Ok(pause)
}

fn back_up(access: &Access, store: &Location, to: &Location, pause: Duration) -> Result<()> {
    ensure!(!store.holds(to), "a store cannot be its own backup, or hold it");
    let mut remote = access.as_operator()?;
    let source = open(store)?;
    let destination = standby_backup::check_destination(&mut remote, open_if_there(to)?.as_ref())?;
    let BackedUp { accounts, blobs, copied, mended, absent, lingering, .. } =
        standby_backup::back_up(&mut remote, &source, (&create(to)?, destination), pause)?;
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
    say!("The backup in {to} is {state}. Accounts: {accounts}. Blobs: {blobs}, {copied} new.");
    report_absent(&absent);
    Ok(())
}

fn verify(backup: &Location) -> Result<()> {
    let blobs = standby_backup::verify(&open(backup)?)?;
    say!("The backup in {backup} is whole. Blobs checked: {blobs}.");
    Ok(())
}

fn restore(access: &Access, store: &Location, args: &RestoreArgs) -> Result<()> {
    let &RestoreArgs { ref from, store_lost, yes } = args;
    ensure!(store != from, "a store cannot be its own backup");
    let backup = open(from)?;
    // A real restore checks each blob as it copies it.
    let checked = (!yes).then(|| standby_backup::verify(&backup)).transpose()?;
    ensure!(
        store_lost || !store.is_unmarked(),
        "{store} is missing, or lacks the file .standby-volume that a wrapper leaves in its store. \
         Check --store, and that its volume is mounted. If the store is really lost, add --store-lost"
    );
    let (mut remote, found) = (access.as_owner()?, open_if_there(store)?);
    let plan = standby_backup::plan_restore(&mut remote, (found.as_ref(), store_lost), &backup)?;
    report(&plan.doubts);
    if let Some(blobs) = checked {
        for account in &plan.lost {
            note!(
                "warning: {account} may lose data: the backup lacks it, and the store its latest commit"
            );
        }
        bail!(
            "the backup is whole (blobs checked: {blobs}), and this would put every database in \
             {from} back into {store}, and delete for good what their users have written since, \
             changes of keys included: add --yes to do it"
        );
    }
    let Restored { epoch, taken, restored, kept, erased, empty, doubts, absent, .. } =
        standby_backup::restore(&mut remote, &create(store)?, &backup, plan)?;
    report(&doubts);
    let taken = humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(taken));
    say!("The backup of {taken} is restored, in epoch {epoch}.");
    say!(
        "Restored: {restored}. Not in the backup, and kept: {kept}. Erased: {erased}. Empty: {empty}."
    );
    report_absent(&absent);
    Ok(())
}

fn recover(access: &Access, store: &Location, choices: Choices, yes: bool) -> Result<()> {
    ensure!(
        yes,
        "this would take the latest commits in {store} for true, though its host could have put \
         older ones there, and end every session: add --yes to do it"
    );
    let Recovered { epoch, databases, doubts, .. } =
        standby_backup::recover(&mut access.as_owner()?, &open(store)?, choices)?;
    report(&doubts);
    say!("The heads are recovered, in epoch {epoch}. Databases: {databases}.");
    Ok(())
}

fn report_absent(apps: &[AppName]) {
    for app in apps {
        say!(
            "The backup holds no data of {app}. If that is an unmodified program, its data is in \
             the wrappers' --data, which you must copy and put back yourself."
        );
    }
}

fn report(doubts: &[Doubt]) {
    doubts.iter().for_each(|doubt| note!("warning: {doubt}"));
}
