//! Transactions: SQLite fills a draft, the draft becomes blobs, and the swap commits them.

use std::{
    collections::BTreeSet,
    panic::{self, AssertUnwindSafe},
    sync::{Arc, Weak},
};

use rusqlite::Connection;
use standby_proto::{
    authority::Terms,
    random_bytes,
    storage::{BlobId, Contents, Receipt, RootRef},
};

use crate::{
    Unavailable,
    blob::{PAGE, Page},
    compaction,
    download::Snapshot,
    draft::Draft,
    error::Error,
    history::{self, Lineage, Run},
    ledger::Ledger,
    pages::{Pages, SharedPages},
    quota::{self, Quota},
    root::Preface,
    sql::Sql,
    transaction::Open,
    tree::Tree,
    upload,
};

/// Strays are swept at versions that this divides, in case no opening lives to close.
const SWEEP_EVERY: u64 = 64;

pub(crate) struct Database {
    /// Opened on first use, and discarded after a failure: that is cheaper and surer than undoing.
    sql: Option<Sql>,
    pub(crate) open: Option<Open>,
    pub(crate) pages: SharedPages,
    pub(crate) ledger: Ledger,
    pub(crate) preface: Preface,
    pub(crate) terms: Terms,
    /// The run that this opening's commits belong to.
    pub(crate) run: Run,
    /// The trees of snapshots. What only they kept is left to the next sweep.
    snapshots: Vec<Weak<Tree>>,
}

/// A commit that lacks only its swap.
pub(crate) struct Stored {
    root: RootRef,
    bytes: u64,
}

/// Keeps the application's errors apart from the vault's, which take precedence.
type Outcome<T, E> = Result<Result<T, E>, Error>;

impl Database {
    pub(crate) fn new(pages: SharedPages, ledger: Ledger, preface: Preface, terms: Terms) -> Self {
        let run = next_run(&ledger);
        Self { sql: None, open: None, pages, ledger, preface, terms, run, snapshots: Vec::new() }
    }

    pub(crate) fn quota(&self) -> Quota {
        Quota::new(self.terms.quota)
    }

    /// Names the latest commit. After a restore, the head's own version can be higher.
    pub(crate) fn receipt(&self) -> Receipt {
        let head = self.ledger.head();
        let version = self.ledger.root().map_or(head.version, |root| root.blob.version);
        Receipt { epoch: head.epoch, version, run: self.preface.run.id }
    }

    pub(crate) fn lineage(&mut self, receipt: Receipt) -> Result<Lineage, Error> {
        let latest = self.receipt();
        if receipt.version < self.preface.run.first_version {
            self.read(|sql| Ok(history::look_up(sql.unconfined(), receipt)?))
        } else if receipt.version <= latest.version && receipt.run == latest.run {
            Ok(Lineage::Ancestor)
        } else {
            Ok(Lineage::Unknown)
        }
    }

    /// Runs `f` on a connection that cannot write. The caller confirms the head.
    pub(crate) fn read<T, E: From<Error>>(
        &mut self,
        f: impl FnOnce(&Sql) -> Result<T, E>,
    ) -> Result<T, E> {
        if self.is_busy() {
            return self.read_aside(f);
        }
        let result = self.guarded(|this| {
            let sql = this.sql()?;
            sql.set_read_only(true)?;
            Ok(f(sql))
        })?;
        // A savepoint that was left open would swallow the next transaction.
        if self.sql.as_ref().is_some_and(|sql| !sql.unconfined().is_autocommit()) {
            self.discard();
        }
        result
    }

    /// Commits what `f` does, with `preface` in place of the present one.
    pub(crate) fn write<T, E: From<Error>>(
        &mut self,
        mut preface: Preface,
        f: impl FnOnce(&Sql) -> Result<T, E>,
    ) -> Result<(T, Receipt), E> {
        self.roll_back();
        self.ledger.check_writable()?;
        preface.run = self.run;
        let outcome = self.guarded(|this| this.prepare(&preface, f))?;
        self.conclude(outcome, preface)
    }

