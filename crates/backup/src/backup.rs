//! Copying a running system: pause deletion, copy the heads, copy the store.

use std::{collections::BTreeMap, time::Duration};

use standby_authority::{Remote, now};
use standby_proto::{
    AppName, Digest,
    operator::Account,
    storage::{BlobId, Contents, Head},
};
use standby_vault::blobs_needed;

use crate::{
    Error, Store,
    manifest::{self, Entry, Manifest, secret_ids},
    pause::Pause,
    roots,
    store::{home, in_parallel, path},
    update,
};

/// Written first. Blobs are pruned only where this is, and so never from a live store.
pub const MARKER: &str = "standby-backup";

#[derive(Debug, Default)]
#[non_exhaustive]
pub struct BackedUp {
    pub accounts: usize,
    pub blobs: usize,
    /// Those that the backup did not hold already.
    pub copied: usize,
    /// Those of them that it should have held, but had lost or altered.
    pub mended: usize,
    /// Applications of which the backup holds no data, as is so for every unmodified program.
    pub absent: Vec<AppName>,
    /// Erased accounts that still have blobs in the store, as an erasure during a backup leaves.
    pub lingering: Vec<Account>,
}

/// What was found in a place that may take a backup.
pub struct Destination {
    secrets: Vec<Digest>,
    previous: Option<Manifest>,
}

/// Refuses, with nothing written, a place that holds a store, or a manifest that is not this
/// deployment's. `place` is `None` if it is yet to be made.
pub fn check_destination(remote: &mut Remote, place: Option<&Store>) -> Result<Destination, Error> {
    let secrets = secret_ids(remote)?;
    let Some(place) = place else { return Ok(Destination { secrets, previous: None }) };
    let refuse = |what| Err(Error::Refused(format!("{place} {what}: name another place")));
    if !is_backup(place)? {
        if place.has_blobs()? {
            return refuse("is a store, not a backup");
        }
        if place.get_file(manifest::FILE)?.is_some() {
            return refuse("is no backup, and has a manifest.json that one would replace");
        }
    }
    let previous = Manifest::read(place)?;
    previous.iter().try_for_each(|manifest| manifest.check_deployment(place, &secrets))?;
    Ok(Destination { secrets, previous })
}

/// Makes `backup` a copy of every account as it was at some moment of this call.
///
/// A backup that is there already stays whole until the new one is, and lends it the blobs that
/// they share. If this process dies, deletion stays paused for at most `term`.
pub fn back_up(
    remote: &mut Remote,
    store: &Store,
    (backup, destination): (&Store, Destination),
    term: Duration,
) -> Result<BackedUp, Error> {
    let Destination { secrets, previous } = destination;
    claim(store, backup)?;
    let previous = previous.map(|manifest| manifest.accounts).unwrap_or_default();

    let mut pause = Pause::start(remote, term)?;
    let taken = now().as_secs();
    let heads = pause.remote.heads()?;
    update::check_heads(backup, &previous, &heads)?;
    let previous = BTreeMap::from_iter(previous.into_iter().map(|it| (it.account, it.blobs)));
    let copies = pause.during(|| {
        update::check_store(store, &heads)?;
        in_parallel(&heads, |(account, head)| {
            copy(
                (store, backup),
                (account, *head),
                previous.get(account).unwrap_or(&BTreeMap::new()),
            )
        })
    })?;
    drop(pause);

    let mended = copies.iter().filter_map(|(entry, copied)| {
        let before = previous.get(&entry.account)?;
        Some(copied.iter().filter(|blob| before.contains_key(blob)).count())
    });
    let mended = mended.sum();
    let (entries, copied): (Vec<_>, Vec<_>) = copies.into_iter().unzip();
    let manifest = Manifest::new(taken, secrets, entries);
    let absent = manifest.absent(remote)?;
    let lingering = lingering(store, &heads)?;
    manifest.write(backup)?;
    prune(backup, &manifest)?;
    Ok(BackedUp {
        accounts: manifest.accounts.len(),
        blobs: manifest.accounts.iter().map(|entry| entry.blobs.len()).sum(),
        copied: copied.iter().map(Vec::len).sum(),
        mended,
        absent,
        lingering,
    })
}

