//! `standby user list`.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use bytesize::ByteSize;
use serde::Serialize;
use standby_backup::places;
use standby_proto::{AppName, Role, UserName, orders::Record, people::Certificate};

use super::{access::Access, store::at_site, store_arg::StoreArg};
use crate::{dev, dev_directory::Directory, output};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The order of the rows
    #[arg(long, value_enum, default_value = "name")]
    sort: Sort,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    store: StoreArg,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Sort {
    Name,
    /// Soonest first
    Expiry,
    /// Largest first
    Size,
}

#[derive(Serialize)]
struct Row {
    name: UserName,
    state: &'static str,
    roles: BTreeSet<Role>,
    /// Of the first certificate to expire among those that work, or else of the last that did.
    expires: Option<String>,
    /// Null if the first release last wrote it, and no store is named.
    bytes: Option<u64>,
    apps: Vec<AppName>,
    certificates: Vec<Shown>,
}

#[derive(Serialize)]
struct Shown {
    role: Role,
    expires: String,
    revoked: bool,
}

pub(super) fn run(access: &Access, args: &Args) -> Result<()> {
    let (remote, directory) = (access.as_operator()?, Directory::at(&access.dir));
    dev::introduce(&directory, &remote, &directory.users())?;
    let mut records = remote.records()?;
    let is_unsized =
        |record: &Record| record.now.head.root().is_some() && record.now.bytes.is_none();
    if let Some(store) = args.store.if_known(access).filter(|_| records.values().any(is_unsized)) {
        let sizes = at_site(&remote, &*places::open(&store)?, |site| site.sizes())?;
        for (account, record) in records.iter_mut().filter(|(_, record)| is_unsized(record)) {
            record.now.bytes = sizes.get(account).copied();
        }
    }
    let users =
        remote.users()?.into_iter().map(|(name, user)| (name, (user.certificates, Vec::new())));
    let mut users = BTreeMap::from_iter(users);
    for (account, record) in records {
        users.entry(account.user).or_default().1.push((account.app, record));
    }
    let mut rows = Vec::from_iter(
        users
            .into_iter()
            .map(|(name, (certificates, accounts))| row(name, certificates, &accounts)),
    );
    match args.sort {
        Sort::Name => {}
        Sort::Expiry => rows.sort_by_key(|row| (row.expires.is_none(), row.expires.clone())),
        Sort::Size => rows.sort_by_key(|row| std::cmp::Reverse(row.bytes)),
    }
    if !remote.standing()?.knows_everyone {
        note!(
            "warning: after an upgrade from the first release or a recovery, this list lacks some users or \
             their certificates. They appear as they log in."
        );
    }
    if args.json {
        output::json(&serde_json::json!({ "users": rows }));
        return Ok(());
    }
    let cells = |row: Row| {
        let roles = Vec::from_iter(row.roles.iter().map(Role::as_str)).join(",");
        let size = row.bytes.map_or("?".into(), |bytes| ByteSize(bytes).to_string());
        [row.name.into(), row.state.into(), roles, row.expires.unwrap_or_default(), size]
    };
    output::table(["USER", "STATE", "ROLES", "EXPIRES", "SIZE"], rows.into_iter().map(cells));
    Ok(())
}

fn row(name: UserName, certificates: Vec<Certificate>, accounts: &[(AppName, Record)]) -> Row {
    let databases = || accounts.iter().filter(|(_, record)| record.now.head.root().is_some());
    let working = || certificates.iter().filter(|it| !it.revoked);
    let state = if databases().count() == 0 && accounts.iter().any(|(_, record)| record.is_erased())
    {
        "erased"
    } else if certificates.is_empty() {
        "unknown"
    } else if working().count() == 0 {
        "revoked"
    } else if databases().count() > 0 {
        "active"
    } else {
        "enrolled"
    };
    let (now, expiries) = (standby_authority::now().as_secs(), || working().map(|it| it.expires));
    let shown = |it: &Certificate| Shown {
        role: it.role.clone(),
        expires: output::time(it.expires),
        revoked: it.revoked,
    };
    Row {
        name,
        state,
        roles: working().map(|it| it.role.clone()).collect(),
        expires: expiries().filter(|at| *at > now).min().or(expiries().max()).map(output::time),
        bytes: databases().map(|(_, record)| record.now.bytes).sum(),
        apps: databases().map(|(app, _)| app.clone()).collect(),
        certificates: certificates.iter().map(shown).collect(),
    }
}
