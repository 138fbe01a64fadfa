//! Rebuilding lost heads from the store alone.

use std::collections::{BTreeMap, BTreeSet};

use standby_authority::Remote;
use standby_proto::{
    operator::Account,
    storage::{BlobId, Contents, Head, RootRef},
};

use crate::{
    Choices, Doubt, Error, Store,
    manifest::secret_ids,
    origin,
    pause::{DEFAULT_TERM, Pause},
    roots::{self, age, head_above, root_of},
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
/// chosen blob. It writes and deletes no blob.
pub fn recover(remote: &mut Remote, store: &Store, choices: Choices) -> Result<Recovered, Error> {
    let (chosen, secrets) = (choices.blobs, secret_ids(remote)?);
    let mut pause = Pause::start(remote, DEFAULT_TERM)?;
    let before = pause.heads()?;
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

    let roots_of = |account: &Account| found.get(account).map_or(&[][..], Vec::as_slice);
    let (mut settled, mut doubts) = (Vec::new(), origin::doubts(&strangers));
    let epoch = pause.replace_heads(roots::last_epoch(&stored), |current| {
        for account in current.keys().chain(found.keys()).collect::<BTreeSet<_>>() {
            let (head, listing, roots) =
                (current.get(account).copied(), stored.get(account), roots_of(account));
            if let Some(&choice) = roots.first().filter(|root| chosen.contains(&root.blob)) {
                choices.check((store, listing), account, choice, head)?;
            }
            let contents = match head {
                Some(head) if stands(head, (listing, roots), chosen) => head.contents,
                _ => match roots::settle(account, roots, &mut doubts) {
                    Some(root) => Contents::Database(root),
                    // With no head, a login beside these blobs is refused rather than given nothing.
                    None => {
                        doubts.push(Doubt::NoRoot(account.clone()));
                        continue;
                    }
                },
            };
            settled.push((account.clone(), head_above(contents, head, listing)));
        }
        Ok(settled.clone())
    })?;
    // Only now, since users wait while the heads are replaced.
    let disagreements = pause.during(|| {
        in_parallel(&settled, |(account, head)| {
            disagreement((store, stored.get(account)), account, *head, roots_of(account))
        })
    });
    match disagreements {
        Ok(found) => doubts.extend(found.into_iter().flatten()),
        Err(Error::Overlapped) => return Err(Error::Overlapped),
        Err(error) => doubts.push(Doubt::Unchecked(error)),
    }
    let databases = settled.iter().filter_map(|(_, head)| root_of(head)).count();
    Ok(Recovered { epoch, databases, doubts })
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

/// What the owner should know of a new head that the store does not bear out.
fn disagreement(
    store: (&Store, Option<&Listing>),
    account: &Account,
    head: Head,
    roots: &[RootRef],
) -> Result<Option<Doubt>, Error> {
    let unclaimed = |top: &RootRef| Doubt::Unclaimed { account: account.clone(), blob: top.blob };
    Ok(match head.contents {
        Contents::Empty => roots.first().map(unclaimed),
        Contents::Database(root) if !roots::is_complete(store, account, root)? => {
            Some(match roots::last_complete(store, account, Some(root.blob))? {
                Some(whole) => Doubt::Behind { account: account.clone(), blob: whole.blob },
                None => Doubt::Gone(account.clone()),
            })
        }
        Contents::Database(root) => {
            match roots.first().filter(|top| age(top.blob) > age(root.blob)) {
                Some(top) if roots::is_complete(store, account, *top)? => Some(unclaimed(top)),
                _ => None,
            }
        }
        Contents::Erased => None,
    })
}