fn lingering(store: &Store, heads: &[(Account, Head)]) -> Result<Vec<Account>, Error> {
    let erased = Vec::from_iter(heads.iter().filter(|(_, head)| head.contents == Contents::Erased));
    let found = in_parallel(&erased, |(account, _)| {
        Ok((!store.list_traces(account)?.is_empty()).then(|| account.clone()))
    })?;
    Ok(found.into_iter().flatten().collect())
}

/// Whether a backup has been begun there.
pub fn is_backup(place: &Store) -> Result<bool, Error> {
    Ok(place.get_file(MARKER)?.is_some())
}

fn claim(store: &Store, backup: &Store) -> Result<(), Error> {
    if is_backup(backup)? {
        return Ok(());
    }
    let note = "A backup of Standby. It is complete if manifest.json is here.\n";
    backup.put_file(MARKER, note.into())?;
    // Only this shows that an empty store and the backup are one place under two names.
    if is_backup(store)? {
        backup.delete_file(MARKER)?;
        return Err(Error::Refused(format!(
            "{backup} is {store}: a store cannot be its own backup"
        )));
    }
    Ok(())
}

/// Copies every blob that `head` needs, but for those of the `previous` backup that are still whole.
/// Returns those that had to be transferred too.
fn copy(
    (store, backup): (&Store, &Store),
    (account, head): (&Account, Head),
    previous: &BTreeMap<BlobId, Digest>,
) -> Result<(Entry, Vec<BlobId>), Error> {
    let mut entry = Entry { account: account.clone(), head, blobs: BTreeMap::new() };
    let Contents::Database(root) = head.contents else { return Ok((entry, Vec::new())) };
    let lacks = |blob| {
        Error::Refused(if previous.contains_key(&blob) {
            format!(
                "the backup is damaged: {backup}/{} is missing or altered, and {store} has no true \
                 copy. Check --store, or put the blob back from another backup",
                path(account, blob)
            )
        } else {
            format!(
                "{store} lacks the latest commit of {}: blob {blob} is missing or altered. Check \
                 that this is the wrappers' store, and that its volume is mounted. If so, see \
                 \"Backup\" in docs/storage.md",
                home(account)
            )
        })
    };
    let saved = |blob| match previous.get(&blob) {
        Some(digest) => Ok(backup.get_exactly(account, blob, digest)?.map(|_| *digest)),
        None => Ok::<_, Error>(None),
    };
    let source = if saved(root.blob)?.is_some() { backup } else { store };
    let needed =
        roots::fetch(source, account, root.blob)?.and_then(|bytes| blobs_needed(root, &bytes));
    let mut copied = Vec::new();
    for blob in needed.ok_or_else(|| lacks(root.blob))? {
        let digest = match saved(blob)? {
            Some(digest) => digest,
            None => {
                let bytes = store.get(account, blob)?.ok_or_else(|| lacks(blob))?;
                let digest = Digest::of(&bytes);
                if previous.get(&blob).is_some_and(|known| *known != digest) {
                    return Err(lacks(blob));
                }
                backup.put(account, blob, bytes)?;
                copied.push(blob);
                digest
            }
        };
        entry.blobs.insert(blob, digest);
    }
    Ok((entry, copied))
}

/// Deletes what only an earlier or an unfinished backup needed.
fn prune(backup: &Store, manifest: &Manifest) -> Result<(), Error> {
    let nothing = BTreeMap::new();
    let mut needed =
        BTreeMap::from_iter(backup.list()?.into_keys().map(|account| (account, &nothing)));
    needed.extend(manifest.accounts.iter().map(|entry| (entry.account.clone(), &entry.blobs)));
    in_parallel(&Vec::from_iter(needed), |(account, needed)| {
        let held = backup.list_traces(account)?.into_iter();
        backup.delete(account, &Vec::from_iter(held.filter(|blob| !needed.contains_key(blob))))
    })
    .map(drop)
}
