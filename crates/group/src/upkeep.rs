//! What a member does unasked: keeping its log short, seating others, and learning that it is out.

use std::{
    collections::{BTreeSet, HashMap, VecDeque},
    sync::{PoisonError, atomic::Ordering::Relaxed},
    time::Duration,
};

use futures_util::future::join_all;
use openraft::{ChangeMembers, Precondition};
use tokio::time::{Instant, sleep};

use crate::{
    Group, MemberId,
    letter::{Message, Reply},
    seating::{Candidate, PRESENT_WITHIN, Step, next_step},
    types::Roster,
};

const TICK: Duration = Duration::from_millis(50);
/// A snapshot keeps the pages that are replaced after it, so it is renewed this often.
const SNAPSHOT_EVERY_BYTES: usize = 512 << 10;
/// For a member that is catching up. It is a few seconds of the heaviest writing.
const KEPT_LOG_BYTES: usize = 8 << 20;
/// A member is current if it has what the leader had so many ticks ago.
const TICKS_OF_LAG: usize = 4;
const ENQUIRE_AFTER: Duration = Duration::from_secs(1);
/// A newcomer that no leader has reached by then has been dismissed, and knows nobody to ask.
const GIVE_UP_AFTER: Duration = Duration::from_secs(30);

impl Group {
    /// Runs for as long as the member lives.
    pub async fn keep_up(&self) {
        tokio::join!(self.shorten_log(), self.seat_others(), self.await_removal());
    }

    async fn shorten_log(&self) {
        let mut at_last_snapshot = 0;
        loop {
            sleep(TICK).await;
            let appended = self.log.appended_bytes();
            if appended - at_last_snapshot >= SNAPSHOT_EVERY_BYTES {
                at_last_snapshot = appended;
                _ = self.raft.trigger().snapshot().await;
                if let Some(upto) = self.log.beyond(KEPT_LOG_BYTES) {
                    _ = self.raft.trigger().purge_log(upto).await;
                }
            }
        }
    }

    async fn seat_others(&self) {
        let (mut watched_since, mut recent) = (HashMap::new(), VecDeque::new());
        loop {
            sleep(TICK).await;
            let metrics = self.metrics();
            let roster = &metrics.membership_config;
            self.network.heard().retain(|id, _| roster.get_node(id).is_some());
            // Only a leader that a quorum answers can tell who is silent.
            let is_heard = self.silence() < PRESENT_WITHIN;
            let Some(progress) = metrics.replication.as_ref().filter(|_| is_heard) else {
                (watched_since, recent) = Default::default();
                continue;
            };
            recent.push_front(metrics.last_applied.map(|it| it.index));
            recent.truncate(TICKS_OF_LAG);
            watched_since.retain(|id, _| roster.get_node(id).is_some());
            let candidate = |(&id, _): (&MemberId, _)| {
                let heard = self.network.heard().get(&id).copied();
                let heard = if id == self.id { Some(Instant::now()) } else { heard };
                let since = *watched_since.entry(id).or_insert_with(Instant::now);
                let matched = progress.get(&id).copied().flatten().map(|it| it.index);
                Candidate {
                    id,
                    is_voter: roster.voter_ids().any(|voter| voter == id),
                    is_leaving: self.is_leaving(id),
                    is_current: heard.is_some_and(|it| it.elapsed() < PRESENT_WITHIN)
                        && recent.back().is_some_and(|had| matched >= *had),
                    silence: heard.map_or(since, |heard| heard.max(since)).elapsed(),
                }
            };
            let members = Vec::from_iter(roster.nodes().map(candidate));
            let step = match &roster.get_joint_config()[..] {
                // The leader that began this change is gone.
                [_, new] => Some(Step::Seat(new.clone())),
                _ => next_step(self.charter, &members),
            };
            if let Some(step) = step {
                self.take(step, roster).await;
            }
        }
    }

    async fn take(&self, step: Step, seen: &Roster) {
        let (what, change) = match step {
            Step::Seat(ids) => (describe("voters", &ids), ChangeMembers::ReplaceAllVoters(ids)),
            Step::Dismiss(ids) => (describe("dismissed", &ids), ChangeMembers::RemoveNodes(ids)),
        };
        let unchanged =
            Precondition::LastMembershipLogId { last_membership_log_id: *seen.log_id() };
        if self.raft.change_membership_if(change, false, [unchanged]).await.is_ok() {
            tracing::info!("the group has changed: {what}");
        }
    }

    /// Nobody writes to a member that has been removed, so it has to ask.
    async fn await_removal(&self) {
        loop {
            sleep(TICK * 2).await;
            let (metrics, is_leaving) = (self.metrics(), self.is_leaving(self.id));
            let own = self.machine.applied().roster.clone();
            let mut answers =
                vec![(own.log_id().map(|it| it.index), own.get_node(&self.id).is_some())];
            if is_leaving || self.silence() >= ENQUIRE_AFTER {
                let others = metrics.membership_config.nodes().filter(|(id, _)| **id != self.id);
                let peers = Vec::from_iter(others.map(|(id, node)| self.network.peer(*id, node)));
                let asking = peers.iter().map(|peer| peer.ask(Message::Enquire { is_leaving }));
                answers.extend(join_all(asking).await.into_iter().filter_map(|it| match it {
                    Ok(Reply::Roster { index, has_you }) => Some((index, has_you)),
                    _ => None,
                }));
            }
            let is_out =
                answers.iter().any(|(index, has_me)| *index > Some(self.joined) && !has_me);
            let was_never_reached = own.log_id().is_none() && self.silence() >= GIVE_UP_AFTER;
            // A leader hands over first.
            if (is_out || was_never_reached)
                && (!self.is_leader() || self.silence() >= ENQUIRE_AFTER)
            {
                return self.is_removed.store(true, Relaxed);
            }
        }
    }

    fn is_leaving(&self, id: MemberId) -> bool {
        self.leavers.lock().unwrap_or_else(PoisonError::into_inner).contains(&id)
    }
}

fn describe(kind: &str, ids: &BTreeSet<MemberId>) -> String {
    format!("{kind} {}", Vec::from_iter(ids.iter().map(MemberId::to_string)).join(", "))
}
