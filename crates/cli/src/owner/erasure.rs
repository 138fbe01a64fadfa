//! `standby user erase` and `standby user reopen`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use standby_authority::{Policy, Remote};
use standby_backup::Erased;
use standby_pki::files;
use standby_proto::{
    AppName, UserName,
    operator::{Account, OwnerCommand},
    storage::Contents,
};

use super::{
    access::Access,
    store_arg::{self, StoreArg},
};
use crate::application::BuiltIn;

const NO_BLOBS: Erased = Erased::Wholly { blobs: 0, is_behind: false };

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
    /// For an unmodified program, the wrappers' --data [default: that of `standby dev` in DIR]
    #[arg(long, value_name = "PATH")]
    data: Option<PathBuf>,
    /// Do it. Without this, it only says what it would do
    #[arg(long)]
    yes: bool,
}

pub(super) fn erase(access: &Access, args: &EraseArgs) -> Result<()> {
    let account = args.account.account(access)?;
    let Account { user, app } = &account;
    let (store, data) = (args.store.if_known(access)?, args.program_data(access, app)?);
    let place = data.as_ref().map(|dir| format!("its files from {}", dir.display()));
    let place = place.or(store.as_ref().map(|store| format!("its blobs from {store}"))).context(
        "name the store with --store LOCATION, or an unmodified program's data with --data DIR",
    )?;
    ensure!(
        args.yes,
        "this would erase {user}'s {app} data for good, delete {place} and refuse their logins: \
         add --yes to do it"
    );
    let mut remote = access.as_owner()?;
    let erased = match &store {
        Some(store) => {
            let opened = store_arg::open(store)?;
            ensure!(
                !store.is_unmarked()
                    || opened.has_blobs()?
                    || !may_have_blobs(&mut remote, &account)?,
                "{store} is empty, and no wrapper has used it: check --store, and that its volume is mounted"
            );
            standby_backup::erase(&mut remote, &opened, &account)?
        }
        None => remote.own(OwnerCommand::Erase(account.clone())).map(|_| NO_BLOBS)?,
    };
    if let Some(data) = &data {
        erase_files(data, &account)?;
    }
    let Some(store) = store else { return Ok(()) };
    match erased {
        NO_BLOBS if data.is_some() => {}
        NO_BLOBS => {
            note!(
                "warning: {store} held no blob of {user}: unless they were deleted before, check the name, and --store"
            );
            note!("If {app} is an unmodified program, run this with --data to delete its files.");
            say!("The account of {user} is erased. Blobs deleted: 0.");
        }
        Erased::Wholly { blobs, is_behind } => {
            if is_behind {
                note!(
                    "warning: {store} lacked the last commit: if it is a copy, run this with the wrappers' --store too"
                );
            }
            say!("The data of {user} is erased. Blobs deleted: {blobs}.");
        }
        Erased::ButForBlobs => bail!(
            "the data of {user} is erased, but a backup is running, so its blobs are still in \
             {store}: run this again afterwards. A restore counts too, and so for a while does one \
             that was killed"
        ),
    }
    Ok(())
}

/// An unmodified program's user has none, so any directory will do for their store.
fn may_have_blobs(remote: &mut Remote, account: &Account) -> Result<bool> {
    let mut heads = remote.heads()?.into_iter();
    Ok(heads.any(|(it, head)| it == *account && head.contents != Contents::Empty))
}

fn erase_files(data: &Path, Account { user, app }: &Account) -> Result<()> {
    let shown = data.display();
    let was_known = standby_shield::erase(data, app, user)
        .with_context(|| format!("{user} is erased, but has files left in {shown}"))?;
    if !was_known {
        note!("warning: {shown} held no file of {user}: check the name");
    }
    say!("The data of {user} is erased. They have no instance, and no file in {shown}.");
    Ok(())
}

pub(super) fn reopen(access: &Access, args: &AccountArgs) -> Result<()> {
    access.as_owner()?.own(OwnerCommand::Reopen(args.account(access)?))?;
    say!("{} can log in. If the account was erased, it starts empty, with any key.", args.user);
    say!(
        "The first login sets the key of every role. So if a meter's push locks out a customer who \
         had rotated their key, they must copy the meter's data.key, and rotate again."
    );
    Ok(())
}

impl EraseArgs {
    fn program_data(&self, access: &Access, app: &AppName) -> Result<Option<PathBuf>> {
        let has_data = |dir: &PathBuf| standby_shield::has_data(dir, app);
        let Some(dir) = &self.data else {
            return Ok(Some(access.dir.join("data")).filter(has_data));
        };
        ensure!(
            has_data(dir),
            "{} holds no data of {app}: give the wrappers' --data, and --dir or --app",
            dir.display()
        );
        Ok(Some(dir.clone()))
    }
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
