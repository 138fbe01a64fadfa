//! Where the authority keeps its records: keys and values, with an atomic conditional write.

#[cfg(feature = "standalone")]
mod etcd;
#[cfg(feature = "standalone")]
pub(crate) mod migration;
#[cfg(feature = "standalone")]
mod sqlite;
#[cfg(test)]
pub(crate) mod tests;
mod transaction;

use std::collections::BTreeMap;

#[cfg(feature = "standalone")]
pub use etcd::EtcdConfig;
use standby_proto::authority::{Reason, Refusal};
pub(crate) use transaction::{Transaction, scan, transact};
#[cfg(feature = "standalone")]
pub(crate) use {etcd::Etcd, sqlite::Sqlite};

/// The most keys that one call may read, expect or write, beside the mark of the format. etcd takes
/// 128 by default.
pub(crate) const MAX_KEYS: usize = 100;

/// Every operation is linearisable.
pub trait State: Send + Sync {
    /// What each of `keys` held at one and the same moment.
    fn get(&self, keys: &[&str]) -> Result<Vec<Option<Stored>>, Failure>;

    /// Up to `limit` entries whose keys start with `prefix`, which ends in a slash. Their order is
    /// fixed but need not be that of the keys. They follow the key `after`, which need not exist,
    /// or are the first if that is `prefix`.
    fn scan(&self, prefix: &str, after: &str, limit: usize) -> Result<Vec<Entry>, Failure>;

    /// Applies `change` whole. False means that one of its expectations no longer holds, and that
    /// it has not been applied and never will be. After a failure it may have been, or may be yet.
    fn commit(&self, change: &Change) -> Result<bool, Failure>;

    /// Fails if a commit would now fail. It leaves no record behind.
    fn probe(&self) -> Result<(), Failure> {
        write_and_delete(self, Vec::new())
    }

    /// Gives back the space of values that have been replaced.
    fn tidy(&self) -> Result<(), Failure> {
        Ok(())
    }

    /// Hears that a value which it gave out was of no use.
    fn note(&self, _failure: &Failure) {}
}

fn write_and_delete(state: &(impl State + ?Sized), value: Vec<u8>) -> Result<(), Failure> {
    [Some(value), None].into_iter().try_for_each(|value| {
        let writes = [("probe".to_owned(), value)].into();
        state.commit(&Change { writes, expendable: true, ..Change::default() }).map(drop)
    })
}

pub type Entry = (String, Vec<u8>);

pub struct Stored {
    pub value: Vec<u8>,
    /// Differs after every write of the key.
    pub revision: i64,
}

#[derive(Default)]
pub struct Change {
    /// `None` expects the key to be absent.
    pub expect: Vec<(String, Option<i64>)>,
    /// `None` deletes the key.
    pub writes: BTreeMap<String, Option<Vec<u8>>>,
    /// Losing it in a power cut would do no harm, so it need not wait for the disk.
    pub expendable: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("the authority's state failed: {0}")]
    Unavailable(String),
    /// It holds something that no authority of this deployment put there.
    #[error("the authority's state is damaged: {0}")]
    Damaged(String),
}

impl From<Failure> for Refusal {
    fn from(failure: Failure) -> Self {
        Reason::Failed.because(failure)
    }
}
