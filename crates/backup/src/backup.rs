//! Copying a running system: pause deletion, copy the heads, copy the store.

use std::{collections::BTreeMap, time::Duration};

use standby_authority::{Remote, now};
use standby_proto::{
    Digest,
    operator::Account,
    storage::{BlobId, Contents, Head},
};
use standby_vault::find_root;

use crate::{
    Error, Store,
    manifest::{Entry, Manifest},
    pause::Pause,
    store::{Sizes, home, in_parallel},
};

/// Written first. Blobs are pruned only where this is, and so never from a live store.
const MARKER: &str = "standby-backup";

#[derive(Debug, Default)]
#[non_exhaustive]
pub struct BackedUp {
    pub accounts: usize,
    pub blobs: usize,
    /// Those that the backup did not hold already.
    pub copied: usize,
}

/// Makes `backup` a copy of every account as it was at some moment of this call.
///
/// A backup that is there already stays whole until the new one is, and lends it the blobs that
/// they share. If this process dies, deletion stays paused for at most `term`.
pub fn back_up(
    remote: &mut Remote,
    store: &Store,
    backup: &Store,
    term: Duration,
) -> Result<BackedUp, Error> {
    claim(store, backup)?;
    let held = backup.list()?;
    let previous = Manifest::read(backup)?.into_iter().flat_map(|manifest| manifest.accounts);
    let previous: BTreeMap<_, _> = previous.map(|entry| (entry.account, entry.blobs)).collect();
    let reusable = |account: &Account, blob, size| {
        let digest = previous.get(account)?.get(&blob)?;
        (held.get(account)?.get(&blob) == Some(&size)).then_some(*digest)
    };

    let mut pause = Pause::start(remote, term)?;
    let (taken, epoch) = (now().as_secs(), pause.remote.summary()?.epoch);
    let heads = pause.remote.heads()?;
    let copies = pause.during(|| {
        let (stored, none) = (store.list()?, Sizes::new());
        in_parallel(&heads, |(account, head)| {
            let sizes = stored.get(account).unwrap_or(&none);
            copy((store, backup), (account, *head), sizes, reusable)
        })
    })?;
    if pause.remote.summary()?.epoch != epoch {
        return Err(Error::Refused("a restore or a recovery ran meanwhile: run this again".into()));
    }
    drop(pause);

    let (entries, copied): (Vec<_>, Vec<_>) = copies.into_iter().unzip();
    let manifest = Manifest::new(taken, entries);
    manifest.write(backup)?;
    prune(backup, &manifest, held)?;
    Ok(BackedUp {
        accounts: manifest.accounts.len(),
        blobs: manifest.accounts.iter().map(|entry| entry.blobs.len()).sum(),
        copied: copied.into_iter().sum(),
    })
}

fn claim(store: &Store, backup: &Store) -> Result<(), Error> {
    let refuse = |reason| Err(Error::Refused(reason));
    if backup.get_file(MARKER)?.is_none() {
        if backup.has_blobs()? {
            return refuse(format!("{backup} is a store, not a backup: name another place"));
        }
        let note = "A backup of Standby. It is complete if manifest.json is here.\n";
        backup.put_file(MARKER, note.into())?;
    }
    // Asked last, so that it also catches one place under two names.
    if store.get_file(MARKER)?.is_some() {
        return refuse(format!(
            "{store} is marked as a backup: if it is the wrappers' store, delete its file {MARKER} \
             and back it up to another place"
        ));
    }
    Ok(())
}

/// Copies every blob that `head` may reach, and counts those that had to be transferred.
fn copy(
    (store, backup): (&Store, &Store),
    (account, head): (&Account, Head),
    sizes: &Sizes,
    reusable: impl Fn(&Account, BlobId, u64) -> Option<Digest>,
) -> Result<(Entry, usize), Error> {
    let mut entry = Entry { account: account.clone(), head, blobs: BTreeMap::new() };
    let Contents::Database(root) = head.contents else { return Ok((entry, 0)) };
    let mut copied = 0;
    for (&blob, &size) in sizes {
        if (blob.epoch, blob.version) > (root.blob.epoch, root.blob.version) {
            break;
        }
        if let Some(digest) = reusable(account, blob, size) {
            entry.blobs.insert(blob, digest);
        // One that has gone since the listing was garbage before the pause began.
        } else if let Some(bytes) = store.get(account, blob)?
            && (blob != root.blob || find_root(blob, &bytes) == Some(root))
        {
            entry.blobs.insert(blob, Digest::of(&bytes));
            backup.put(account, blob, bytes)?;
            copied += 1;
        }
    }
    if !entry.blobs.contains_key(&root.blob) {
        return Err(Error::Refused(format!(
            "{store} lacks the latest commit of {}: blob {} is missing or altered. Check that this \
             is the right store, and put the blob back or erase the user",
            home(account),
            root.blob
        )));
    }
    Ok((entry, copied))
}

/// Deletes what only an earlier or an unfinished backup needed.
fn prune(
    backup: &Store,
    manifest: &Manifest,
    mut held: BTreeMap<Account, Sizes>,
) -> Result<(), Error> {
    for entry in &manifest.accounts {
        if let Some(sizes) = held.get_mut(&entry.account) {
            sizes.retain(|blob, _| !entry.blobs.contains_key(blob));
        }
    }
    held.into_iter().try_for_each(|(account, sizes)| {
        backup.delete(&account, &Vec::from_iter(sizes.into_keys()))
    })
}
