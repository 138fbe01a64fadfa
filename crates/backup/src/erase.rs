//! Erasing an account without its key, and opening it again.

use std::collections::BTreeMap;

use standby_authority_client::Remote;
use standby_proto::{
    operator::{Account, OwnerCommand},
    orders::{Change, Record},
    storage::Generation,
};

use crate::{
    Error, Site,
    shelf::{self, File, Shelf},
    site::check_app,
};

#[derive(Debug, PartialEq, Eq)]
pub struct Erased {
    pub blobs: usize,
    /// The store lacked the last commit, as a copy of it would.
    pub is_behind: bool,
}

impl Site<'_> {
    /// Commits a tombstone, and then deletes every generation from before it. `is_unmounted` says
    /// that the store is a directory which no wrapper has used.
    pub fn erase(self, account: &Account, is_unmounted: bool) -> Result<Erased, Error> {
        check_app(self.remote, &account.app)?;
        let (is_marked, seen) = (self.identify()?, self.remote.record(account)?);
        if !is_marked {
            let has_had_data = seen
                .is_some_and(|it| it.now.head.root().is_some() || (is_unmounted && it.is_erased()));
            if has_had_data && !shelf::has_blobs(self.store)? {
                return Err(Error::EmptyStore(self.store.to_string()));
            }
            let (shelves, records) = (
                BTreeMap::from([(account.clone(), Shelf::of(self.store, account)?)]),
                self.remote.records()?,
            );
            self.strangers(
                &shelves,
                &self.secret_ids()?,
                records.iter().map(|(it, record)| (it, record.now.head)),
            )?;
        }
        let record = tombstone(self.remote, account)?;
        let delete = || {
            let shelf = Shelf::of(self.store, account)?;
            let doomed = Vec::from_iter(
                shelf.files().filter(|(generation, file)| is_erased(&record, *generation, file)),
            );
            if !self.bury(account, &record)? {
                return Err(Error::Overtaken(account.clone()));
            }
            self.store.delete(
                doomed.iter().map(|(generation, file)| file.path(account, *generation)).collect(),
            )?;
            let blobs = Vec::from_iter(doomed.iter().filter_map(|(_, file)| file.blob));
            let last = seen.and_then(|seen| seen.now.head.root()).map(|root| root.blob.stamp());
            let is_behind = blobs.iter().max().is_some_and(|top| Some(top.stamp()) < last);
            Ok(Erased { blobs: blobs.len(), is_behind })
        };
        delete().map_err(|error| Error::Unfinished(Box::new(error)))
    }
}

/// Whether a file is from before the erasure. The record is the tombstone, or is from after it.
fn is_erased(record: &Record, generation: Generation, file: &File) -> bool {
    // Until the store is upgraded, an account is reopened within its generation.
    let is_within = generation == record.now.generation
        && file.blob.is_some_and(|it| Some(it.stamp()) <= record.erased);
    is_within
        || (generation < record.now.generation && (record.is_erased() || record.mark.is_none()))
}

/// Erases the account at the authority alone, and returns its record afterwards.
pub fn tombstone(remote: &Remote, account: &Account) -> Result<Record, Error> {
    check_app(remote, &account.app)?;
    let first = remote.record(account)?;
    let mut seen = first;
    loop {
        seen = match remote.change(account, seen.as_ref(), Change::Erase)? {
            // Perhaps by an earlier copy of this request, and reopened since.
            (_, Some(record)) if record.erased > first.and_then(|first| first.erased) => {
                return Ok(record);
            }
            (_, latest) if latest == seen => return Err(Error::Overtaken(account.clone())),
            (_, latest) => latest,
        };
    }
}

/// Lets the next login of an erased account create an empty database, in a new generation.
pub fn reopen(remote: &Remote, account: &Account) -> Result<(), Error> {
    check_app(remote, &account.app)?;
    let seen = remote.record(account)?;
    if seen.is_some_and(|seen| seen.is_erased()) && !remote.standing()?.is_upgraded {
        // While older wrappers run, it is reopened as their release would.
        _ = remote.own(OwnerCommand::Upgrade { force: false });
    }
    match remote.change(account, seen.as_ref(), Change::Reopen)? {
        (false, Some(record)) if record.is_erased() => Err(Error::Overtaken(account.clone())),
        _ => Ok(()),
    }
}
