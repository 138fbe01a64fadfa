//! What a member's host, the owner and operators say to it.

use std::{fmt, net::SocketAddr, time::Duration};

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use standby_authority::{Figures, Kit};
use standby_group::{MemberId, Standing};
use standby_proto::{
    Der, Protocol, Secret, authority::Refusal, instance::Simulation, operator::SignedPolicy,
};

/// A member that has heard from no majority for this long says that the group has stopped.
pub const STOPPED_AFTER: Duration = Duration::from_secs(10);
pub const STOPPED: &str = "the authority's group has stopped, since no majority of its members \
    answers. If they are only cut off, it goes on when they are back. If they are dead, the owner \
    must run `standby group recover`";
pub const BLANK: &str = "this member is in no group, and no group has let it join. For a new \
    deployment the owner must run `standby group provision`, and if the group has lost its \
    majority, `standby group recover`";

/// The first line of a member's standard input, as JSON. It exits when that input ends. All of
/// this is the host's word, so none of it decides who gets a secret.
#[derive(Serialize, Deserialize)]
pub struct Boot {
    pub listen: SocketAddr,
    /// Where the other members reach this one.
    pub advertise: String,
    /// Where it asks to join.
    pub peers: Vec<String>,
    /// Where the host speaks [`CollateralProtocol`].
    pub host: SocketAddr,
    /// What the host and the member show each other.
    pub token: Secret,
    pub memory_mib: u64,
    pub log: String,
    pub simulation: Option<Simulation>,
}

/// A member asks its host for Intel's collateral, by a platform's FMSPC and CA, and gets JSON.
pub struct CollateralProtocol;

impl Protocol for CollateralProtocol {
    const NAME: &'static str = "collateral";
    const VERSION: u16 = 1;
    const MAX_MESSAGE: usize = 1 << 20;
    type Up = (String, String);
    type Down = Result<String, String>;
}

pub struct MemberProtocol;

impl Protocol for MemberProtocol {
    const NAME: &'static str = "member";
    const VERSION: u16 = 1;
    const MAX_MESSAGE: usize = 2 << 20;
    type Up = Order;
    type Down = Result<Outcome, Refusal>;
}

/// Keys, and their values as [`crate::packing`] leaves them.
pub type Batch = Vec<(String, ByteBuf)>;

/// Each is answered by `Done`, unless it says otherwise.
#[derive(Serialize, Deserialize)]
pub enum Order {
    // For anybody.
    /// Answered by `Status`.
    Status,
    /// Answered by `Evidence`.
    Evidence,

    // For the host.
    /// Answered by `Figures`.
    Figures,
    /// For the owner too. Answered by a `Part` for each piece of the file, and then by `Done`.
    Checkpoint,
    /// Exit, as soon as the group can do without this member.
    Leave,

    // For an operator.
    /// Vouches that it is now at least this time.
    Vouch(Duration),

    // For the owner.
    /// For a blank member. `note` is what the owner found it to be.
    Found {
        kit: Box<Kit>,
        policy: SignedPolicy,
        size: u8,
        note: String,
        now: Duration,
    },
    Load(Batch),
    /// What was loaded may be out of date, so the heads must be recovered before `Open`.
    Distrust {
        /// No certificate that the old group issued claims a later enrolment.
        enrolled_before: Duration,
    },
    Open,
    /// New online keys, and the time, even if it is earlier than the last that was vouched for.
    Renew {
        kit: Box<Kit>,
        now: Duration,
    },
    /// Ends the group's service for good, so that its records can move elsewhere.
    Retire,
    /// Exit now.
    Dissolve,
}

#[derive(Serialize, Deserialize)]
pub enum Outcome {
    Done,
    Status(Box<Status>),
    /// With the collateral for a real platform, which Intel has signed.
    Evidence {
        evidence: Der,
        collateral: Option<String>,
    },
    Figures(Box<Figures>),
    Part(ByteBuf),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Status {
    pub id: MemberId,
    /// `None` while it is blank.
    pub standing: Option<Standing>,
    /// `None` until it has the group's records.
    pub life: Option<Life>,
    pub capacity_bytes: usize,
}

/// Times are since the Unix epoch.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Life {
    pub stage: Stage,
    /// The host's clock, held between the next two.
    pub now: Duration,
    pub floor: Duration,
    pub ceiling: Duration,
    /// When the keys end with which it serves.
    pub renew_by: Duration,
}

/// A group goes through these in order, though only a recovery has the second.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    Founded,
    Recovering,
    /// The only stage in which it serves anybody but the owner.
    Open,
    Retired,
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl Status {
    pub fn group(&self) -> Option<MemberId> {
        Some(self.standing.as_ref()?.charter.founder)
    }

    /// It votes, and has just heard from a majority.
    pub fn is_ready(&self) -> bool {
        let is_heard = |it: &Standing| it.is_seated && it.silence < Duration::from_secs(2);
        self.life.is_some() && self.standing.as_ref().is_some_and(is_heard)
    }

    pub fn is_stopped(&self) -> bool {
        self.standing.as_ref().is_some_and(|it| it.silence >= STOPPED_AFTER)
    }

    pub fn is_leader(&self) -> bool {
        self.is_ready() && self.standing.as_ref().is_some_and(|it| it.leader == Some(self.id))
    }
}
