//! The store's own record of an erasure, which keeps a recovery from taking blobs whose deletes are
//! on their way.

use std::ops::ControlFlow;

use standby_proto::{operator::Account, orders::Record, storage::Stamp};
use standby_store::layout;

use crate::{Error, Site};

impl Site<'_> {
    /// Comes between listing the blobs from before the erasure in `record`, and deleting them.
    /// Returns whether they may go. If the authority still knows of the erasure once the gravestone
    /// is stored, then any recovery is later, and finds it.
    pub(crate) fn bury(self, account: &Account, record: &Record) -> Result<bool, Error> {
        let Some(erased) = record.erased else { return Ok(true) };
        self.store.put(&layout::gravestone(account, erased), Vec::new())?;
        Ok(self.remote.record(account)?.is_some_and(|latest| {
            let is_same = (latest.now.head.epoch, latest.now.generation)
                == (record.now.head.epoch, record.now.generation);
            latest.erased >= record.erased
                && (is_same || latest.is_erased() || latest.now.generation > record.now.generation)
        }))
    }

    /// The latest erasure of which the store knows.
    pub(crate) fn gravestone(self, account: &Account) -> Result<Option<Stamp>, Error> {
        let mut latest = None;
        self.store.list(&layout::graveyard(account), &mut |file| {
            latest = latest.max(layout::parse_gravestone(&file.path));
            ControlFlow::Continue(())
        })?;
        Ok(latest)
    }
}
