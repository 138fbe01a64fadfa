//! `standby store`.

use anyhow::{Result, ensure};

use super::access::Access;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    access: Access,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Tell a new authority that its store is new too, so that logins may create databases
    Start,
}

pub(super) fn run(Args { action, access }: &Args) -> Result<()> {
    match action {
        Action::Start => {
            let mut remote = access.as_owner()?;
            ensure!(remote.summary()?.epoch.is_none(), "the store has been started already");
            say!("The store is started, in epoch {}.", remote.begin_epoch(&[], None)?);
        }
    }
    Ok(())
}
