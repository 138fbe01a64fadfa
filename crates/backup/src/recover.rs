//! Rebuilding lost heads from the store alone.

use std::collections::{BTreeMap, BTreeSet};

use standby_proto::{
    operator::Account,
    orders::{Change, Order, Record},
    storage::{BlobId, Generation, RootRef},
};

use crate::{
    Doubt, Error, Site, origin,
    pause::{DEFAULT_TERM, Pause},
    shelf::{self, Shelf, Shelves},
    site::Records,
};

/// The owner's word on which commit is the latest, for some accounts.
#[derive(Debug, Clone, Copy, Default)]
pub struct Choices<'a> {
    pub blobs: &'a [BlobId],
    /// Whether one may take the place of what its user has written since.
    pub discard_later: bool,
}

#[derive(Debug)]
#[non_exhaustive]
pub struct Recovered {
    pub epoch: u64,
    pub databases: usize,
    pub doubts: Vec<Doubt>,
}

type Commit = (Generation, RootRef);

impl Site<'_> {
    /// Makes each account's head the latest commit in the store, or the chosen one, in a new epoch.
    pub fn recover(self, choices: Choices) -> Result<Recovered, Error> {
        self.identify()?;
        let (secrets, pause) = (self.secret_ids()?, Pause::start(self, DEFAULT_TERM)?);
        let (shelves, records) = (shelf::list(self.store, None)?, self.remote.records()?);
        if shelves.values().flat_map(|shelf| shelf.0.values()).all(|folder| folder.blobs.is_empty())
        {
            return Err(Error::NoCommit(self.store.to_string()));
        }
        let mut strangers = self.strangers(
            &shelves,
            &secrets,
            records.iter().map(|(it, record)| (it, record.now.head)),
        )?;
        let chosen = self.find_chosen(choices, &shelves, &records)?;
        strangers.retain(|account, _| !chosen.contains_key(account));

        let subject = Vec::from_iter(choices.blobs.iter().map(|blob| format!("--choose {blob}")));
        let order = self.begin(("store recover", subject.join(" ")), None, (&shelves, 0))?;
        self.mark()?;
        // Again, since the heads may have been lost meanwhile, and no account must be passed over.
        let (shelves, records) = (shelf::list(self.store, None)?, self.remote.records()?);
        let accounts = BTreeSet::from_iter(
            records.keys().chain(shelves.keys()).filter(|it| !strangers.contains_key(it)),
        );
        let none = Shelf::default();
        let found = self.runner.each(accounts, |&account| {
            pause.keep();
            let (record, shelf) = (records.get(account), shelves.get(account).unwrap_or(&none));
            let mut doubts = Vec::new();
            match chosen.get(account) {
                Some(&commit) => self.take_chosen(order, (account, record), commit, choices)?,
                None => self.recover_one(order, (account, record), shelf, &mut doubts)?,
            }
            let now = self.remote.record(account)?;
            doubts.extend(
                now.map(|now| self.disagreement(account, now, shelf)).transpose()?.flatten(),
            );
            Ok((now.is_some_and(|it| it.now.head.root().is_some()), doubts))
        })?;
        self.finish(order, true)?;
        let databases = found.iter().filter(|(has_database, _)| *has_database).count();
        let doubts = origin::doubts(&strangers)
            .into_iter()
            .chain(found.into_iter().flat_map(|(_, doubts)| doubts));
        Ok(Recovered { epoch: order.epoch, databases, doubts: doubts.collect() })
    }

    fn recover_one(
        self,
        order: Order,
        (account, record): (&Account, Option<&Record>),
        shelf: &Shelf,
        doubts: &mut Vec<Doubt>,
    ) -> Result<(), Error> {
        let Some(record) = record else {
            return self.adopt(order, account, None, doubts).map(drop);
        };
        if self.catch_up(order, (account, record), shelf, doubts)? {
            return Ok(());
        }
        // A head in a new epoch makes no receipt of a forgotten one seem to be from the future.
        let mut change = Change::Renew { epoch: order.epoch };
        if self.gravestone(account)? > Some(record.now.head.stamp()) {
            change = Change::Erase;
        }
        Ok(self.remote.change(account, Some(record), change).map(drop)?)
    }

    fn take_chosen(
        self,
        order: Order,
        (account, record): (&Account, Option<&Record>),
        commit: Commit,
        choices: Choices,
    ) -> Result<(), Error> {
        let is_taken = record.is_some_and(|it| {
            (Some(commit.1), commit.0) == (it.now.head.root(), it.now.generation)
        });
        if is_taken || self.take(order, (account, record), commit, !choices.discard_later)? {
            return Ok(());
        }
        Err(Error::Overtaken(account.clone()))
    }

    /// A warning gives that advice, and it may be followed long after, when the user has written again.
    fn find_chosen(
        self,
        choices: Choices,
        shelves: &Shelves,
        records: &Records,
    ) -> Result<BTreeMap<Account, Commit>, Error> {
        let (store, mut chosen) = (self.store.to_string(), BTreeMap::new());
        for &blob in choices.blobs {
            let holder = shelves
                .iter()
                .find(|(_, shelf)| shelf.0.values().any(|it| it.blobs.contains(&blob)));
            let no_root = || Error::NoSuchRoot { store: store.clone(), blob };
            let (account, shelf) =
                holder.filter(|(account, _)| !chosen.contains_key(*account)).ok_or_else(no_root)?;
            let (record, mut found) = (records.get(account), Err(no_root()));
            for (&generation, folder) in
                shelf.0.iter().filter(|(_, folder)| folder.blobs.contains(&blob))
            {
                let home = self.home(account, generation);
                match home.root_in(blob)? {
                    Some(root) if home.is_complete(root, folder)? => found = Ok((generation, root)),
                    Some(_) if found.is_err() => {
                        found = Err(Error::IncompleteChoice {
                            store: store.clone(),
                            account: account.clone(),
                            blob,
                        });
                    }
                    _ => {}
                }
            }
            chosen.insert(account.clone(), found?);
            if record.is_some_and(|record| Some(blob.stamp()) <= record.erased) {
                return Err(Error::ErasedSince(account.clone()));
            }
            if !choices.discard_later && self.has_written_since(account, blob, record, shelf)? {
                return Err(Error::WrittenSince { account: account.clone(), blob });
            }
        }
        Ok(chosen)
    }

    /// A damaged commit of an earlier epoch does not count: giving it up is what the warning offered.
    fn has_written_since(
        self,
        account: &Account,
        blob: BlobId,
        record: Option<&Record>,
        shelf: &Shelf,
    ) -> Result<bool, Error> {
        let is_later = |root: &RootRef| root.blob.stamp() > blob.stamp();
        if let Some(Record { now, .. }) = record
            && let Some(root) = now.head.root().filter(is_later)
            && (root.blob.epoch == now.head.epoch
                || self
                    .home(account, now.generation)
                    .is_complete(root, shelf.folder(now.generation))?)
        {
            return Ok(true);
        }
        // The authority may have lost its heads, or been rolled back.
        let Some(latest) = self.latest(account, shelf)? else { return Ok(false) };
        let stored = self
            .home(account, latest.generation)
            .last_complete(shelf.folder(latest.generation), None)?;
        Ok(stored
            .filter(is_later)
            .is_some_and(|root| record.is_none_or(|it| root.blob.stamp() > it.now.head.stamp())))
    }
}
