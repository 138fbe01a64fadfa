//! Whether commits are this deployment's. Users' names do not show it, since another may have the same.

use std::collections::{BTreeMap, BTreeSet};

use standby_authority::Remote;
use standby_proto::{
    Digest,
    operator::Account,
    storage::{BlobId, Head},
};

use crate::{
    Doubt, Error, Store,
    manifest::secret_ids,
    roots::{self, root_of},
    store::{Listing, home, in_parallel},
};

/// The accounts whose latest commit shows no sign of being ours, and which must be left alone. It
/// refuses the store if all are such, or one for which any of the `heads` has a database.
pub(crate) fn strangers<'a>(
    (store, stored): (&Store, &BTreeMap<Account, Listing>),
    secrets: &[Digest],
    heads: impl IntoIterator<Item = (&'a Account, &'a Head)>,
) -> Result<BTreeMap<Account, BlobId>, Error> {
    // An epoch is the millisecond at which it began. It vouches for keys whose secret is retired.
    let (mut epochs, mut databases) = (BTreeSet::new(), BTreeSet::new());
    for (account, head) in heads {
        epochs.extend(root_of(head).map(|root| root.blob.epoch).into_iter().chain([head.epoch]));
        databases.extend(root_of(head).map(|_| account));
    }
    let found = in_parallel(&Vec::from_iter(stored), |&(account, listing)| {
        let Some(&root) = roots::top(store, account, listing)?.first() else { return Ok(None) };
        let is_ours = epochs.contains(&root.blob.epoch)
            || roots::has_key_under(store, account, root, secrets)?;
        Ok(Some((root.blob, is_ours)))
    })?;
    let found = stored.iter().zip(found).filter_map(|(it, found)| Some((it, found?)));
    let (ours, others): (Vec<_>, Vec<_>) = found.partition(|(_, (_, is_ours))| *is_ours);
    epochs.extend(ours.iter().flat_map(|((_, listing), _)| listing.iter().map(|blob| blob.epoch)));
    let strangers = others.into_iter().filter(|(_, (blob, _))| !epochs.contains(&blob.epoch));
    let strangers = BTreeMap::from_iter(strangers.map(|((it, _), (blob, _))| (it.clone(), blob)));
    match strangers.keys().find(|account| ours.is_empty() || databases.contains(account)) {
        Some(account) => Err(not_ours(store, account)),
        None => Ok(strangers),
    }
}

pub(crate) fn doubts(strangers: &BTreeMap<Account, BlobId>) -> Vec<Doubt> {
    strangers.iter().map(|(it, &blob)| Doubt::Stranger { account: it.clone(), blob }).collect()
}

/// Refuses a stranger. The heads may be many, so they are fetched only if the keys leave a doubt.
pub(crate) fn check(remote: &mut Remote, store: &Store, account: &Account) -> Result<(), Error> {
    let stored = BTreeMap::from([(account.clone(), store.list_account(account)?)]);
    let Some(&root) = roots::top(store, account, &stored[account])?.first() else { return Ok(()) };
    let secrets = secret_ids(remote)?;
    if !roots::has_key_under(store, account, root, &secrets)? {
        let heads = remote.heads()?;
        strangers((store, &stored), &secrets, heads.iter().map(|(it, head)| (it, head)))?;
    }
    Ok(())
}

fn not_ours(store: &Store, account: &Account) -> Error {
    Error::Refused(format!(
        "{store} looks like another deployment's store: no key of {} there is under this one's vault \
         secrets. Check --store. If it is right, put back the retired secret that those keys need, \
         or move that account's blobs away",
        home(account)
    ))
}
