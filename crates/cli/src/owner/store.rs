//! `standby store`.

mod backups;
mod going_back;
mod upkeep;

use anyhow::Result;
use standby_owner::Access;
use standby_owner::site::{at_site, report};
use standby_proto::AppName;

use super::store_arg::StoreArg;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    scope: Scope,
}

/// The deployment that the command is about.
#[derive(clap::Args)]
struct Scope {
    #[command(flatten)]
    store: StoreArg,
    #[command(flatten)]
    access: Access,
}

#[derive(clap::Subcommand)]
enum Action {
    /// On a first install only: tell the authority that its store is new too, so that logins may create databases
    Start,
    /// As the owner, once every server has been upgraded from the first release: move to the new formats
    Upgrade,
    /// As an operator: add a backup of the heads and the store, while the service runs
    Backup(backups::BackupArgs),
    /// Show the backups in a place, oldest first
    List(backups::ListArgs),
    /// Check that every blob of a place's backups is whole. It needs no key, authority or store
    Verify(backups::VerifyArgs),
    /// Drop all but the latest backups in a place
    Prune(backups::PruneArgs),
    /// As the owner: put users' data back as it is in a backup. Nothing is deleted
    Restore(going_back::RestoreArgs),
    /// As the owner: put back what the last restore replaced
    Undo(going_back::UndoArgs),
    /// As the owner: rebuild the heads that the authority has lost, from the store alone
    Recover(going_back::RecoverArgs),
    /// As an operator: check every blob of the live store against the heads
    Check,
    /// As the owner: delete what restores have replaced, and what crashes have left
    Collect(upkeep::CollectArgs),
}

pub(super) fn run(Args { action, scope }: &Args) -> Result<()> {
    match action {
        Action::Start => upkeep::start(scope),
        Action::Upgrade => upkeep::upgrade(scope),
        Action::Backup(args) => backups::back_up(scope, args),
        Action::List(args) => backups::list(args),
        Action::Verify(args) => backups::verify(args),
        Action::Prune(args) => backups::prune(scope, args),
        Action::Restore(args) => going_back::restore(scope, args),
        Action::Undo(args) => going_back::undo(scope, args),
        Action::Recover(args) => going_back::recover(scope, args),
        Action::Check => upkeep::check(scope),
        Action::Collect(args) => upkeep::collect(scope, args),
    }
}

impl Scope {
    fn location(&self) -> Result<standby_store::Location> {
        self.store.location(&self.access)
    }
}

fn report_absent(apps: &[AppName]) {
    for app in apps {
        say!(
            "The backup holds no data of {app}. If that is a program with plain files, its data is in \
             the wrappers' --data, which you must copy and put back yourself."
        );
    }
}
