//! One member's handle on its group.

use std::{
    collections::{BTreeMap, HashSet},
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use openraft::{
    ChangeMembers, Config, Instant as _, Precondition, RaftMetrics, ReadPolicy, SnapshotPolicy,
    StepDownPolicy, async_runtime::WatchReceiver, raft::AppendError,
};
use tokio::time::{Instant, sleep, timeout};

use crate::{
    Answer, Change, Charter, Committed, Letter, MemberId, Node, Records, Seat, Standing, Wire,
    change::Proposal,
    letter::{Errand, Message, Reply},
    log::Log,
    machine::Machine,
    network::Network,
    transfer::{Arrival, Arrived},
    types::{Raft, Types},
};

/// Long enough for an election, and shorter than an instance waits for an answer.
const PATIENCE: Duration = Duration::from_secs(3);
const PAUSE_BEFORE_RETRY: Duration = Duration::from_millis(20);
/// With the key and the expectations. A letter has room for one of these after a full batch.
const MAX_CHANGE_BYTES: usize = 2 << 20;

pub struct Group {
    pub(crate) id: MemberId,
    pub(crate) charter: Charter,
    /// The index of a membership that had this member in it.
    pub(crate) joined: u64,
    pub(crate) raft: Raft,
    pub(crate) log: Log,
    pub(crate) machine: Machine,
    pub(crate) network: Network,
    /// Those who have asked to leave, this member included.
    pub(crate) leavers: Mutex<HashSet<MemberId>>,
    pub(crate) is_removed: AtomicBool,
    last_contact: Mutex<Instant>,
    arrival: Mutex<Arrival>,
    /// Keeps a change that counts on the members from coming between an admission's two entries.
    door: tokio::sync::Mutex<()>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A change that ends so may have been made, or may be yet.
    #[error("no majority of the group's members answered in time")]
    NoQuorum,
    #[error("a change is over the limit of 2 MiB")]
    TooLarge,
}

impl Group {
    /// Starts a new group, of this member alone. The caller then runs [`Self::keep_up`].
    pub async fn found(charter: Charter, node: Node, wire: Arc<dyn Wire>) -> Self {
        let group = Self::join(charter, (charter.founder, 0), wire).await;
        let alone = BTreeMap::from([(group.id, node)]);
        group.raft.initialize(alone).await.expect("the log is empty");
        group
    }

    /// For a member that has been [admitted](Self::admit) at this index.
    pub async fn join(
        charter: Charter,
        (id, joined): (MemberId, u64),
        wire: Arc<dyn Wire>,
    ) -> Self {
        let flavor = tokio::runtime::Handle::current().runtime_flavor();
        assert_eq!(
            flavor,
            tokio::runtime::RuntimeFlavor::CurrentThread,
            "its clock is one thread's"
        );
        let (log, machine) = (Log::default(), Machine::default());
        let network = Network::new(charter.founder, wire);
        let raft = Raft::new(id, settings(), network.clone(), log.clone(), machine.clone()).await;
        Self {
            id,
            charter,
            joined,
            raft: raft.expect("the settings are valid"),
            log,
            machine,
            network,
            leavers: Mutex::default(),
            is_removed: AtomicBool::new(false),
            last_contact: Mutex::new(Instant::now()),
            arrival: Mutex::default(),
            door: Default::default(),
        }
    }

    /// This member's copy, which holds only what is committed, but may lag.
    pub fn read<T>(&self, look: impl FnOnce(&Records) -> T) -> T {
        look(&self.machine.applied().records)
    }

    /// That copy as it is now, and the index of its last change. Later changes do not touch it.
    pub fn copy(&self) -> (Records, u64) {
        let applied = self.machine.applied();
        (applied.records.clone(), applied.last.map_or(0, |last| last.index))
    }

    /// Waits until this member's copy has everything that was committed before the call.
    pub async fn confirm(&self) -> Result<(), Error> {
        let confirming = async {
            loop {
                if let Some(Committed { index, .. }) = self.tell_leader(Errand::Confirm).await {
                    return self.machine.reach(index).await;
                }
                sleep(PAUSE_BEFORE_RETRY).await;
            }
        };
        timeout(PATIENCE, confirming).await.map_err(|_| Error::NoQuorum)
    }

    /// This member's copy may not have it yet: see [`Self::reach`].
    pub async fn commit(&self, change: &Change) -> Result<Committed, Error> {
        let proposal = Proposal::of(change);
        if proposal.len() > MAX_CHANGE_BYTES {
            return Err(Error::TooLarge);
        }
        let errand = if change.among.is_some() { Errand::CommitAmong } else { Errand::Commit };
        self.once(errand(proposal)).await
    }

    pub fn has_reached(&self, index: u64) -> bool {
        self.machine.has_reached(index)
    }

    pub async fn reach(&self, index: u64) -> Result<(), Error> {
        timeout(PATIENCE, self.machine.reach(index)).await.map_err(|_| Error::NoQuorum)
    }

    /// Makes a learner of a newcomer whom the caller trusts, provided that the records for which it
    /// trusts it are still as it expects.
    pub async fn admit(
        &self,
        id: MemberId,
        node: Node,
        expect: BTreeMap<String, Option<u64>>,
    ) -> Result<Committed, Error> {
        let grounds = Proposal::of(&Change { expect, ..Change::default() });
        self.once(Errand::Admit { id, node, grounds }).await
    }

    /// Asks to be removed, which happens once the others can do without this member.
    pub fn leave(&self) {
        self.leavers.lock().unwrap_or_else(PoisonError::into_inner).insert(self.id);
    }

    pub fn is_leader(&self) -> bool {
        self.raft.is_leader()
    }

    pub fn standing(&self) -> Standing {
        // Each of these borrows the metrics, and two borrows at once can deadlock with their writer.
        let silence = self.silence();
        let leader = self.raft.metrics().borrow_watched().current_leader;
        let applied = self.machine.applied();
        let roster = applied.roster.membership();
        let is_voter = |id| roster.voter_ids().any(|voter| voter == id);
        let seats = roster.nodes().map(|(&id, node)| Seat {
            id,
            node: node.clone(),
            is_voter: is_voter(id),
        });
        Standing {
            charter: self.charter,
            seats: seats.collect(),
            leader,
            is_seated: is_voter(self.id) && roster.get_joint_config().len() == 1,
            is_removed: self.is_removed.load(Relaxed),
            silence,
            record_bytes: applied.records.bytes(),
        }
    }

    /// Answers a letter from a member of this group. One that is for another gets no answer.
    pub async fn hear(&self, from: MemberId, letter: Letter) -> Option<Answer> {
        if (letter.group, letter.to) != (self.charter.founder, self.id) {
            return None;
        }
        Some(Answer(self.reply(from, letter.message).await.unwrap_or(Reply::Failed)))
    }

    /// Stops taking part at once, as a process that dies does.
    pub async fn stop(&self) {
        _ = self.raft.shutdown().await;
    }

    pub(crate) fn metrics(&self) -> RaftMetrics<Types> {
        self.raft.metrics().borrow_watched().clone()
    }

    /// See [`Standing::silence`].
    pub fn silence(&self) -> Duration {
        let watched = self.raft.metrics();
        let metrics = watched.borrow_watched();
        let mut last = self.last_contact.lock().unwrap_or_else(PoisonError::into_inner);
        let contacts = metrics.last_quorum_acked.iter().chain(&metrics.last_leader_contact);
        let is_alone =
            metrics.state.is_leader() && metrics.membership_config.voter_ids().eq([self.id]);
        let since = contacts.map(|it| it.elapsed()).chain(is_alone.then_some(Duration::ZERO)).min();
        *last = since.map_or(*last, |since| (Instant::now() - since).max(*last));
        last.elapsed()
    }

    async fn reply(&self, from: MemberId, message: Message) -> Option<Reply> {
        let raft = &self.raft;
        Some(match message {
            Message::Append(request) => match raft.append_entries(request).await.ok()? {
                Ok(matched) => Reply::Matched(matched),
                Err(AppendError::Conflict { log_id, .. }) => Reply::Conflict(log_id),
                Err(AppendError::HigherVote(vote)) => Reply::Vote(vote),
            },
            Message::Vote(request) => Reply::Ballot(raft.vote(request).await.ok()?),
            Message::PreVote(request) => Reply::Ballot(raft.pre_vote(request).await.ok()?),
            Message::Snapshot(part) => {
                let arrival = || self.arrival.lock().unwrap_or_else(PoisonError::into_inner);
                match self.read(|known| arrival().take(part, known)) {
                    Arrived::Some => Reply::Done,
                    Arrived::Whole(whole) => {
                        Reply::Vote(raft.install_full_snapshot(whole.0, whole.1).await.ok()?.vote)
                    }
                    Arrived::OutOfOrder => Reply::Failed,
                }
            }
            Message::Transfer(it) => {
                Reply::Transferred(raft.handle_transfer_leader(it).await.ok()?)
            }
            Message::ForLeader(errand) => timeout(PATIENCE, self.lead(errand)).await.ok()??,
            Message::Enquire { is_leaving } => {
                let roster = self.machine.applied().roster.clone();
                let has_you = roster.get_node(&from).is_some();
                if is_leaving && has_you {
                    self.leavers.lock().unwrap_or_else(PoisonError::into_inner).insert(from);
                }
                Reply::Roster { index: roster.log_id().map(|it| it.index), has_you }
            }
        })
    }

    async fn lead(&self, errand: Errand) -> Option<Reply> {
        if !self.is_leader() {
            return Some(Reply::NotLeader);
        }
        let _turn = match errand {
            Errand::Admit { .. } | Errand::CommitAmong(_) => Some(self.door.lock().await),
            _ => None,
        };
        let (is_applied, index) = match errand {
            Errand::Confirm => {
                (true, self.raft.ensure_linearizable(ReadPolicy::ReadIndex).await.ok()?.index())
            }
            Errand::Commit(proposal) | Errand::CommitAmong(proposal) => {
                let written = self.raft.client_write(proposal).await.ok()?;
                (written.data, written.log_id.index)
            }
            Errand::Admit { id, node, grounds } => {
                let checked = self.raft.client_write(grounds).await.ok()?;
                if !checked.data {
                    return Some(Reply::Committed(Committed {
                        is_applied: false,
                        index: checked.log_id.index,
                    }));
                }
                // Under another leader, anything may have come between.
                let committed_leader_id = checked.log_id.leader_id;
                let unbroken = [Precondition::CommittedLeaderId { committed_leader_id }];
                let learner = ChangeMembers::AddNodes([(id, node)].into());
                let added = self.raft.change_membership_if(learner, true, unbroken).await;
                (true, added.ok()?.log_id.index)
            }
        };
        Some(Reply::Committed(Committed { is_applied, index }))
    }

    /// An errand that must not be run twice. If its outcome is unknown, this still waits for a
    /// leader, so that the caller's next try is not in vain.
    async fn once(&self, errand: Errand) -> Result<Committed, Error> {
        let trying = async {
            let outcome = self.tell_leader(errand).await;
            if outcome.is_none() {
                _ = self.confirm().await;
            }
            outcome
        };
        timeout(PATIENCE, trying).await.ok().flatten().ok_or(Error::NoQuorum)
    }

    /// Looks for the leader until one takes the errand. `None` if the outcome is then unknown.
    async fn tell_leader(&self, errand: Errand) -> Option<Committed> {
        let mut changes = self.raft.server_metrics();
        loop {
            let (leader, node) = {
                let now = changes.borrow_watched();
                let node = now.current_leader.and_then(|id| now.membership_config.get_node(&id));
                (now.current_leader, node.cloned())
            };
            let reply = match (leader, node) {
                (Some(id), _) if id == self.id => self.lead(errand.clone()).await?,
                (Some(id), Some(node)) => {
                    let peer = self.network.peer(id, &node);
                    tokio::select! {
                        reply = peer.ask(Message::ForLeader(errand.clone())) => reply.ok()?,
                        _ = changes.wait_until(|now| now.current_leader != leader) => return None,
                    }
                }
                _ => Reply::NotLeader,
            };
            match reply {
                Reply::Committed(committed) => return Some(committed),
                Reply::NotLeader => sleep(PAUSE_BEFORE_RETRY).await,
                _ => return None,
            }
        }
    }
}

fn settings() -> Arc<Config> {
    Arc::new(Config {
        heartbeat_interval: 100,
        // A follower waits for the longer time and then a random one, so 0.9 to 1.2 s in all.
        election_timeout_min: 300,
        election_timeout_max: 600,
        // So that a member which was cut off does not unseat the leader when it is back.
        enable_pre_vote: Some(true),
        removed_leader_step_down: StepDownPolicy::After(0),
        broadcast_submitted_on_append: Some(true),
        backoff: Some("50ms".into()),
        // `upkeep` does both, by bytes and not by the number of entries.
        snapshot_policy: SnapshotPolicy::Never,
        max_in_snapshot_log_to_keep: u64::MAX,
        ..Config::default()
    })
}
