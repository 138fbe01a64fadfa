//! `standby user erase` and `standby user reopen`.

use anyhow::{Result, bail, ensure};
use standby_backup::Erased;
use standby_enclave_runtime::App;
use standby_enclave_server::Meter;
use standby_proto::{
    AppName, UserName,
    operator::{Account, OwnerCommand},
};

use super::{
    access::Access,
    store_arg::{self, StoreArg},
};

#[derive(clap::Args)]
pub(super) struct AccountArgs {
    #[arg(value_name = "NAME")]
    user: UserName,
    /// The application whose data it is
    #[arg(long, value_name = "NAME", default_value = Meter::NAME)]
    app: AppName,
}

#[derive(clap::Args)]
pub(super) struct EraseArgs {
    #[command(flatten)]
    account: AccountArgs,
    #[command(flatten)]
    store: StoreArg,
    /// Do it. Without this, it only says what it would do
    #[arg(long)]
    yes: bool,
}

pub(super) fn erase(access: &Access, args: &EraseArgs) -> Result<()> {
    let (AccountArgs { user, app }, location) = (&args.account, args.store.location(access)?);
    ensure!(
        args.yes,
        "this would erase {user}'s {app} data for good, delete its blobs from {location} and \
         refuse their logins: add --yes to do it"
    );
    let store = store_arg::open(&location)?;
    match standby_backup::erase(&mut access.as_owner()?, &store, &args.account.account())? {
        Erased::Wholly { blobs: 0 } => {
            note!("warning: {location} held no blob of {user}: check the name, and --store");
            say!("The account of {user} is erased. Blobs deleted: 0.");
        }
        Erased::Wholly { blobs } => say!("The data of {user} is erased. Blobs deleted: {blobs}."),
        Erased::ButForBlobs => bail!(
            "the data of {user} is erased, but a backup is running, so its blobs are still in \
             {location}: run this again afterwards"
        ),
    }
    Ok(())
}

pub(super) fn reopen(access: &Access, args: &AccountArgs) -> Result<()> {
    access.as_owner()?.own(OwnerCommand::Reopen(args.account()))?;
    say!("The next login of {} creates an empty database, under the key it brings.", args.user);
    Ok(())
}

impl AccountArgs {
    fn account(&self) -> Account {
        Account { app: self.app.clone(), user: self.user.clone() }
    }
}
