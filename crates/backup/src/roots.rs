//! Telling an account's latest commit from its blobs, with no key.

use std::collections::BTreeMap;

use standby_proto::{
    Digest,
    operator::Account,
    storage::{BlobId, Contents, Head, RootRef},
};
use standby_vault::{SlotLabel, blobs_needed, find_root, later_format, slot_labels};

use crate::{
    Doubt, Error, Store,
    store::{Listing, path},
};

/// The roots of the highest version that has any, in order of name.
pub(crate) fn top(
    store: &Store,
    account: &Account,
    listing: &Listing,
) -> Result<Vec<RootRef>, Error> {
    let mut roots = Vec::<RootRef>::new();
    for &blob in listing.iter().rev() {
        if roots.first().is_some_and(|top| age(top.blob) > age(blob)) {
            break;
        }
        roots.extend(read(store, account, blob)?);
    }
    roots.reverse();
    Ok(roots)
}

pub(crate) fn read(
    store: &Store,
    account: &Account,
    blob: BlobId,
) -> Result<Option<RootRef>, Error> {
    Ok(fetch(store, account, blob)?.and_then(|bytes| find_root(blob, &bytes)))
}

/// `None` if there is no such root, or it is damaged.
pub(crate) fn slots(
    store: &Store,
    account: &Account,
    root: Option<RootRef>,
) -> Result<Option<Vec<SlotLabel>>, Error> {
    let Some(root) = root else { return Ok(None) };
    Ok(fetch(store, account, root.blob)?.and_then(|bytes| slot_labels(root, &bytes)))
}

pub(crate) fn has_key_under(
    store: &Store,
    account: &Account,
    root: RootRef,
    secrets: &[Digest],
) -> Result<bool, Error> {
    let slots = slots(store, account, Some(root))?.unwrap_or_default();
    Ok(slots.iter().any(|slot| secrets.iter().any(|secret| slot.needs(secret))))
}

/// Whether the store has every blob of this commit. The `listing` may be older than the commit.
pub(crate) fn is_complete(
    (store, listing): (&Store, Option<&Listing>),
    account: &Account,
    root: RootRef,
) -> Result<bool, Error> {
    let needed = fetch(store, account, root.blob)?.and_then(|bytes| blobs_needed(root, &bytes));
    let Some(needed) = needed else { return Ok(false) };
    Ok(listing.is_some_and(|listing| needed.is_subset(listing))
        || needed.is_subset(&store.list_account(account)?))
}

/// The latest commit in the `listing` of which the store has every blob. An altered root looks
/// whole without its head, so one that is known to be `damaged` is passed over.
pub(crate) fn last_complete(
    (store, listing): (&Store, Option<&Listing>),
    account: &Account,
    damaged: Option<BlobId>,
) -> Result<Option<RootRef>, Error> {
    for &blob in listing.into_iter().flatten().rev().filter(|blob| Some(**blob) != damaged) {
        if let Some(root) = read(store, account, blob)?
            && is_complete((store, listing), account, root)?
        {
            return Ok(Some(root));
        }
    }
    Ok(None)
}

/// A blob in which to look for a root. One of a later format would seem to have none, and an older
/// commit would be taken in its place.
pub(crate) fn fetch(
    store: &Store,
    account: &Account,
    blob: BlobId,
) -> Result<Option<Vec<u8>>, Error> {
    let bytes = store.get(account, blob)?;
    match bytes.as_deref().and_then(later_format) {
        None => Ok(bytes),
        Some(format) => Err(Error::Refused(format!(
            "{store}/{} has storage format {format}, which needs a newer standby. If none has \
             run, the blob was altered or forged",
            path(account, blob)
        ))),
    }
}

/// Takes the first of `roots`, and notes a doubt if there are more.
pub(crate) fn settle(
    account: &Account,
    roots: &[RootRef],
    doubts: &mut Vec<Doubt>,
) -> Option<RootRef> {
    let (taken, others) = roots.split_first()?;
    if !others.is_empty() {
        let others = others.iter().map(|root| root.blob).collect();
        doubts.push(Doubt::Tie { account: account.clone(), taken: taken.blob, others });
    }
    Some(*taken)
}

/// A head for a new epoch, at a version that neither the `known` heads nor any blob exceeds.
pub(crate) fn head_above(
    contents: Contents,
    known: impl IntoIterator<Item = Head>,
    listing: Option<&Listing>,
) -> Head {
    let blobs = listing.into_iter().flatten().copied().map(age);
    let ages = known.into_iter().map(|head| (head.epoch, head.version)).chain(blobs);
    let (epoch, version) = ages.fold((0, 0), |most, age| (most.0.max(age.0), most.1.max(age.1)));
    Head { epoch, version, contents }
}

/// The latest epoch of any blob.
pub(crate) fn last_epoch(stored: &BTreeMap<Account, Listing>) -> u64 {
    stored.values().filter_map(|listing| Some(listing.last()?.epoch)).max().unwrap_or(0)
}

/// Leaves out blobs whose names would use up the epochs or the versions. No vault wrote those.
pub(crate) fn plausible(listing: &mut Listing) {
    listing.retain(|blob| blob.epoch.max(blob.version) < 1 << 48);
}

pub(crate) fn age(blob: BlobId) -> (u64, u64) {
    (blob.epoch, blob.version)
}

/// Whether the commit was made after the head was. One of an epoch that had ended by then may have
/// a higher version than the head's root, and yet not be built on it.
pub(crate) fn follows(root: &RootRef, head: Head) -> bool {
    age(root.blob) > (head.epoch, head.version)
}

pub(crate) fn root_of(head: &Head) -> Option<RootRef> {
    match head.contents {
        Contents::Database(root) => Some(root),
        Contents::Empty | Contents::Erased => None,
    }
}
