//! Going back to a backup.

use std::collections::{BTreeMap, BTreeSet};

use standby_authority::Remote;
use standby_proto::{
    AppName,
    storage::{Contents, Head},
};

use crate::{
    Doubt, Error, Store,
    manifest::Entry,
    pause::{DEFAULT_TERM, Pause},
    plan::Plan,
    roots::{self, head_above, root_of},
    store::{Listing, in_parallel, path},
    unsaved::without_backup,
};

/// Few, so that little time passes between finding the epoch unchanged and deleting.
const TIDIED_AT_ONCE: usize = 64;

#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Restored {
    pub epoch: u64,
    /// When the backup was taken, in Unix seconds.
    pub taken: u64,
    pub restored: usize,
    /// Databases that the backup lacks, and that go on as the store has them.
    pub kept: usize,
    pub erased: usize,
    /// Accounts with a database neither in the backup nor in the store. They start again.
    pub empty: usize,
    pub doubts: Vec<Doubt>,
    /// Applications of which the backup holds no data, as is so for every unmodified program.
    pub absent: Vec<AppName>,
}

/// Puts every database in `backup` back, and begins an epoch in which they are the latest.
///
/// No head changes until every blob has been checked and stored.
pub fn restore(
    remote: &mut Remote,
    store: &Store,
    backup: &Store,
    plan: Plan,
) -> Result<Restored, Error> {
    let Plan { manifest, store_is_lost, strangers, .. } = plan;
    let absent = manifest.absent(remote)?;
    let saved: BTreeMap<_, _> = manifest.accounts.iter().map(|e| (&e.account, e)).collect();
    let mut pause = Pause::start(remote, DEFAULT_TERM)?;
    let before = pause.heads()?;
    let mut wanted: Vec<_> = manifest.accounts.iter().collect();
    wanted.retain(|entry| is_wanted(entry, before.get(&entry.account)));
    let (stored, unsaved) = pause.during(|| {
        in_parallel(&wanted, |entry| put_back(entry, (backup, store), &Listing::new()))?;
        let mut stored = store.list()?;
        stored.retain(|account, _| !strangers.contains_key(account));
        stored.values_mut().for_each(roots::plausible);
        let mut others = Vec::from_iter(&stored);
        others.retain(|(account, _)| saved.get(account).is_none_or(|entry| entry.blobs.is_empty()));
        let unsaved = in_parallel(&others, |&(account, listing)| {
            Ok((account.clone(), roots::top(store, account, listing)?))
        })?;
        Ok((stored, BTreeMap::from_iter(unsaved)))
    })?;

    let mut report = Restored { taken: manifest.taken, absent, ..Restored::default() };
    let last =
        saved.values().map(|entry| entry.head.epoch).fold(roots::last_epoch(&stored), u64::max);
    report.epoch = pause.replace_heads(last, |current| {
        wanted.retain(|entry| is_wanted(entry, current.get(&entry.account)));
        let restored: BTreeSet<_> = wanted.iter().map(|entry| &entry.account).collect();
        let mut heads = Vec::new();
        let accounts = saved.keys().copied().chain(current.keys()).chain(stored.keys());
        for account in accounts.collect::<BTreeSet<_>>() {
            let (then, now) =
                (saved.get(account).map(|entry| entry.head), current.get(account).copied());
            let contents = match then {
                Some(head) if restored.contains(account) => head.contents,
                _ => {
                    let roots = unsaved.get(account).map_or(&[][..], Vec::as_slice);
                    without_backup(
                        (store, store_is_lost),
                        account,
                        (then, now),
                        (stored.get(account), roots),
                        &mut report.doubts,
                    )?
                }
            };
            *match contents {
                Contents::Database(_) if restored.contains(account) => &mut report.restored,
                Contents::Database(_) => &mut report.kept,
                Contents::Erased => &mut report.erased,
                Contents::Empty => &mut report.empty,
            } += 1;
            // With its version, an account that a loss has emptied would pass for a reopened one.
            let now = now.filter(|now| root_of(now).is_none() || contents != Contents::Empty);
            let known = then.into_iter().chain(now);
            heads.push((account.clone(), head_above(contents, known, stored.get(account))));
        }
        Ok(heads)
    })?;
    for entries in wanted.chunks(TIDIED_AT_ONCE) {
        tidy(&mut pause, entries, (backup, store), report.epoch)?;
    }
    Ok(report)
}

/// Whether the entry is a database, and one that has not been erased since.
fn is_wanted(entry: &Entry, now: Option<&Head>) -> bool {
    let was_erased = now.is_some_and(|now| match now.contents {
        Contents::Erased => true,
        Contents::Empty => {
            now.version > 0 && (now.epoch, now.version) > (entry.head.epoch, entry.head.version)
        }
        Contents::Database(_) => false,
    });
    matches!(entry.head.contents, Contents::Database(_)) && !was_erased
}

/// Copies the entry's blobs but for those `present`, checking each.
fn put_back(
    entry: &Entry,
    (backup, store): (&Store, &Store),
    present: &Listing,
) -> Result<(), Error> {
    for (&blob, digest) in entry.blobs.iter().filter(|(blob, _)| !present.contains(blob)) {
        let bytes = backup.get_exactly(&entry.account, blob, digest)?.ok_or_else(|| {
            let name = path(&entry.account, blob);
            Error::Refused(format!("the backup is damaged: {backup}/{name} is missing or altered"))
        })?;
        store.put(&entry.account, blob, bytes)?;
    }
    Ok(())
}

/// Makes up for what an instance of the old epoch swept away during the copy. Then deletes the
/// commits that the restore undid, which no instance would, and which a recovery would bring back.
fn tidy(
    pause: &mut Pause,
    entries: &[&Entry],
    (backup, store): (&Store, &Store),
    epoch: u64,
) -> Result<(), Error> {
    let undone = pause.during(|| {
        in_parallel(entries, |&entry| {
            let mut present = store.list_account(&entry.account)?;
            put_back(entry, (backup, store), &present)?;
            present.retain(|blob| blob.epoch < epoch && !entry.blobs.contains_key(blob));
            Ok((&entry.account, Vec::from_iter(present)))
        })
    })?;
    // Apart, since a restore that has overtaken this one may have put those very blobs back.
    pause.during(|| in_parallel(&undone, |(account, blobs)| store.delete(account, blobs))).map(drop)
}
