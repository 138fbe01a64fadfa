//! Whether a store and its commits are this deployment's. Users' names do not show it, since another
//! may have the same. A store's marker does, but the first release wrote none.

use std::collections::{BTreeMap, BTreeSet};

use standby_proto::{
    Digest,
    operator::Account,
    storage::{BlobId, Head},
};
use standby_store::{Files, layout::STORE_MARKER};

use crate::{
    Doubt, Error, Site, places,
    shelf::{self, Shelves},
    site::is_whole,
};

/// How many accounts are looked at, to tell whether a store is the one that the heads are of.
const SAMPLE: usize = 16;

/// Refuses the wrong store, and marks a new one. `is_used` says that some user has a database.
pub fn claim_for_wrapper(
    store: &dyn Files,
    deployment: Digest,
    is_used: bool,
) -> Result<(), Error> {
    if identify(store, Some(deployment))? || shelf::has_blobs(store)? {
        return Ok(());
    }
    if is_used { Err(Error::EmptyStore(store.to_string())) } else { mark(store, deployment) }
}

/// Refuses a backup, and another deployment's store. Returns whether it is marked as this one's.
pub fn identify(store: &dyn Files, deployment: Option<Digest>) -> Result<bool, Error> {
    if places::is_backup(store)? {
        return Err(Error::IsBackup(store.to_string()));
    }
    let Some((found, own)) = store.get(STORE_MARKER, 1 << 10)?.zip(deployment) else {
        return Ok(false);
    };
    let found = found.trim_ascii().escape_ascii().to_string();
    if found == own.to_string() {
        Ok(true)
    } else {
        Err(Error::OtherStore { store: store.to_string(), found, own })
    }
}

fn mark(store: &dyn Files, deployment: Digest) -> Result<(), Error> {
    Ok(store.put(STORE_MARKER, format!("{deployment}\n").into())?)
}

impl Site<'_> {
    /// Refuses a backup, and another deployment's store. Returns whether it is marked as this one's.
    pub(crate) fn identify(self) -> Result<bool, Error> {
        // First, so that this much is said with no authority.
        identify(self.store, None)?;
        identify(self.store, self.remote.standing()?.deployment)
    }

    pub(crate) fn mark(self) -> Result<(), Error> {
        match self.remote.standing()?.deployment {
            Some(deployment) if !identify(self.store, Some(deployment))? => {
                mark(self.store, deployment)
            }
            _ => Ok(()),
        }
    }

    /// Marks the store, provided that it has the latest commit of some account.
    pub fn claim(self) -> Result<(), Error> {
        self.confirm().and_then(|()| self.mark())
    }

    /// Refuses a store that is not marked as this deployment's, unless it has a head's commit or
    /// there is none to have.
    pub(crate) fn confirm(self) -> Result<(), Error> {
        if self.identify()? {
            return Ok(());
        }
        let (whole, damaged) = self.sample(|_| true)?;
        match damaged.into_iter().next() {
            Some(account) if whole == 0 && shelf::has_blobs(self.store)? => {
                Err(Error::StoreIsBehind { store: self.store.to_string(), account })
            }
            Some(_) if whole == 0 => Err(Error::EmptyStore(self.store.to_string())),
            _ => Ok(()),
        }
    }

    /// Of a few accounts that are `wanted`: how many have their latest root in the store, and which do not.
    pub(crate) fn sample(
        self,
        wanted: impl Fn(&Account) -> bool,
    ) -> Result<(usize, Vec<Account>), Error> {
        let mut records = self.remote.some_records(None)?;
        records.retain(|(account, record)| wanted(account) && record.now.head.root().is_some());
        records.truncate(SAMPLE);
        let count = records.len();
        let lacking =
            self.lacking_roots(records.iter().map(|(account, record)| (account, record)))?;
        Ok((count - lacking.len(), lacking))
    }

    /// Those whose latest root the store lacks.
    pub(crate) fn lacking_roots<'r>(
        self,
        records: impl IntoIterator<Item = (&'r Account, &'r standby_proto::orders::Record)>,
    ) -> Result<Vec<Account>, Error> {
        let found = self.runner.each(records, |&(account, record)| {
            let found = self.follow(account, *record, |record| {
                record
                    .now
                    .head
                    .root()
                    .map(|root| self.home(account, record.now.generation).needs(root))
                    .transpose()
            });
            Ok((!is_whole(found)?).then(|| account.clone()))
        })?;
        Ok(found.into_iter().flatten().collect())
    }

    /// The accounts whose latest commit shows no sign of being ours, and which must be left alone.
    /// It refuses an unmarked store if all are such, or one for which any of the `heads` has a database.
    pub(crate) fn strangers<'h>(
        self,
        shelves: &Shelves,
        secrets: &[Digest],
        heads: impl IntoIterator<Item = (&'h Account, Head)>,
    ) -> Result<BTreeMap<Account, BlobId>, Error> {
        // An epoch is the millisecond at which it began. It vouches for keys whose secret is retired.
        let (mut epochs, mut databases) = (BTreeSet::new(), BTreeSet::new());
        for (account, head) in heads {
            epochs.extend(head.root().map(|root| root.blob.epoch).into_iter().chain([head.epoch]));
            databases.extend(head.root().map(|_| account));
        }
        let is_marked = self.identify()?;
        let doubted =
            shelves.iter().filter(|(account, _)| !(is_marked && databases.contains(account)));
        let found = self.runner.each(doubted, |&(account, shelf)| {
            let Some(latest) = self.latest(account, shelf)? else { return Ok(None) };
            let Some(&root) = latest.roots.first() else { return Ok(None) };
            let slots =
                || self.home(account, latest.generation).slots(root).map(Option::unwrap_or_default);
            let is_ours = epochs.contains(&root.blob.epoch)
                || slots()?.iter().any(|slot| secrets.iter().any(|secret| slot.needs(secret)));
            Ok(Some((account, root.blob, is_ours)))
        })?;
        let (ours, others): (Vec<_>, Vec<_>) =
            found.into_iter().flatten().partition(|(.., is_ours)| *is_ours);
        epochs.extend(
            ours.iter()
                .flat_map(|(account, ..)| shelves[account].files())
                .filter_map(|(_, it)| Some(it.blob?.epoch)),
        );
        let others = others.into_iter().filter(|(_, blob, _)| !epochs.contains(&blob.epoch));
        let strangers =
            BTreeMap::from_iter(others.map(|(account, blob, _)| (account.clone(), blob)));
        match strangers
            .keys()
            .find(|account| !is_marked && (ours.is_empty() || databases.contains(account)))
        {
            Some(account) => {
                Err(Error::StrangeStore { store: self.store.to_string(), account: account.clone() })
            }
            None => Ok(strangers),
        }
    }
}

pub(crate) fn doubts(strangers: &BTreeMap<Account, BlobId>) -> Vec<Doubt> {
    strangers.iter().map(|(it, &blob)| Doubt::Stranger { account: it.clone(), blob }).collect()
}
