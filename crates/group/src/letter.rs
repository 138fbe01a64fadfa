//! What members say to each other. Members of two releases meet in an upgrade, so a released
//! message, and the page that it may carry, never changes.

use std::io;

use futures_util::future::BoxFuture;
use openraft::raft::{
    AppendEntriesRequest, TransferLeaderRequest, TransferLeaderResponse, VoteRequest, VoteResponse,
};
use serde::{Deserialize, Serialize};

use crate::{
    Committed, MemberId, Node,
    change::Proposal,
    transfer::Part,
    types::{LogId, Types, Vote},
};

pub const MAX_LETTER_BYTES: usize = 4 << 20;

/// Carries letters. It may lose or delay any, but it must bring back only the answer that the
/// member whom a letter names gave to that very letter.
pub trait Wire: Send + Sync + 'static {
    fn send<'a>(&'a self, address: &'a str, letter: Letter) -> BoxFuture<'a, io::Result<Answer>>;
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Letter {
    /// The group, by its founder.
    pub group: MemberId,
    pub to: MemberId,
    pub(crate) message: Message,
}

#[derive(Serialize, Deserialize)]
pub struct Answer(pub(crate) Reply);

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Message {
    /// Answered by `Matched`, `Conflict` or `Vote`.
    Append(AppendEntriesRequest<Types>),
    /// Answered by `Ballot`.
    Vote(VoteRequest<Types>),
    PreVote(VoteRequest<Types>),
    /// Answered by `Done`, and the last part by `Vote`.
    Snapshot(Part),
    /// Answered by `Transferred`.
    Transfer(TransferLeaderRequest<Types>),
    /// Answered by `Committed` or `NotLeader`.
    ForLeader(Errand),
    /// Answered by `Roster`.
    Enquire {
        is_leaving: bool,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Errand {
    /// Finds the index that a read must wait for.
    Confirm,
    Commit(Proposal),
    /// One that expects the members to be certain ones.
    CommitAmong(Proposal),
    /// Only if `grounds`, a change that writes nothing, holds.
    Admit {
        id: MemberId,
        node: Node,
        grounds: Proposal,
    },
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Reply {
    Matched(Option<LogId>),
    Conflict(LogId),
    Vote(Vote),
    Ballot(VoteResponse<Types>),
    Done,
    Transferred(TransferLeaderResponse<Types>),
    Committed(Committed),
    /// Nothing was done.
    NotLeader,
    /// The index of the latest membership that is known to be committed, and whether the asker is in it.
    Roster {
        index: Option<u64>,
        has_you: bool,
    },
    /// It may have been done.
    Failed,
}
