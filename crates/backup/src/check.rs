//! Verifying the live store against the heads, with no user's key.

use std::collections::BTreeSet;

use standby_proto::{
    operator::Account,
    orders::Record,
    storage::{BlobId, Generation},
};

use crate::{
    Doubt, Error, Site,
    pause::{DEFAULT_TERM, Pause},
    shelf::{self, Shelf},
    site::is_whole,
};

#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Checked {
    pub databases: usize,
    pub blobs: usize,
    /// Those of them that format 1 left without a fingerprint. They are only known to be there.
    pub unverified: usize,
    /// Each is missing or altered.
    pub damaged: Vec<(Account, Generation, BlobId)>,
    pub doubts: Vec<Doubt>,
}

impl Site<'_> {
    /// Reads every blob that a head reaches.
    pub fn check(self) -> Result<Checked, Error> {
        self.confirm()?;
        let pause = Pause::start(self, DEFAULT_TERM)?;
        let (shelves, records, none) =
            (shelf::list(self.store, None)?, self.settled_records()?, Shelf::default());
        let accounts = self.runner.each(&records, |&(account, record)| {
            let mut found = self.check_one(account, *record, &pause)?;
            if found.damaged.is_empty() {
                found.doubts.extend(self.disagreement(
                    account,
                    *record,
                    shelves.get(account).unwrap_or(&none),
                )?);
            }
            Ok(found)
        })?;
        let headless = shelves.keys().filter(|account| !records.contains_key(account));
        let all = Checked {
            doubts: headless.cloned().map(Doubt::Headless).collect(),
            ..Checked::default()
        };
        Ok(accounts.into_iter().fold(all, |mut all, one| {
            (all.databases, all.blobs) = (all.databases + one.databases, all.blobs + one.blobs);
            all.unverified += one.unverified;
            all.damaged.extend(one.damaged);
            all.doubts.extend(one.doubts);
            all
        }))
    }

    fn check_one(self, account: &Account, record: Record, pause: &Pause) -> Result<Checked, Error> {
        let (mut found, mut verified) = (Checked::default(), BTreeSet::new());
        let mut generation = record.now.generation;
        let outcome = self.follow(account, record, |record| {
            (found, generation) = (Checked::default(), record.now.generation);
            let Some(root) = record.now.head.root() else { return Ok(()) };
            found.databases = 1;
            let home = self.home(account, generation);
            let needs = home.needs(root)?;
            (found.blobs, found.unverified) =
                (needs.len(), needs.values().filter(|it| it.is_none()).count());
            let unread = needs
                .into_iter()
                .rev()
                .filter(|(blob, _)| !verified.contains(&(home.generation, *blob)));
            let read = self.runner.each(unread, |&(blob, fingerprint)| {
                pause.keep();
                Ok((blob, is_whole(home.get(blob, fingerprint))?))
            })?;
            for (blob, is_whole) in read {
                if is_whole {
                    verified.insert((home.generation, blob));
                } else {
                    found.damaged.push((account.clone(), generation, blob))
                }
            }
            found.damaged.first().map_or(Ok(()), |(.., blob)| Err(home.damaged(*blob)))
        });
        match outcome {
            Err(Error::Damaged { account, blob, .. }) if found.damaged.is_empty() => {
                found.damaged.push((account, generation, blob))
            }
            other => _ = is_whole(other)?,
        }
        Ok(found)
    }
}
