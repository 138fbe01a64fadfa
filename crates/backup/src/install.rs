//! The one way in which an order replaces a head: fill a new generation, swap, and mark it live.

use standby_proto::{
    operator::Account,
    orders::{Change, Install, Order, Placed, Record},
    storage::{BlobId, Contents, Generation, Head, RootRef},
};

use crate::{Error, Site, home::Home};

/// What became of one account.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Fate {
    Installed,
    /// An earlier run of the same order did it.
    DoneBefore,
    Erased,
    /// A later order has changed it.
    Overtaken,
}

/// `head` as it is to be in the order's own generation.
pub(crate) fn moved(order: Order, is_recovery: bool, head: Head, bytes: Option<u64>) -> Install {
    let new = Placed {
        head: Head { epoch: order.epoch, ..head },
        generation: Generation(order.epoch),
        bytes,
    };
    Install { order: order.id, is_recovery, new, only_at: None, found: None, erased: None }
}

pub(crate) fn head_of(root: RootRef) -> Head {
    Head { epoch: root.blob.epoch, version: root.blob.version, contents: Contents::Database(root) }
}

impl Site<'_> {
    /// Swaps the head that was `seen`. Returns the record that stood in the way, if one did.
    pub(crate) fn install(
        self,
        account: &Account,
        seen: Option<&Record>,
        install: Install,
    ) -> Result<Result<(), Option<Record>>, Error> {
        let (is_applied, record) =
            self.remote.change(account, seen, Change::Install(install.into()))?;
        if is_applied && install.new.head.contents != Contents::Erased {
            self.home(account, install.new.generation).mark_live()?;
        }
        Ok(if is_applied { Ok(()) } else { Err(record) })
    }

    /// Puts an earlier state back, whatever the user writes meanwhile. `fill` copies its blobs, and
    /// `still_applies` is asked of each record that would be replaced.
    pub(crate) fn put_back(
        self,
        (account, mut record): (&Account, Option<Record>),
        install: Install,
        still_applies: impl Fn(&Record) -> bool,
        fill: impl FnOnce(Home) -> Result<(), Error>,
    ) -> Result<Fate, Error> {
        let (mut fill, root) = (Some(fill), install.new.head.root());
        loop {
            match record {
                Some(it) if it.mark.is_some_and(|mark| mark.order == install.order) => {
                    self.home(account, it.now.generation).mark_live()?;
                    return Ok(Fate::DoneBefore);
                }
                Some(it)
                    if it.is_erased()
                        || root.is_some_and(|root| Some(root.blob.stamp()) <= it.erased) =>
                {
                    return Ok(Fate::Erased);
                }
                Some(it) if it.now.head.epoch >= install.new.head.epoch || !still_applies(&it) => {
                    return Ok(Fate::Overtaken);
                }
                _ => {}
            }
            fill.take().map_or(Ok(()), |fill| fill(self.home(account, install.new.generation)))?;
            match self.install(account, record.as_ref(), install)? {
                Ok(()) => return Ok(Fate::Installed),
                Err(latest) if latest.is_none() || latest == record => return Ok(Fate::Overtaken),
                Err(latest) => record = latest,
            }
        }
    }

    pub(crate) fn fill<T: Sync>(
        self,
        to: Home,
        blobs: impl IntoIterator<Item = (BlobId, T)>,
        get: impl Fn(BlobId, &T) -> Result<Vec<u8>, Error> + Sync,
    ) -> Result<(), Error> {
        self.runner.each(blobs, |(blob, known)| to.put(*blob, get(*blob, known)?)).map(drop)
    }

    /// From one generation to another, checking each blob that has a fingerprint.
    pub(crate) fn copy(self, from: Home, root: RootRef, to: Home) -> Result<(), Error> {
        // It was written under a later order, and would make this generation look live.
        if root.blob.epoch >= to.generation.0 {
            return Err(Error::Overtaken(to.account.clone()));
        }
        self.fill(to, from.needs(root)?, |blob, fingerprint| from.get(blob, *fingerprint))
    }
}