    /// Commits the same data in as few pages as it needs.
    pub(crate) fn vacuum<E: From<Error>>(
        &mut self,
        around: impl FnOnce(&Connection, &dyn Fn() -> rusqlite::Result<()>) -> Result<(), E>,
    ) -> Result<Receipt, E> {
        self.roll_back();
        self.ledger.check_writable()?;
        let preface = Preface { run: self.run, ..self.preface.clone() };
        let outcome = self.guarded(|this| {
            let sql = this.begin_sql()?;
            sql.commit()?;
            match around(sql.unconfined(), &|| sql.vacuum()) {
                Ok(()) => Ok(Ok(((), this.store(&preface)?))),
                Err(error) => Ok(Err(error)),
            }
        })?;
        Ok(self.conclude(outcome, preface)?.1)
    }

    /// Commits another database in place of this one, with the same keys and a history of its own.
    /// `next` fills a page, or says that the file has ended.
    pub(crate) fn replace<E: From<Error>>(
        &mut self,
        migrations: &[&str],
        next: impl FnMut(&mut Page) -> Result<bool, E>,
    ) -> Result<Receipt, E> {
        self.ledger.check_writable()?;
        let before = self.read(|sql| quota::used(sql.unconfined()))?;
        self.discard();
        let run = next_run(&self.ledger);
        let preface = Preface { run, migrations: migrations.len() as u32, ..self.preface.clone() };
        let outcome = self.guarded(|this| {
            if let Err(error) = this.receive(next)? {
                return Ok(Err(error));
            }
            let quota = this.quota();
            let mut adopt = || {
                let sql = this.sql()?;
                sql.begin()?;
                upload::adopt(sql, migrations)?;
                quota.check(sql.unconfined(), before)?;
                Ok(history::record(sql.unconfined(), run, None)?)
            };
            adopt().map_err(|error| match error {
                Error::Sql(cause) => upload::refuse(&format!("cannot be used: {cause}")),
                other => other,
            })?;
            this.sql()?.commit()?;
            Ok(Ok(((), this.store(&preface)?)))
        })?;
        let ((), receipt) = self.conclude(outcome, preface)?;
        self.run = run;
        Ok(receipt)
    }

    fn conclude<T, E: From<Error>>(
        &mut self,
        outcome: Result<(T, Stored), E>,
        preface: Preface,
    ) -> Result<(T, Receipt), E> {
        match outcome {
            Ok((value, stored)) => {
                self.commit(stored, preface)?;
                Ok((value, self.receipt()))
            }
            Err(error) => {
                self.discard();
                // The error may tell of data that is no longer the latest.
                self.ledger.confirm()?;
                Err(error)
            }
        }
    }

    pub(crate) fn snapshot(&mut self) -> Result<Snapshot, Error> {
        self.ledger.confirm()?;
        let snapshot = self.guarded(|this| Snapshot::of_latest(&mut this.pages.lock()))?;
        self.snapshots.retain(|tree| tree.strong_count() > 0);
        self.snapshots.push(Arc::downgrade(&snapshot.tree));
        Ok(snapshot)
    }

    /// Deletes what crashed, lost and paused commits have left behind.
    pub(crate) fn sweep(&mut self) {
        if !self.ledger.may_delete() {
            return;
        }
        let (head, mut pages) = (self.ledger.head(), self.pages.lock());
        let kept = self.needed(&pages.committed, self.ledger.root());
        let is_stray = |blob: &BlobId| {
            // The first release's restore puts blobs of earlier epochs back in place.
            let is_ours = self.terms.is_upgraded || blob.epoch == head.epoch;
            is_ours && blob.stamp() <= head.stamp() && !kept.contains(blob)
        };
        let stored = pages.reader.blobs.list().unwrap_or_default();
        // After the listing: such a restore brings back blobs that this head does not reach.
        if stored.iter().any(is_stray) && self.ledger.confirm().is_ok() {
            delete(&mut pages, stored.into_iter().filter(is_stray));
        }
    }

