//! Who is enrolled, when their certificates expire, and how large they are.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::Serialize;
use standby_authority_client::Remote;
use standby_backup::places;
use standby_proto::{AppName, Role, UserName, orders::Record, people::Certificate};
use standby_store::Location;
use standby_terminal::output;

use crate::{Directory, registrar, site::at_site};

#[derive(Serialize)]
pub struct Row {
    pub name: UserName,
    pub state: &'static str,
    pub roles: BTreeSet<Role>,
    /// Of the first certificate to expire among those that work, or else of the last that did.
    pub expires: Option<String>,
    /// Null if the first release last wrote it, and no store is named.
    pub bytes: Option<u64>,
    apps: Vec<AppName>,
    certificates: Vec<Shown>,
}

#[derive(Serialize)]
struct Shown {
    role: Role,
    expires: String,
    revoked: bool,
}

/// In the order of their names. `store` gives the sizes that the authority lacks.
pub fn read(directory: &Directory, remote: &Remote, store: Option<Location>) -> Result<Vec<Row>> {
    registrar::introduce(directory, remote, &directory.users())?;
    let mut records = remote.records()?;
    let is_unsized =
        |record: &Record| record.now.head.root().is_some() && record.now.bytes.is_none();
    if let Some(store) = store.filter(|_| records.values().any(is_unsized)) {
        let sizes = at_site(remote, &*places::open(&store)?, |site| site.sizes())?;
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
    Ok(Vec::from_iter(
        users
            .into_iter()
            .map(|(name, (certificates, accounts))| row(name, certificates, &accounts)),
    ))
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
