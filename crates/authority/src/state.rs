//! Where the authority keeps its records: keys and values, with an atomic conditional write.

mod sqlite;
mod transaction;

pub(crate) use sqlite::Sqlite;
use standby_proto::authority::{Reason, Refusal};
pub(crate) use transaction::{Transaction, scan, transact};

/// Every operation is linearisable.
pub(crate) trait State: Send + Sync {
    fn get(&self, key: &str) -> Result<Option<Stored>, Failure>;

    /// Up to `limit` entries whose keys start with `prefix` and sort after `after`, in order.
    fn scan(
        &self,
        prefix: &str,
        after: &str,
        limit: usize,
    ) -> Result<Vec<(String, Vec<u8>)>, Failure>;

    /// Applies `change` whole, or returns false if one of its expectations no longer holds.
    fn commit(&self, change: &Change) -> Result<bool, Failure>;
}

pub(crate) struct Stored {
    pub(crate) value: Vec<u8>,
    /// Differs after every write of the key.
    pub(crate) revision: i64,
}

#[derive(Default)]
pub(crate) struct Change {
    /// `None` expects the key to be absent.
    pub(crate) expect: Vec<(String, Option<i64>)>,
    /// `None` deletes the key.
    pub(crate) writes: Vec<(String, Option<Vec<u8>>)>,
    /// Losing it in a power cut would do no harm, so it need not wait for the disk.
    pub(crate) expendable: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("the authority's state failed: {0}")]
pub(crate) struct Failure(pub(crate) String);

impl From<Failure> for Refusal {
    fn from(failure: Failure) -> Self {
        Reason::Failed.because(failure)
    }
}