    /// Commits a tombstone, then deletes the blobs. Calling it again repeats only the deletion.
    pub(crate) fn erase(&mut self) -> Result<(), Error> {
        self.discard();
        if self.ledger.head().contents != Contents::Erased {
            self.ledger.advance(Contents::Erased, 0)?;
        }
        if self.ledger.may_delete() {
            let (head, blobs) = (self.ledger.head(), &mut self.pages.lock().reader.blobs);
            let unfinished = |cause| {
                Unavailable(format!(
                    "the account is erased, but its blobs are not deleted: {cause}"
                ))
            };
            let mut stored = blobs.list().map_err(unfinished)?;
            // Anything later belongs to an account that the owner has reopened or restored.
            stored.retain(|blob| blob.stamp() <= head.stamp());
            blobs.erase(stored).map_err(unfinished)?;
        }
        Ok(())
    }

    /// Runs `work`. If it fails, panics or meets a fault of storage, all that it did is discarded.
    pub(crate) fn guarded<T>(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let result = panic::catch_unwind(AssertUnwindSafe(|| work(self))).unwrap_or_else(|cause| {
            self.discard();
            panic::resume_unwind(cause)
        });
        let fault = self.pages.lock().fault.take();
        fault.map_or(result, Err).map_err(|error| {
            self.discard();
            self.ledger.diagnose(&mut *self.pages.lock().reader.blobs, error)
        })
    }

    /// Does all of a commit but the swap.
    fn prepare<T, E>(
        &mut self,
        preface: &Preface,
        f: impl FnOnce(&Sql) -> Result<T, E>,
    ) -> Outcome<(T, Stored), E> {
        let value = match f(self.begin_sql()?) {
            Ok(value) => value,
            Err(error) => return Ok(Err(error)),
        };
        self.sql()?.commit()?;
        Ok(Ok((value, self.store(preface)?)))
    }

    pub(crate) fn begin_sql(&mut self) -> Result<&Sql, Error> {
        let tree = self.pages.lock().committed.clone();
        self.begin_draft(tree);
        let new_run = Some(self.run).filter(|run| *run != self.preface.run);
        let parent = self.ledger.root().map(|root| root.blob.version);
        let sql = self.sql()?;
        sql.begin()?;
        if let Some(run) = new_run {
            history::record(sql.unconfined(), run, parent)?;
        }
        Ok(sql)
    }

    fn begin_draft(&mut self, mut tree: Tree) {
        let mut pages = self.pages.lock();
        tree.is_upgraded = self.terms.is_upgraded || pages.committed.is_upgraded;
        pages.draft = Some(Draft::new(tree, self.ledger.head(), self.quota()));
    }

    /// Fills a new draft with a file's pages.
    fn receive<E>(&mut self, mut next: impl FnMut(&mut Page) -> Result<bool, E>) -> Outcome<(), E> {
        self.begin_draft(Tree::default());
        let Pages { reader, draft, uploaded, .. } = &mut *self.pages.lock();
        let (draft, mut data, mut declared) =
            (draft.as_mut().expect("just begun"), [0; PAGE], None);
        for page in 0.. {
            match next(&mut data) {
                Ok(true) if page == 0 => declared = upload::accept_header(&mut data)?,
                Ok(true) => {}
                Ok(false) if page > 0 && declared.is_none_or(|pages| pages == page) => break,
                Ok(false) => {
                    return Err(upload::refuse("is empty, or not as long as its header says"));
                }
                Err(error) => return Ok(Err(error)),
            }
            draft.write(reader, page, &data)?;
        }
        draft.flush(reader)?;
        *uploaded = Some(draft.tree.clone());
        Ok(Ok(()))
    }

