//! Who is who, and the types that openraft is given.

use std::fmt;

use serde::{Deserialize, Serialize};
use standby_proto::Digest;

use crate::{change::Proposal, machine::Machine, runtime::Runtime};

openraft::declare_raft_types!(
    pub(crate) Types: D = Proposal, R = bool, NodeId = MemberId, Node = Node,
        AsyncRuntime = Runtime
);

pub(crate) type Raft = openraft::Raft<Types, Machine>;
pub(crate) type Entry = openraft::type_config::alias::EntryOf<Types>;
pub(crate) type LogId = openraft::type_config::alias::LogIdOf<Types>;
pub(crate) type Vote = openraft::type_config::alias::VoteOf<Types>;
pub(crate) type Roster = openraft::type_config::alias::StoredMembershipOf<Types>;
pub(crate) type SnapshotMeta = openraft::type_config::alias::SnapshotMetaOf<Types>;
pub(crate) type Snapshot = openraft::type_config::alias::SnapshotOf<Types, crate::Records>;

/// The hash of the key that a member made when it started.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct MemberId(pub Digest);

/// What the group knows of a member.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Node {
    /// The host's word, which decides only where letters are sent.
    pub address: String,
    /// Whatever its sponsor found out about it.
    pub note: String,
}

/// What never changes about a group.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Charter {
    /// It names the group, since a member founds only one.
    pub founder: MemberId,
    /// How many voters it has when it is whole.
    pub size: u8,
}

impl Charter {
    pub fn majority(self) -> usize {
        usize::from(self.size) / 2 + 1
    }
}

impl fmt::Display for MemberId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.12}", self.0)
    }
}

impl fmt::Debug for MemberId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// In the order of the numbers, as openraft's tests expect.
#[cfg(test)]
impl From<u64> for MemberId {
    fn from(number: u64) -> Self {
        let mut bytes = [0; 32];
        bytes[..8].copy_from_slice(&number.to_be_bytes());
        Self(Digest(bytes))
    }
}
