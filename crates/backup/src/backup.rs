//! Copying a running system.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use standby_proto::{
    AppName, Digest,
    operator::Account,
    orders::Record,
    storage::{BlobId, Contents},
};
use standby_store::layout::{self, BACKUP_MARKER, STORE_MARKER};
use standby_vault::{Fingerprint, blobs_needed};

use crate::{
    Archive, BackupId, Error, Site,
    archive::{LATEST, Run},
    home::{Home, is_true},
    manifest::{Entry, FORMAT, Manifest, Saved},
    pause::Pause,
    places::is_backup,
    prune::LONGEST_RUN,
    shelf::{self, Shelf},
    site::{Records, apps},
};

#[derive(Debug)]
#[non_exhaustive]
pub struct BackedUp {
    pub id: BackupId,
    pub accounts: usize,
    pub blobs: usize,
    /// Those that the place did not hold already.
    pub copied: usize,
    /// Those that it should have held, but had lost or altered.
    pub mended: usize,
    /// Applications of which the backup holds no data, as is so for every program with plain files.
    pub absent: Vec<AppName>,
    /// Erased accounts that still have blobs in the store.
    pub lingering: Vec<Account>,
}

/// How a blob came to be in a backup.
#[derive(Clone, Copy, PartialEq)]
enum Came {
    Shared,
    Copied,
    Mended,
}

impl Site<'_> {
    /// Refuses, with nothing written, the wrong store, and a place that is not this deployment's to fill.
    pub fn check_destination(self, archive: Archive) -> Result<(), Error> {
        self.identify()?;
        let (secrets, place) = (self.secret_ids()?, archive.to_string());
        if !is_backup(archive.files)? {
            let is_store = shelf::has_blobs(archive.files)?
                || archive.files.get(STORE_MARKER, 1 << 10)?.is_some();
            let has_manifest = archive.files.get(LATEST, u64::MAX)?.is_some();
            // Asked again, since another run may have begun meanwhile.
            if (is_store || has_manifest) && !is_backup(archive.files)? {
                return Err(if is_store {
                    Error::IsStore(place)
                } else {
                    Error::ForeignManifest(place)
                });
            }
        }
        match archive.list()?.last().map(|id| archive.load(*id)) {
            Some(Ok(latest)) if !latest.shares_a_secret(&secrets) => {
                Err(Error::OtherBackup { place, needs: None })
            }
            Some(Err(error)) if !matches!(error, Error::Pruned) => Err(error),
            _ => self.confirm(),
        }
    }

    /// Adds a backup of every account as it was at some moment of this call. If this process dies,
    /// deletion stays paused for at most `term`.
    pub fn back_up(self, archive: Archive, term: Duration) -> Result<BackedUp, Error> {
        self.check_destination(archive)?;
        self.remote.note("store backup", archive.to_string())?;
        self.claim_place(archive)?;
        archive.adopt()?;
        let (run, base) = begin(archive)?;
        let base =
            BTreeMap::from_iter(base.into_iter().map(|entry| (entry.account.clone(), entry)));

        let pause = Pause::start(self, term)?;
        let records = self.settled_records()?;
        check_heads(archive, &base, &records)?;
        self.check_store(&records)?;
        let copier = Copier { site: self, archive, pause: &pause, folder: run.id.to_string() };
        let copies = self.runner.each(&records, |&(account, record)| {
            copier.account(account, *record, base.get(account))
        })?;
        drop(pause);

        let count =
            |how| copies.iter().flat_map(|(_, came)| came).filter(|came| **came == how).count();
        let (mended, copied) = (count(Came::Mended), count(Came::Copied));
        let accounts = Vec::from_iter(copies.into_iter().map(|(entry, _)| entry));
        let manifest = Manifest {
            format: FORMAT,
            taken: run.id.since_epoch().as_secs(),
            secrets: self.secret_ids()?,
            accounts,
        };
        let (absent, lingering) = (manifest.absent(apps(self.remote)?), self.lingering(&records)?);
        if self.runner.now() > run.id.since_epoch() + LONGEST_RUN
            || archive.intent(run.id)?.is_none()
        {
            return Err(Error::TooLong);
        }
        check_erasures(archive, &manifest)?;
        let id = run.id;
        archive.write(run, id, &manifest)?;
        let erasures =
            manifest.accounts.iter().filter_map(|it| Some((it.account.clone(), it.erased?)));
        archive.drop_erased(erasures.collect())?;
        let (accounts, blobs) = (manifest.accounts.len(), manifest.paths().count());
        Ok(BackedUp { id, accounts, blobs, copied: copied + mended, mended, absent, lingering })
    }

    fn claim_place(self, archive: Archive) -> Result<(), Error> {
        if is_backup(archive.files)? {
            return Ok(());
        }
        let note = "Backups of Standby. `standby store list` shows those that are complete.\n";
        archive.files.put(BACKUP_MARKER, note.into())?;
        // Only this shows that an empty store and the backup are one place under two names.
        if is_backup(self.store)? {
            archive.files.delete(vec![BACKUP_MARKER.into()])?;
            return Err(Error::OwnBackup);
        }
        Ok(())
    }

    /// Refuses a store that has no account's latest commit. A run with nothing to copy would not notice.
    fn check_store(self, records: &Records) -> Result<(), Error> {
        match self.sample(|_| true)? {
            (0, lacking) => lacking.first().map_or(Ok(()), |account| {
                let now = records.get(account).ok_or(Error::HeadsLost)?.now;
                now.head.root().map_or(Ok(()), |root| {
                    Err(self.home(account, now.generation).damaged(root.blob))
                })
            }),
            _ => Ok(()),
        }
    }

    fn lingering(self, records: &Records) -> Result<Vec<Account>, Error> {
        let found = self.runner.each(
            records.iter().filter(|(_, it)| it.is_erased()),
            |&(account, _)| {
                Ok(Shelf::of(self.store, account)?.files().next().map(|_| account.clone()))
            },
        )?;
        Ok(found.into_iter().flatten().collect())
    }
}