    /// Stores the draft, once SQLite has committed to it.
    pub(crate) fn store(&mut self, preface: &Preface) -> Result<Stored, Error> {
        let bytes = quota::used(self.sql()?.unconfined())?;
        let Pages { reader, draft, recent, fault, scratch, rework, .. } = &mut *self.pages.lock();
        if let Some(fault) = fault.take() {
            return Err(fault);
        }
        let draft = draft.as_mut().expect("begun with the transaction");
        rework.settle(scratch, (draft, reader))?;
        compaction::compact(draft, reader)?;
        compaction::vouch_for_one(draft, reader)?;
        reader.waits = 0;
        Ok(Stored { root: draft.finish(reader, preface, recent)?, bytes })
    }

    pub(crate) fn commit(
        &mut self,
        Stored { root, bytes }: Stored,
        preface: Preface,
    ) -> Result<(), Error> {
        // From here the draft's blobs must survive any failure: even a swap that is reported lost
        // may have landed on an earlier sending, and been built upon. And a recovery may take the
        // root of one that it has had declined.
        let draft = self.pages.lock().draft.take().expect("prepared");
        let old_root = self.ledger.root();
        if let Err(error) = self.ledger.advance(Contents::Database(root), bytes) {
            if matches!(error, Error::Unavailable(_)) {
                self.discard();
            }
            return Err(error);
        }
        self.preface = preface;
        let mut pages = self.pages.lock();
        let kept = self.needed(&draft.tree, Some(root));
        let candidates = reached(&pages.committed, old_root).into_iter().chain(draft.blobs_sent());
        (pages.committed, pages.uploaded) = (draft.tree, None);
        if self.ledger.may_delete() {
            delete(&mut pages, candidates.filter(|blob| !kept.contains(blob)));
        }
        drop(pages);
        if root.blob.version.is_multiple_of(SWEEP_EVERY) {
            self.sweep();
        }
        Ok(())
    }

    /// The blobs of the latest commit, and of every snapshot.
    fn needed(&self, latest: &Tree, root: Option<RootRef>) -> BTreeSet<BlobId> {
        let mut blobs = reached(latest, root);
        let snapshots = self.snapshots.iter().filter_map(Weak::upgrade);
        blobs.extend(snapshots.flat_map(|tree| reached(&tree, None)));
        blobs
    }

    pub(crate) fn sql(&mut self) -> rusqlite::Result<&mut Sql> {
        let sql = match self.sql.take() {
            Some(sql) => sql,
            None => Sql::connect(&self.pages)?,
        };
        sql.lend_version(self.preface.migrations == 0);
        Ok(self.sql.insert(sql))
    }

    pub(crate) fn discard(&mut self) {
        // With its I/O failing, SQLite gives up at once on a rollback that nobody would read.
        self.pages.lock().fault = Some(Error::Refused("the transaction was abandoned".into()));
        (self.sql, self.open) = (None, None);
        let mut pages = self.pages.lock();
        // With no root, no head, backup or recovery can ever reach these.
        if let Some(draft) = pages.reset().filter(|draft| !draft.has_sent_root()) {
            delete(&mut pages, draft.blobs_sent());
        }
    }
}

fn next_run(ledger: &Ledger) -> Run {
    Run { id: u64::from_be_bytes(random_bytes()), first_version: ledger.head().version + 1 }
}

fn reached(tree: &Tree, root: Option<RootRef>) -> BTreeSet<BlobId> {
    tree.blobs.values().map(|listed| listed.id).chain(root.map(|root| root.blob)).collect()
}

fn delete(pages: &mut Pages, blobs: impl Iterator<Item = BlobId>) {
    let blobs: Vec<_> = blobs.collect();
    if !blobs.is_empty() {
        // What a failure leaves behind costs only space, until the next sweep.
        _ = pages.reader.blobs.delete(blobs);
    }
}
