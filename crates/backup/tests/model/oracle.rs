//! What must hold after every step. It sees each change of a head as it happens, with its cause.

use std::collections::{BTreeMap, BTreeSet};

use standby_backup::{Archive, Error, Runner};
use standby_proto::{
    UserName,
    operator::Account,
    orders::{Placed, Record},
    storage::{BlobId, Contents, Stamp},
};
use standby_store::layout;
use standby_vault::blobs_needed;

use crate::world::Disk;

/// The writes that a database holds, each by its number.
pub(crate) type Writes = BTreeSet<i64>;

/// Who changed a head.
#[derive(Clone, Debug)]
pub(crate) enum Cause {
    Instance,
    /// A restore or an undo, of these users or of all.
    PutsBack(BTreeSet<UserName>),
    Erases(Account),
    /// Any other order. None may lose a write.
    Other,
}

#[derive(Default)]
pub(crate) struct Oracle {
    /// Of every root that has been sent to the store, committed or not.
    pub(crate) contents: BTreeMap<BlobId, Writes>,
    pub(crate) last_write: i64,
    pub(crate) has_lost_heads: bool,
    /// The epochs of the restores that have said that they are done.
    pub(crate) finished: BTreeSet<u64>,
    records: BTreeMap<Account, Record>,
    /// The last head of each account, which outlasts the authority's.
    latest: BTreeMap<Account, Record>,
    committed: BTreeSet<BlobId>,
    erased: Writes,
    /// One that the authority has forgotten may be made again by a backup that knows of it.
    erasures: BTreeSet<Stamp>,
    /// With the heads lost, the store could not show which commit was theirs. The owner is warned.
    pub(crate) in_doubt: BTreeSet<Account>,
}

impl Oracle {
    pub(crate) fn heads_were_lost(&mut self) {
        self.has_lost_heads = true;
        self.records.clear();
        // A backup can bring back what the authority no longer knows to be erased.
        self.erased.clear();
    }

    pub(crate) fn writes_of(&self, placed: Placed) -> Writes {
        placed.head.root().map(|root| self.contents[&root.blob].clone()).unwrap_or_default()
    }

    pub(crate) fn heads_are(
        &mut self,
        records: BTreeMap<Account, Record>,
        cause: &Cause,
        store: &Disk,
    ) {
        for (account, record) in &records {
            if self.records.get(account) != Some(record) {
                self.judge(account, record, cause, store);
                self.latest.insert(account.clone(), *record);
            }
        }
        self.records = records;
        self.check_store(store);
    }

    fn judge(&mut self, account: &Account, record: &Record, cause: &Cause, store: &Disk) {
        let (old, root) =
            (self.latest.get(account).copied(), record.now.head.root().map(|root| root.blob));
        let (before, after) = (
            old.map(|old| self.writes_of(old.now)).unwrap_or_default(),
            self.writes_of(record.now),
        );
        assert!(after.is_disjoint(&self.erased), "{cause:?} brought back erased data of {account}");
        let (was_lost, is_erasure) =
            (!self.records.contains_key(account), record.now.head.contents == Contents::Erased);
        let may_lose = match cause {
            Cause::Instance => is_erasure,
            Cause::Erases(named) => named == account,
            Cause::PutsBack(users) => {
                (users.is_empty() || users.contains(&account.user))
                    && record.mark.is_some_and(|it| !it.is_recovery)
            }
            Cause::Other => false,
        };
        if is_erasure && may_lose {
            self.erased.extend(&before);
            self.erasures.extend(record.erased);
        }
        let old_stamp = old.and_then(|old| old.now.head.root()).map(|it| it.blob.stamp());
        let is_repeated =
            record.erased.is_some_and(|it| self.erasures.contains(&it) && old_stamp <= Some(it));
        if matches!(cause, Cause::Instance) {
            self.committed.extend(root);
        }
        let is_rival = root.is_some_and(|root| !self.committed.contains(&root));
        // Its order had not yet said that it was done.
        let was_unmarked = old.is_some_and(|old| {
            let folder = layout::folder(old.now.generation);
            let is_copy =
                old.now.head.root().is_none_or(|root| root.blob.epoch < old.now.generation.0);
            is_copy
                && !self.finished.contains(&old.now.generation.0)
                && !store.0.contains_key(&layout::path(account, &folder, layout::LIVE_MARKER))
        });
        // Of two epochs, if neither was acknowledged: a recovery took one before the other landed.
        let is_tie = is_rival
            && root.zip(old.and_then(|old| old.now.head.root())).is_some_and(|(new, old)| {
                new.version == old.blob.version
                    && (new.epoch == old.blob.epoch || !self.committed.contains(&old.blob))
            });
        if was_lost && (is_rival || was_unmarked) && !is_whole(store, account, record.now) {
            self.in_doubt.insert(account.clone());
        }
        assert!(
            may_lose
                || is_repeated
                || before.is_subset(&after)
                || (was_lost && (is_tie || was_unmarked)),
            "{cause:?} lost the writes {:?} of {account}: from {old:#?} to {record:#?}",
            Vec::from_iter(before.difference(&after))
        );
    }

    pub(crate) fn check_store(&self, store: &Disk) {
        for (account, record) in self.records.iter().filter(|(it, _)| !self.in_doubt.contains(it)) {
            assert!(
                is_whole(store, account, record.now),
                "the head of {account} names a missing blob: {record:#?}"
            );
            let replaced =
                record.mark.and_then(|mark| mark.replaced).filter(|_| !self.has_lost_heads);
            assert!(
                replaced.is_none_or(|it| is_whole(store, account, it)),
                "{account} cannot be undone: {record:#?}"
            );
        }
    }

    pub(crate) fn check_backups(&self, backups: &Disk) {
        match (Archive { files: backups, runner: &Runner { width: 1, ..Runner::default() } })
            .verify(None)
        {
            Ok(_) | Err(Error::NoBackup(_)) => {}
            Err(error) => panic!("a listed backup would not restore: {error}"),
        }
    }
}

pub(crate) fn needed(store: &Disk, account: &Account, placed: Placed) -> Option<Vec<String>> {
    let Some(root) = placed.head.root() else { return Some(Vec::new()) };
    let path = |blob| layout::blob_path(account, placed.generation, blob);
    Some(blobs_needed(root, &store.0.get(&path(root.blob))?.0)?.into_keys().map(path).collect())
}

fn is_whole(store: &Disk, account: &Account, placed: Placed) -> bool {
    needed(store, account, placed)
        .is_some_and(|paths| paths.iter().all(|path| store.0.contains_key(path)))
}
