//! Rebuilding lost heads from the store alone.

use std::collections::{BTreeMap, BTreeSet};

use standby_authority::Remote;
use standby_proto::{
    operator::Account,
    storage::{BlobId, Contents, Head, RootRef},
};

use crate::{
    Doubt, Error, Store,
    manifest::secret_ids,
    origin,
    pause::{DEFAULT_TERM, Pause},
    roots::{self, age, head_above},
    store::{Listing, in_parallel},
};

#[derive(Debug)]
#[non_exhaustive]
pub struct Recovered {
    pub epoch: u64,
    pub databases: usize,
    pub doubts: Vec<Doubt>,
}

/// Begins an epoch in which each account's head is the latest root in `store`, or the one in a
/// `chosen` blob. It writes and deletes no blob.
pub fn recover(remote: &mut Remote, store: &Store, chosen: &[BlobId]) -> Result<Recovered, Error> {
    let secrets = secret_ids(remote)?;
    let mut pause = Pause::start(remote, DEFAULT_TERM)?;
    let before = current_heads(pause.remote)?;
    let (stored, strangers, found) = pause.during(|| {
        let mut stored = store.list()?;
        stored.values_mut().for_each(roots::plausible);
        let mut strangers = origin::strangers((store, &stored), &secrets, &before)?;
        strangers.retain(|_, blob| !chosen.contains(blob));
        stored.retain(|account, _| !strangers.contains_key(account));
        let found = in_parallel(&Vec::from_iter(&stored), |&(account, listing)| {
            let roots = match chosen.iter().find(|blob| listing.contains(blob)) {
                Some(blob) => Vec::from_iter(roots::read(store, account, *blob)?),
                None => roots::top(store, account, listing)?,
            };
            Ok((account.clone(), roots))
        })?;
        Ok((stored, strangers, BTreeMap::from_iter(found)))
    })?;
    let all_roots = || found.values().flatten();
    if let Some(blob) = chosen.iter().find(|blob| all_roots().all(|root| root.blob != **blob)) {
        return Err(Error::Refused(format!(
            "{blob} is not a root in {store}, or is a second choice for one user"
        )));
    }
    if all_roots().next().is_none() {
        return Err(Error::Refused(format!("{store} holds no commit: is it the right store?")));
    }

    let (mut databases, mut doubts) = (0, origin::doubts(&strangers));
    let epoch = pause.remote.replace_heads(roots::last_epoch(&stored), |current| {
        let (current, mut heads) = (BTreeMap::from_iter(current), Vec::new());
        for account in current.keys().chain(found.keys()).collect::<BTreeSet<_>>() {
            let head = current.get(account).copied();
            let roots = found.get(account).map_or(&[][..], Vec::as_slice);
            let contents = match head {
                Some(head) if stands(head, (stored.get(account), roots), chosen) => {
                    doubts.extend(disagreement(store, account, head, roots)?);
                    head.contents
                }
                _ => match roots::settle(account, roots, &mut doubts) {
                    Some(root) => Contents::Database(root),
                    // With no head, a login beside these blobs is refused rather than given nothing.
                    None => {
                        doubts.push(Doubt::NoRoot(account.clone()));
                        continue;
                    }
                },
            };
            databases += usize::from(matches!(contents, Contents::Database(_)));
            heads.push((account.clone(), head_above(contents, head, stored.get(account))));
        }
        Ok::<_, Error>(heads)
    })?;
    Ok(Recovered { epoch, databases, doubts })
}

/// None if the authority has lost them.
pub(crate) fn current_heads(remote: &mut Remote) -> Result<BTreeMap<Account, Head>, Error> {
    let has_heads = remote.summary()?.epoch.is_some();
    Ok(BTreeMap::from_iter(if has_heads { remote.heads()? } else { Vec::new() }))
}

/// Whether the authority knows at least as much as the store. Its word then settles a tie, keeps
/// an account erased, and keeps a store that has lost a commit from passing for whole.
fn stands(head: Head, (listing, roots): (Option<&Listing>, &[RootRef]), chosen: &[BlobId]) -> bool {
    let Some(top) = roots.first() else { return true };
    match head.contents {
        Contents::Database(_) | Contents::Empty if chosen.contains(&top.blob) => false,
        Contents::Database(root) if listing.is_none_or(|it| !it.contains(&root.blob)) => {
            age(root.blob) >= age(top.blob)
        }
        Contents::Database(_) | Contents::Erased | Contents::Empty => !roots::follows(top, head),
    }
}

/// What the owner should know of a head that stands although the store shows something else.
fn disagreement(
    store: &Store,
    account: &Account,
    head: Head,
    roots: &[RootRef],
) -> Result<Option<Doubt>, Error> {
    let (top, owned) = (roots.first().map(|root| root.blob), account.clone());
    Ok(match head.contents {
        Contents::Empty => top.map(|blob| Doubt::Unclaimed { account: owned, blob }),
        // The head may have moved since the listing.
        Contents::Database(root)
            if !roots.contains(&root) && store.get(account, root.blob)?.is_none() =>
        {
            Some(match top {
                Some(blob) => Doubt::Behind { account: owned, blob },
                None => Doubt::Gone(owned),
            })
        }
        Contents::Database(root) => {
            match roots.first().filter(|top| age(top.blob) > age(root.blob)) {
                Some(&top) if roots::is_complete(store, account, top)? => {
                    Some(Doubt::Unclaimed { account: owned, blob: top.blob })
                }
                _ => None,
            }
        }
        Contents::Erased => None,
    })
}
