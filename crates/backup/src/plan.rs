//! What must hold before a restore creates or changes anything.

use std::collections::{BTreeMap, BTreeSet};

use standby_authority::Remote;
use standby_proto::{
    operator::Account,
    storage::{BlobId, Head},
};

use crate::{
    Doubt, Error, Store,
    manifest::{Manifest, secret_ids},
    origin,
    pause::{DEFAULT_TERM, Pause},
    roots::root_of,
    secrets,
    store::{Listing, home},
};

/// A restore that has passed its checks.
pub struct Plan {
    pub(crate) manifest: Manifest,
    pub(crate) store_is_lost: bool,
    pub(crate) strangers: BTreeMap<Account, BlobId>,
    pub doubts: Vec<Doubt>,
    /// Accounts that the backup lacks, and whose latest commit the store lacks too.
    pub lost: Vec<String>,
}

/// Refuses a restore that would lose more than what was written since the backup. `store` is `None`
/// if it is yet to be made.
pub fn plan_restore(
    remote: &mut Remote,
    (store, store_is_lost): (Option<&Store>, bool),
    backup: &Store,
) -> Result<Plan, Error> {
    let manifest = Manifest::require(backup)?;
    let in_force = secret_ids(remote)?;
    // Or a root could be swept away between reading its head and looking for it.
    let mut pause = Pause::start(remote, DEFAULT_TERM)?;
    let heads = pause.heads()?;
    let (mut doubts, missing, strangers) = pause.during(|| {
        let stored = store.map(Store::list).transpose()?.unwrap_or_default();
        let doubts = secrets::check((backup, &manifest), (store, &heads), &in_force)?;
        let missing = missing_roots(&heads, &stored);
        let Some(store) = store else { return Ok((doubts, missing, BTreeMap::new())) };
        let secrets = [&in_force[..], &manifest.secrets].concat();
        let saved = manifest.accounts.iter().map(|entry| (&entry.account, &entry.head));
        let strangers = origin::strangers((store, &stored), &secrets, saved.chain(&heads))?;
        match missing.first() {
            Some(account) if !store_is_lost => Err(wrong_store(store, account)),
            _ => Ok((doubts, missing, strangers)),
        }
    })?;
    doubts.extend(origin::doubts(&strangers));
    let saved = manifest.accounts.iter().filter(|entry| root_of(&entry.head).is_some());
    let saved: BTreeSet<_> = saved.map(|entry| &entry.account).collect();
    let lost = missing.into_iter().filter(|account| !saved.contains(account));
    let lost = lost.map(|account| home(account).to_string()).collect();
    Ok(Plan { manifest, store_is_lost, strangers, doubts, lost })
}

pub(crate) fn wrong_store(store: &Store, account: &Account) -> Error {
    Error::Refused(format!(
        "{store} lacks the latest commit of {}. Check --store, and that its volume is mounted. If \
         the data is really lost, or the authority was rolled back, add --store-lost, and try it \
         without --yes first",
        home(account)
    ))
}

fn missing_roots<'a>(
    heads: &'a BTreeMap<Account, Head>,
    stored: &BTreeMap<Account, Listing>,
) -> Vec<&'a Account> {
    let is_missing = |(account, head): &(&Account, &Head)| {
        let has = |blob| stored.get(account).is_some_and(|listing| listing.contains(&blob));
        root_of(head).is_some_and(|root| !has(root.blob))
    };
    heads.iter().filter(is_missing).map(|(account, _)| account).collect()
}
