//! The vote and the recent entries, in memory.

use std::{
    collections::BTreeMap,
    fmt::Debug,
    io,
    ops::RangeBounds,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use openraft::{
    EntryPayload, LogState, RaftLogReader,
    storage::{IOFlushed, RaftLogStorage},
};

use crate::types::{Entry, LogId, Types, Vote};

/// What is read for one letter. It always has one entry at least.
const BATCH_BYTES: usize = 1 << 20;

#[derive(Clone, Default)]
pub(crate) struct Log(Arc<Mutex<Kept>>);

#[derive(Default)]
struct Kept {
    vote: Option<Vote>,
    committed: Option<LogId>,
    purged: Option<LogId>,
    entries: BTreeMap<u64, Entry>,
    /// Of every entry that was ever appended.
    appended_bytes: usize,
}

impl Log {
    pub(crate) fn appended_bytes(&self) -> usize {
        self.kept().appended_bytes
    }

    /// The last index to purge, so that at most `bytes` are left.
    pub(crate) fn beyond(&self, bytes: usize) -> Option<u64> {
        let mut total = 0;
        self.kept().entries.iter().rev().find_map(|(index, entry)| {
            total += memory(entry);
            (total > bytes).then_some(*index)
        })
    }

    fn kept(&self) -> MutexGuard<'_, Kept> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn memory(entry: &Entry) -> usize {
    // A map's nodes are half empty when keys are added in order.
    2 * size_of::<Entry>()
        + match &entry.payload {
            EntryPayload::Normal(proposal) => proposal.len(),
            _ => 0,
        }
}

impl RaftLogReader<Types> for Log {
    async fn try_get_log_entries<R: RangeBounds<u64> + Clone + Debug + Send>(
        &mut self,
        range: R,
    ) -> io::Result<Vec<Entry>> {
        Ok(self.kept().entries.range(range).map(|(_, entry)| entry.clone()).collect())
    }

    async fn limited_get_log_entries(&mut self, start: u64, end: u64) -> io::Result<Vec<Entry>> {
        let (kept, mut total) = (self.kept(), 0);
        let fitting = kept.entries.range(start..end).map_while(|(_, entry)| {
            let has_room = total < BATCH_BYTES;
            total += memory(entry);
            has_room.then(|| entry.clone())
        });
        Ok(fitting.collect())
    }

    async fn read_vote(&mut self) -> io::Result<Option<Vote>> {
        Ok(self.kept().vote)
    }
}

impl RaftLogStorage<Types> for Log {
    type LogReader = Self;

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        let kept = self.kept();
        let last = kept.entries.last_key_value().map(|(_, entry)| entry.log_id);
        Ok(LogState { last_purged_log_id: kept.purged, last_log_id: last.or(kept.purged) })
    }

    async fn get_log_reader(&mut self) -> Self {
        self.clone()
    }

    async fn save_vote(&mut self, vote: &Vote) -> io::Result<()> {
        self.kept().vote = Some(*vote);
        Ok(())
    }

    async fn save_committed(&mut self, committed: Option<LogId>) -> io::Result<()> {
        self.kept().committed = committed;
        Ok(())
    }

    async fn read_committed(&mut self) -> io::Result<Option<LogId>> {
        Ok(self.kept().committed)
    }

    async fn append<I>(&mut self, entries: I, flushed: IOFlushed<Types>) -> io::Result<()>
    where
        I: IntoIterator<Item = Entry, IntoIter: Send> + Send,
    {
        for entry in entries {
            let mut kept = self.kept();
            kept.appended_bytes += memory(&entry);
            kept.entries.insert(entry.log_id.index, entry);
        }
        flushed.io_completed(Ok(()));
        Ok(())
    }

    async fn truncate_after(&mut self, last: Option<LogId>) -> io::Result<()> {
        self.kept().entries.split_off(&last.map_or(0, |last| last.index + 1));
        Ok(())
    }

    async fn purge(&mut self, upto: LogId) -> io::Result<()> {
        let mut kept = self.kept();
        (kept.entries, kept.purged) = (kept.entries.split_off(&(upto.index + 1)), Some(upto));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use openraft::{
        StorageError,
        testing::log::{StoreBuilder, Suite},
    };

    use super::*;
    use crate::machine::Machine;

    struct Empty;

    impl StoreBuilder<Types, Log, Machine> for Empty {
        async fn build(&self) -> Result<((), Log, Machine), StorageError<Types>> {
            Ok(((), Log::default(), Machine::default()))
        }
    }

    #[tokio::test(start_paused = true)]
    async fn openrafts_own_storage_tests_pass() {
        Suite::test_all(Empty).await.unwrap();
    }
}
