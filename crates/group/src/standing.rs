//! How a member sees its group.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Charter, MemberId, Node};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Standing {
    pub charter: Charter,
    /// As of the latest change that is known to be committed.
    pub seats: Vec<Seat>,
    pub leader: Option<MemberId>,
    /// This member votes, and no change of membership is half done.
    pub is_seated: bool,
    /// This member is one no longer, and never will be again.
    pub is_removed: bool,
    /// Since this member last heard from a leader, or as the leader from a quorum.
    pub silence: Duration,
    pub record_bytes: usize,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Seat {
    pub id: MemberId,
    pub node: Node,
    pub is_voter: bool,
}

impl Standing {
    pub fn voters(&self) -> impl Iterator<Item = &Seat> {
        self.seats.iter().filter(|seat| seat.is_voter)
    }

    pub fn is_whole(&self) -> bool {
        self.is_seated && self.voters().count() == usize::from(self.charter.size)
    }
}
