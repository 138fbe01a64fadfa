//! Deleting what no head can name again. It is the only order that deletes anything but an erased
//! account, and the grace is for the owner's second thoughts: nothing is safe only because it is old.

use std::time::Duration;

use standby_proto::{
    operator::Account,
    orders::{Change, Placed, Record},
    storage::{BlobId, Generation},
};

use crate::{
    Doubt, Error, Site,
    shelf::{self, File, Shelf},
    site::is_whole,
};

#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Collected {
    pub files: usize,
    pub bytes: u64,
    /// Copies of heads that the first release's restores left at the authority.
    pub old_heads: u64,
    /// Accounts whose earlier generations are still within their grace.
    pub waiting: usize,
    pub doubts: Vec<Doubt>,
}

impl Site<'_> {
    /// With `is_trial` it only counts.
    pub fn collect(self, grace: Duration, is_trial: bool) -> Result<Collected, Error> {
        self.confirm()?;
        // In this order, so that every file that is judged is older than the head that judges it.
        let (shelves, records) = (shelf::list(self.store, None)?, self.settled_records()?);
        let mut all = Collected::default();
        if !is_trial {
            self.upgrade()?;
            self.remote.note("store collect", format!("--grace {}s", grace.as_secs()))?;
            all.old_heads = self.remote.drop_old_heads()?;
        }
        let accounts =
            self.runner.each(&shelves, |&(account, shelf)| match records.get(account) {
                Some(record) => {
                    Collector { site: self, account, shelf, grace, is_trial }.run(*record)
                }
                None => Ok(Collected {
                    doubts: vec![Doubt::Headless(account.clone())],
                    ..Collected::default()
                }),
            })?;
        for one in accounts {
            (all.files, all.bytes, all.waiting) =
                (all.files + one.files, all.bytes + one.bytes, all.waiting + one.waiting);
            all.doubts.extend(one.doubts);
        }
        Ok(all)
    }
}

struct Collector<'a> {
    site: Site<'a>,
    account: &'a Account,
    shelf: &'a Shelf,
    grace: Duration,
    is_trial: bool,
}

type Garbage<'a> = Vec<(Generation, &'a File)>;

impl<'a> Collector<'a> {
    fn run(&self, mut record: Record) -> Result<Collected, Error> {
        let Self { site, account, shelf, .. } = *self;
        let mut needed = Default::default();
        let present = site.follow(account, record, |latest| {
            record = *latest;
            let (home, folder) =
                (site.home(account, record.now.generation), shelf.folder(record.now.generation));
            needed = record
                .now
                .head
                .root()
                .map(|root| home.present(root, folder))
                .transpose()?
                .unwrap_or_default();
            Ok(())
        });
        // What looks like garbage may be all that is left of it.
        if !is_whole(present)? {
            return Ok(Collected {
                doubts: Vec::from_iter(site.disagreement(account, record, shelf)?),
                ..Collected::default()
            });
        }
        let mut found = Collected::default();
        let mut garbage = self.in_own_generation(&record, |blob| needed.contains_key(blob))?;
        garbage.extend(self.never_installed(record.now, &mut found.doubts));
        let earlier = Vec::from_iter(
            shelf.files().filter(|(generation, _)| *generation < record.now.generation),
        );
        if self.drop_mark(&record)? {
            garbage.extend(earlier)
        } else {
            found.waiting = usize::from(!earlier.is_empty())
        }

        let is_erased =
            |(_, file): &(_, &File)| file.blob.is_some_and(|it| Some(it.stamp()) <= record.erased);
        if !self.is_trial && garbage.iter().any(is_erased) && !site.bury(account, &record)? {
            garbage.clear();
        }
        (found.files, found.bytes) =
            (garbage.len(), garbage.iter().map(|(_, file)| file.size).sum());
        if !self.is_trial && !garbage.is_empty() {
            site.store.delete(
                garbage
                    .into_iter()
                    .map(|(generation, file)| file.path(account, generation))
                    .collect(),
            )?;
        }
        Ok(found)
    }

    /// Returns whether the earlier generations may go.
    fn drop_mark(&self, record: &Record) -> Result<bool, Error> {
        let Some(mark) = record.mark else { return Ok(true) };
        if self.is_trial {
            return Ok(self.is_old(Duration::from_secs(mark.at)));
        }
        // The order may have been killed before it did this, and lost heads will need it.
        if !self.shelf.folder(record.now.generation).is_marked {
            self.site.home(self.account, record.now.generation).mark_live()?;
        }
        Ok(self
            .site
            .remote
            .change(self.account, Some(record), Change::Forget { grace: self.grace.as_secs() })?
            .0)
    }

    fn in_own_generation(
        &self,
        record: &Record,
        is_needed: impl Fn(&BlobId) -> bool,
    ) -> Result<Garbage<'a>, Error> {
        let Placed { head, generation, .. } = record.now;
        let (home, folder) =
            (self.site.home(self.account, generation), self.shelf.folder(generation));
        let known = head.root().map(|root| root.blob.stamp()).max(record.erased);
        let is_stray = |file: &&File| {
            file.blob.is_some_and(|blob| {
                !is_needed(&blob)
                    && (self.is_old(file.written) || Some(blob.stamp()) <= record.erased)
            })
        };
        let stamp = |file: &File| file.blob.map(BlobId::stamp);
        let (mut garbage, mut later): (Vec<_>, Vec<_>) =
            folder.files.iter().filter(is_stray).partition(|it| stamp(it) <= known);

        // A later root may be a commit that the authority has forgotten. Without one, these are the
        // parts of transactions that were killed, or are still running.
        if !later.is_empty() && home.top(folder)?.iter().all(|top| Some(top.blob.stamp()) <= known)
        {
            let mut closed = head.stamp();
            let fence = Change::Fence { version: head.version };
            if later.iter().any(|file| stamp(file) > Some(closed))
                && (self.is_trial || self.site.remote.change(self.account, Some(record), fence)?.0)
            {
                closed.version += 1;
            }
            later.retain(|file| stamp(file) <= Some(closed));
            garbage.extend(later);
        }
        Ok(garbage.into_iter().map(|file| (generation, file)).collect())
    }

    /// The copies of orders that were overtaken. The head's epoch has passed theirs, so none can be installed.
    fn never_installed(&self, now: Placed, doubts: &mut Vec<Doubt>) -> Garbage<'a> {
        let mut garbage = Vec::new();
        for (&generation, folder) in
            self.shelf.0.iter().filter(|(generation, _)| **generation > now.generation)
        {
            let is_live = folder.is_marked
                || folder.blobs.last().is_some_and(|blob| blob.epoch >= generation.0);
            if is_live || generation.0 > now.head.epoch {
                doubts.push(Doubt::LaterGeneration { account: self.account.clone(), is_live });
            } else {
                garbage.extend(
                    folder
                        .files
                        .iter()
                        .filter(|file| self.is_old(file.written))
                        .map(|file| (generation, file)),
                );
            }
        }
        garbage
    }

    fn is_old(&self, time: Duration) -> bool {
        self.site.runner.now().saturating_sub(time) >= self.grace
    }
}
