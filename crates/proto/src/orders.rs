//! What the authority keeps of each account, and the owner's changes to it, one account at a time.

use serde::{Deserialize, Serialize};

use crate::{
    Digest,
    storage::{Contents, Generation, Head, Stamp},
};

/// How far a deployment has been set up.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Standing {
    /// What its store is marked with.
    pub deployment: Option<Digest>,
    /// Accounts may move to new generations.
    pub is_upgraded: bool,
    /// An account with no head has no data. That is not so while heads are lost.
    pub is_settled: bool,
    /// The list of users has been kept since the deployment began.
    pub knows_everyone: bool,
    /// The state is in the memory of a group of enclaves.
    pub is_group: bool,
}

/// A head, and where its blobs are.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Placed {
    pub head: Head,
    pub generation: Generation,
    /// The database's size, if its last writer said.
    pub bytes: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    pub now: Placed,
    /// The latest erasure. No commit from before it is ever put back.
    pub erased: Option<Stamp>,
    /// While this is kept, so are the account's earlier generations.
    pub mark: Option<Mark>,
}

impl Record {
    pub fn is_erased(&self) -> bool {
        self.now.head.contents == Contents::Erased
    }
}

/// What the latest restore or recovery did to an account.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    pub order: u64,
    /// In Unix seconds.
    pub at: u64,
    pub is_recovery: bool,
    pub replaced: Option<Placed>,
}

/// One run of a restore, an undo or a recovery.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Order {
    /// The epoch of its first run.
    pub id: u64,
    /// This run's own, which nobody else is given.
    pub epoch: u64,
    /// The order that it undoes, as its first run said.
    pub undoes: Option<u64>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Change {
    Install(Box<Install>),
    /// Moves the head to this epoch as it is, which ends its sessions.
    Renew {
        epoch: u64,
    },
    Erase,
    Reopen,
    /// Skips a version if the head is at this one, so that no commit under way can land.
    Fence {
        version: u64,
    },
    /// Drops the mark if it is this many seconds old.
    Forget {
        grace: u64,
    },
    /// What an erasure or a reopening left, by the owner's own record. It replaces only an older head.
    Recall(Box<Record>),
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Install {
    pub order: u64,
    pub is_recovery: bool,
    /// With the run's epoch. That is its generation too, unless the account has no head.
    pub new: Placed,
    /// The version that the head must still have, if the new one was chosen by it.
    pub only_at: Option<u64>,
    /// What the store has of an account with no head, for an undo.
    pub found: Option<Placed>,
    /// An erasure that the authority may have forgotten.
    pub erased: Option<Stamp>,
}
