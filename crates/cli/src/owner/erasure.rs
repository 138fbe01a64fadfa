//! `standby user erase` and `standby user reopen`.

use anyhow::{Result, bail, ensure};
use standby_authority::Policy;
use standby_backup::Erased;
use standby_pki::files;
use standby_proto::{
    AppName, UserName,
    operator::{Account, OwnerCommand},
};

use super::{
    access::Access,
    store_arg::{self, StoreArg},
};
use crate::application::BuiltIn;

#[derive(clap::Args)]
pub(super) struct AccountArgs {
    #[arg(value_name = "NAME")]
    user: UserName,
    /// The application whose data it is [default: the only one in DIR/policy.toml]
    #[arg(long, value_name = "NAME")]
    app: Option<AppName>,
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
    let (account, location) = (args.account.account(access)?, args.store.location(access)?);
    let Account { user, app } = &account;
    ensure!(
        args.yes,
        "this would erase {user}'s {app} data for good, delete its blobs from {location} and \
         refuse their logins: add --yes to do it"
    );
    let store = store_arg::open(&location)?;
    match standby_backup::erase(&mut access.as_owner()?, &store, &account)? {
        Erased::Wholly { blobs: 0 } => {
            note!("warning: {location} held no blob of {user}: check the name, and --store");
            note!("If {app} is an unmodified program, delete {app}/users/{user} in its --data.");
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
    access.as_owner()?.own(OwnerCommand::Reopen(args.account(access)?))?;
    say!("The next login of {} creates an empty database, under the key it brings.", args.user);
    Ok(())
}

impl AccountArgs {
    fn account(&self, access: &Access) -> Result<Account> {
        let app = self.app.clone().map_or_else(|| only_app(access), Ok)?;
        Ok(Account { app, user: self.user.clone() })
    }
}

fn only_app(access: &Access) -> Result<AppName> {
    let Ok(text) = files::read_text(&access.deployment().policy_file()) else {
        return Ok(BuiltIn::default().application().name);
    };
    let mut apps: Vec<_> = Policy::parse(&text)?.apps.into_keys().map(String::from).collect();
    ensure!(apps.len() == 1, "choose an application with --app: {}", apps.join(" or "));
    Ok(apps.remove(0).parse()?)
}