/// Writes an intent, and returns the entries of a base that was still there afterwards.
fn begin(archive: Archive<'_>) -> Result<(Run<'_>, Vec<Entry>), Error> {
    loop {
        let Some(&id) = archive.catalogue()?.manifests.last() else {
            return Ok((archive.intend(None)?, Vec::new()));
        };
        let Some(mut base) = archive.read(id)? else { continue };
        let run = archive.intend(Some((id, &base)))?;
        if archive.catalogue()?.manifests.contains(&id) {
            base.apply(&archive.erasures()?);
            return Ok((run, base.accounts));
        }
    }
}

/// Refuses heads that are behind the base's. That backup is what mends such an authority, so a
/// schedule must not bury it under later ones and then prune it.
fn check_heads(
    archive: Archive,
    base: &BTreeMap<Account, Entry>,
    records: &Records,
) -> Result<(), Error> {
    let has_kept_up = |then: &Entry| {
        records.get(&then.account).is_some_and(|record| {
            let now = record.now.head;
            let is_lost = now.contents == Contents::Empty && !then.is_before(record.erased);
            !is_lost && (now.stamp() > then.head.stamp() || now == then.head)
        })
    };
    match base.values().find(|then| then.head.root().is_some() && !has_kept_up(then)) {
        Some(entry) => Err(Error::AuthorityIsBehind {
            place: archive.to_string(),
            account: entry.account.clone(),
        }),
        None => Ok(()),
    }
}

struct Copier<'a> {
    site: Site<'a>,
    archive: Archive<'a>,
    pause: &'a Pause<'a>,
    folder: String,
}

impl Copier<'_> {
    fn account(
        &self,
        account: &Account,
        record: Record,
        base: Option<&Entry>,
    ) -> Result<(Entry, Vec<Came>), Error> {
        // Kept from one attempt to the next, so that each has less to do.
        let mut held = BTreeMap::<BlobId, (Saved, Came)>::new();
        self.site.follow(account, record, |&Record { now, erased, .. }| {
            let mut needed = BTreeSet::new();
            if let Some(root) = now.head.root() {
                let home = self.site.home(account, now.generation);
                let saved =
                    base.map(|base| self.archive.blob_of(base, root.blob)).transpose()?.flatten();
                let needs = saved
                    .and_then(|bytes| blobs_needed(root, &bytes))
                    .map_or_else(|| home.needs(root), Ok)?;
                needed.extend(needs.keys());
                let wanted =
                    Vec::from_iter(needs.into_iter().filter(|(blob, _)| !held.contains_key(blob)));
                // The newest are the first to become garbage.
                let tried = self.site.runner.each(
                    wanted.iter().rev(),
                    |&&(blob, fingerprint)| match self.blob(home, (blob, fingerprint), base) {
                        Err(damage @ Error::Damaged { .. }) => Ok(Err(damage)),
                        other => Ok(Ok((blob, other?))),
                    },
                )?;
                let (whole, damaged): (Vec<_>, Vec<_>) = tried.into_iter().partition(Result::is_ok);
                held.extend(whole.into_iter().flatten());
                damaged.into_iter().try_for_each(|it| it.map(drop))?;
            }
            let (blobs, came) =
                needed.iter().map(|blob| ((*blob, held[blob].0.clone()), held[blob].1)).unzip();
            Ok((
                Entry { account: account.clone(), head: now.head, bytes: now.bytes, erased, blobs },
                came,
            ))
        })
    }

    fn blob(
        &self,
        home: Home,
        (blob, fingerprint): (BlobId, Option<Fingerprint>),
        base: Option<&Entry>,
    ) -> Result<(Saved, Came), Error> {
        self.pause.keep();
        let path = |folder: &str| layout::path(home.account, folder, blob);
        let mut lost = None;
        if let Some(saved) = base.and_then(|base| base.blobs.get(&blob)) {
            match self.archive.blob(&path(&saved.folder), saved.sha256)? {
                Some(bytes) if is_true(&bytes, fingerprint) => {
                    return Ok((saved.clone(), Came::Shared));
                }
                // Altered bytes were saved before any root could tell, so this run saves its own.
                Some(_) => {}
                None => lost = Some(saved),
            }
        }
        let bytes = home.get(blob, fingerprint)?;
        let sha256 = Digest::of(&bytes);
        let (folder, came) = match lost {
            // In its old place, which mends the older backups too.
            Some(saved) if saved.sha256 == sha256 => (&saved.folder, Came::Mended),
            Some(_) if fingerprint.is_none() => return Err(home.damaged(blob)),
            _ => (&self.folder, Came::Copied),
        };
        self.archive.files.put(&path(folder), bytes)?;
        Ok((Saved { folder: folder.clone(), sha256 }, came))
    }
}

/// Refuses a database that has been written to since an erasure which the authority forgot. Its
/// older blobs would be dropped from the backup.
fn check_erasures(archive: Archive, manifest: &Manifest) -> Result<(), Error> {
    let noted = archive.erasures()?;
    let has_outlived = |entry: &&Entry| {
        let erased = entry.erased.max(noted.get(&entry.account).copied());
        entry.is_before(erased) && entry.head.root().map(|root| root.blob.stamp()) > erased
    };
    manifest.accounts.iter().find(has_outlived).map_or(Ok(()), |entry| {
        Err(Error::AuthorityIsBehind { place: archive.to_string(), account: entry.account.clone() })
    })
}
