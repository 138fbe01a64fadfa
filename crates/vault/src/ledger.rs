//! The head that a vault stands on: confirming it, moving it, and what it says about the store.

use standby_proto::storage::{BlobId, Contents, Head, RootRef};

use crate::{
    backend::{Blobs, Heads, Swap},
    error::Error,
};

pub(crate) struct Ledger {
    heads: Box<dyn Heads>,
    head: Head,
    ended: Option<Ended>,
    /// This opening made `head`, and no backup was running then. A backup that starts later copies
    /// this head or a newer one, so what this head does not reach stays safe to delete.
    may_delete: bool,
    was_declined: bool,
}

#[derive(Clone, Copy)]
enum Ended {
    Superseded,
    InDoubt,
}

impl Ledger {
    pub(crate) fn new(heads: Box<dyn Heads>, head: Head) -> Self {
        Self { heads, head, ended: None, may_delete: false, was_declined: false }
    }

    pub(crate) fn head(&self) -> Head {
        self.head
    }

    pub(crate) fn root(&self) -> Option<RootRef> {
        self.head.root()
    }

    pub(crate) fn may_delete(&self) -> bool {
        self.may_delete && self.ended.is_none()
    }

    /// Fails if the vault is already known to have ended.
    pub(crate) fn check(&self) -> Result<(), Error> {
        match (self.ended, self.head.contents) {
            (Some(Ended::Superseded), _) => Err(Error::Superseded),
            (Some(Ended::InDoubt), _) => Err(Error::InDoubt),
            (None, Contents::Erased) => Err(Error::Erased),
            (None, _) => Ok(()),
        }
    }

    /// Asks the authority whether this is still the latest commit.
    pub(crate) fn confirm(&mut self) -> Result<(), Error> {
        self.check()?;
        let latest = self.heads.read()?;
        self.compare(latest)
    }

    /// Before a commit stores anything. A declined one leaves its blobs, so the next asks first.
    pub(crate) fn check_writable(&mut self) -> Result<(), Error> {
        if self.was_declined {
            self.confirm()?;
            self.was_declined = false;
        }
        self.check()
    }

    /// Like [`confirm`](Self::confirm), where the authority has been asked already.
    pub(crate) fn compare(&mut self, latest: Head) -> Result<(), Error> {
        self.check()?;
        if latest != self.head {
            self.ended = Some(Ended::Superseded);
        }
        self.check()
    }

    /// The commit point. [`Error::Unavailable`] means that the head has certainly not moved.
    pub(crate) fn advance(&mut self, contents: Contents, bytes: u64) -> Result<(), Error> {
        self.check()?;
        let new = Head { version: self.head.version + 1, contents, ..self.head };
        // Set first, so that it also holds if the swap panics.
        self.ended = Some(Ended::InDoubt);
        match self.heads.swap(self.head, new, bytes) {
            Ok(Swap::Done { may_delete }) => {
                (self.head, self.ended, self.may_delete) = (new, None, may_delete);
                return Ok(());
            }
            Ok(Swap::Lost) => self.ended = Some(Ended::Superseded),
            Ok(Swap::Declined) => {
                (self.ended, self.was_declined) = (None, true);
                return Err(Error::Unavailable("the authority takes no commit just now".into()));
            }
            Err(_) => {}
        }
        self.check()
    }

    /// Finds out what a missing or altered blob means. Other errors pass through.
    pub(crate) fn diagnose(&mut self, blobs: &mut dyn Blobs, error: Error) -> Error {
        let Error::Corrupt(fault) = error else { return error };
        let stored = blobs.list();
        // After the listing: a newer commit may have deleted blobs at any time until then.
        if let Err(moved) = self.confirm() {
            return moved;
        }
        match (stored, self.root()) {
            (Ok(stored), Some(root))
                if stored.iter().all(|blob| blob.stamp() < root.blob.stamp()) =>
            {
                let version = root.blob.version;
                Error::Rollback(format!("{fault}, and the store has nothing of version {version}"))
            }
            // A bucket or a volume that has gone says "missing" of every blob.
            (Err(unavailable), _) => unavailable.into(),
            _ => Error::Corrupt(fault),
        }
    }

    /// Refuses to start a new database beside one that the authority has forgotten.
    ///
    /// Blobs up to the head's version are left from an erased account, and those of the next from
    /// a creation that crashed. Neither holds data that anyone is owed.
    pub(crate) fn check_unused(&mut self, blobs: &mut dyn Blobs) -> Result<(), Error> {
        let Head { epoch, version, .. } = self.head;
        let is_later = |blob: &BlobId| blob.epoch > epoch || blob.version > version + 1;
        let Some(blob) = blobs.list()?.into_iter().find(is_later) else { return Ok(()) };
        self.confirm()?;
        let found = match blob.version {
            u64::MAX => format!("the later generation {}", blob.epoch),
            _ => format!("blob {blob}"),
        };
        Err(Error::Rollback(format!("the authority knows no database, but the store has {found}")))
    }
}
