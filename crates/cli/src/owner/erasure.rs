//! `standby user erase` and `standby user reopen`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use standby_backup::{Erased, places};
use standby_owner::{Access, Directory, names, site::at_site};
use standby_proto::{AppName, UserName, operator::Account};

use super::store_arg::StoreArg;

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
    let (store, data) = (args.store.if_known(access), args.program_data(access, app)?);
    let place = data.as_ref().map(|dir| format!("its files from {}", dir.display()));
    let place = place.or(store.as_ref().map(|store| format!("its blobs from {store}"))).context(
        "name the store with --store LOCATION, or an unmodified program's data with --data DIR",
    )?;
    ensure!(
        args.yes,
        "this would erase {user}'s {app} data for good, delete {place} and refuse their logins: \
         add --yes to do it"
    );
    let remote = access.as_owner()?;
    names::check(access, &remote, std::slice::from_ref(user))?;
    let erased = match &store {
        Some(store) => at_site(&remote, &*places::open(store)?, |site| {
            Ok(Some((store, site.erase(&account, store.is_unmarked())?)))
        }),
        None => standby_backup::tombstone(&remote, &account).map(|_| None).map_err(Into::into),
    };
    // The tombstone may stand though the rest has failed.
    let noted = access.note_erasure(&remote, &account);
    let erased = erased.and_then(|erased| noted.map(|()| erased))?;
    if let Some(data) = &data {
        erase_files(data, &account)?;
    }
    match erased {
        Some((store, Erased { blobs: 0, .. })) if data.is_none() => {
            note!(
                "warning: {store} held no blob of {user}: unless they had none, or those were deleted before, check --store"
            );
            note!(
                "If {app} is a program with plain files, run this with --data to delete its files."
            );
            say!("The account of {user} is erased. Blobs deleted: 0.");
        }
        Some((store, Erased { blobs: blobs @ 1.., is_behind })) => {
            if is_behind {
                note!(
                    "warning: {store} lacked the last commit: if it is a copy, run this with the wrappers' --store too"
                );
            }
            say!("The data of {user} is erased. Blobs deleted: {blobs}.");
        }
        _ => {}
    }
    let policy = Directory::at(&access.dir).policy().ok();
    if policy
        .as_ref()
        .and_then(|it| it.apps.get(app))
        .is_some_and(|it| !it.services.is_empty() && !it.services.contains_key(user))
    {
        note!(
            "Any service that {user} shared with keeps what it has received, and gets nothing more."
        );
    }
    Ok(())
}

fn erase_files(data: &Path, Account { user, app }: &Account) -> Result<()> {
    let shown = data.display();
    let was_known = standby_shield::erase(data, app, user)
        .with_context(|| format!("{user} is erased, but has files left in {shown}"))?;
    if !was_known {
        note!("warning: {shown} held no file of {user}: unless they never connected, check --data");
    }
    say!("The data of {user} is erased. They have no instance, and no file in {shown}.");
    Ok(())
}

pub(super) fn reopen(access: &Access, args: &AccountArgs) -> Result<()> {
    let (remote, account) = (access.as_owner()?, args.account(access)?);
    names::check(access, &remote, std::slice::from_ref(&args.user))?;
    standby_backup::reopen(&remote, &account)?;
    access.note_erasure(&remote, &account)?;
    say!("{} can log in. If the account was erased, it starts empty, with any key.", args.user);
    if account.app.as_str() == "meter" {
        say!(
            "The first login sets the key of every role. So if a meter's push locks out a customer \
             who had rotated their key, they must copy the meter's data.key, and rotate again."
        );
    }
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
    pub(super) fn account(&self, access: &Access) -> Result<Account> {
        let app = self.app.clone().map_or_else(|| access.only_app(), Ok)?;
        Ok(Account { app, user: self.user.clone() })
    }
}
