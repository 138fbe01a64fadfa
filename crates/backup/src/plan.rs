//! What must hold before a restore creates or changes anything.

use std::collections::{BTreeMap, BTreeSet};

use standby_authority::{Policy, Remote};
use standby_proto::{operator::Account, storage::Head};

use crate::{
    Doubt, Error, Store,
    manifest::{Manifest, apps_in_force},
    pause::{DEFAULT_TERM, Pause},
    recover::current_heads,
    roots::root_of,
    secrets,
    store::{home, in_parallel},
};

/// A restore that has passed its checks.
pub struct Plan {
    pub(crate) manifest: Manifest,
    pub(crate) store_is_lost: bool,
    pub doubts: Vec<Doubt>,
}

/// Refuses a restore that would lose more than what was written since the backup. `store` is `None`
/// if it is yet to be made. `policy` is the owner's copy, if there is one.
pub fn plan_restore(
    remote: &mut Remote,
    (store, store_is_lost): (Option<&Store>, bool),
    backup: &Store,
    policy: Option<&Policy>,
) -> Result<Plan, Error> {
    let manifest = Manifest::require(backup)?;
    let apps = apps_in_force(remote)?;
    // Or a root could be swept away between reading its head and looking for it.
    let mut pause = Pause::start(remote, DEFAULT_TERM)?;
    let (_, heads) = current_heads(pause.remote)?;
    let doubts = pause.during(|| {
        let doubts = secrets::check((backup, &manifest), (store, &heads), (&apps, policy))?;
        if let Some(store) = store.filter(|_| !store_is_lost) {
            check_store(store, &manifest, &heads)?;
        }
        Ok(doubts)
    })?;
    Ok(Plan { manifest, store_is_lost, doubts })
}

pub(crate) fn wrong_store(store: &Store, account: &Account) -> Error {
    Error::Refused(format!(
        "{store} lacks the latest commit of {}. Check --store, and that its volume is mounted. If \
         the data is really lost, add --store-lost: an account that is in neither the store nor \
         the backup then starts empty",
        home(account)
    ))
}

/// The wrappers' store has blobs if anyone has a database, and the root of each that the backup lacks.
fn check_store(
    store: &Store,
    manifest: &Manifest,
    heads: &BTreeMap<Account, Head>,
) -> Result<(), Error> {
    let mut live = Vec::from_iter(heads.iter().filter_map(|(it, head)| Some((it, root_of(head)?))));
    if let Some((account, _)) = live.first()
        && !store.has_blobs()?
    {
        return Err(wrong_store(store, account));
    }
    let saved = manifest.accounts.iter().filter(|entry| root_of(&entry.head).is_some());
    let saved: BTreeSet<_> = saved.map(|entry| &entry.account).collect();
    live.retain(|(account, _)| !saved.contains(account));
    in_parallel(&live, |(account, root)| {
        store.get(account, root.blob)?.map(drop).ok_or_else(|| wrong_store(store, account))
    })
    .map(drop)
}
