//! What the committed entries add up to.

use std::{
    io,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use futures_util::{Stream, StreamExt};
use openraft::{
    EntryPayload, RaftSnapshotBuilder,
    storage::{EntryResponder, RaftStateMachine},
};
use tokio::sync::watch;

use crate::{
    Records,
    types::{Entry, LogId, Roster, Snapshot, SnapshotMeta, Types},
};

#[derive(Clone, Default)]
pub(crate) struct Machine {
    state: Arc<Mutex<Applied>>,
    /// The index of the last entry that was applied.
    progress: watch::Sender<Option<u64>>,
}

#[derive(Default)]
pub(crate) struct Applied {
    pub(crate) records: Records,
    pub(crate) roster: Roster,
    pub(crate) last: Option<LogId>,
    snapshot: Option<Snapshot>,
}

impl Machine {
    pub(crate) fn applied(&self) -> MutexGuard<'_, Applied> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn has_reached(&self, index: u64) -> bool {
        *self.progress.borrow() >= Some(index)
    }

    pub(crate) async fn reach(&self, index: u64) {
        _ = self.progress.subscribe().wait_for(|applied| *applied >= Some(index)).await;
    }

    fn apply_one(&self, Entry { log_id, payload }: Entry) -> io::Result<bool> {
        let (mut applied, mut holds) = (self.applied(), true);
        match payload {
            EntryPayload::Blank => {}
            EntryPayload::Normal(change) => {
                let Applied { records, roster, .. } = &mut *applied;
                holds = change.apply(records, roster, log_id.index)?
            }
            EntryPayload::Membership(new) => applied.roster = Roster::new(Some(log_id), new),
        }
        applied.last = Some(log_id);
        self.progress.send_replace(Some(log_id.index));
        Ok(holds)
    }
}

impl RaftStateMachine<Types> for Machine {
    type SnapshotData = Records;
    type SnapshotBuilder = Self;

    async fn applied_state(&mut self) -> io::Result<(Option<LogId>, Roster)> {
        let applied = self.applied();
        Ok((applied.last, applied.roster.clone()))
    }

    async fn apply<S>(&mut self, mut entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        while let Some((entry, responder)) = entries.next().await.transpose()? {
            let holds = self.apply_one(entry)?;
            responder.into_iter().for_each(|responder| responder.send(holds));
        }
        Ok(())
    }

    async fn get_snapshot_builder(&mut self) -> Self {
        self.clone()
    }

    async fn install_snapshot(&mut self, meta: &SnapshotMeta, records: Records) -> io::Result<()> {
        *self.applied() = Applied {
            snapshot: Some(Snapshot { meta: meta.clone(), snapshot: records.clone() }),
            records,
            roster: meta.last_membership.clone(),
            last: meta.last_log_id,
        };
        self.progress.send_replace(meta.last_log_id.map(|last| last.index));
        Ok(())
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<Snapshot>> {
        Ok(self.applied().snapshot.clone())
    }
}

impl RaftSnapshotBuilder<Types> for Machine {
    type SnapshotData = Records;

    async fn build_snapshot(&mut self) -> io::Result<Snapshot> {
        let applied = &mut *self.applied();
        let meta =
            SnapshotMeta { last_log_id: applied.last, last_membership: applied.roster.clone() };
        Ok(applied.snapshot.insert(Snapshot { meta, snapshot: applied.records.clone() }).clone())
    }
}
