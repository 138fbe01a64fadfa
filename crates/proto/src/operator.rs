//! The people who run a service, and its authority. TLS proves the key of whoever is asking.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{
    AppName, Der, Digest, Domain, Protocol, Role, UserName,
    authority::Refusal,
    orders::{Change, Order, Record, Standing},
    people::{AuditEntry, User},
    storage::Head,
};

pub struct OperatorProtocol;

impl Protocol for OperatorProtocol {
    const NAME: &'static str = "operator";
    const VERSION: u16 = 2;
    const MAX_MESSAGE: usize = 8 << 20;
    type Up = Command;
    type Down = Result<Outcome, Refusal>;
}

/// The most entries in one command or one page of a listing.
pub const PAGE: usize = 500;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Command {
    /// The owner's signature is what authorises this, whoever brings it.
    UploadPolicy(SignedPolicy),
    /// Needs a key that the policy lists under `operators`, or the owner's.
    Operator(OperatorCommand),
    /// Needs the owner's key, since each of these can lose a user's data.
    Owner(OwnerCommand),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum OperatorCommand {
    /// Answered by `Summary`.
    Summary,
    /// Answered by `Leases`, in an order of the authority's.
    Leases {
        after: Option<Digest>,
    },
    ChangeLease {
        lease: Digest,
        change: LeaseChange,
    },
    /// Answered by `Enrolled`, in the same order.
    Enrol(Vec<Enrolment>),
    Revoke(Vec<Revocation>),
    /// Keeps instances from deleting blobs for this many seconds on behalf of one backup. Zero ends
    /// that backup's pause.
    PauseDeletion {
        backup: u64,
        seconds: u64,
    },
    /// Answered by `Heads`, in an order of the authority's.
    Heads {
        after: Option<Account>,
    },

    // Since version 2.
    /// Answered by `Standing`.
    Standing,
    /// Answered by `Records`, in an order of the authority's.
    Records {
        after: Option<Account>,
    },
    /// Answered by `Records`, with one or none.
    Record(Account),
    /// Answered by `Users`, in an order of the authority's.
    Users {
        after: Option<UserName>,
    },
    /// Answered by `Users`, with those of the names that it knows.
    Find(Vec<UserName>),
    /// Lists the holders of these chains, which were issued without the authority.
    Introduce(Vec<Vec<Der>>),
    /// Answered by `Audit`, in an order of the authority's.
    Audit {
        after: Option<u64>,
    },
    /// Puts in the audit log an order that needs nothing else of the authority.
    Note {
        order: String,
        subject: String,
    },
    /// Answered by `Audit`, with the latest entry of each order that has begun and not finished.
    Unfinished,
    /// Like `Revoke`, as of its first moment if it is being repeated. Answered by `Moment`.
    RevokeAt {
        revocations: Vec<Revocation>,
        at: Option<Duration>,
    },
}

/// Those of version 1 that replace or erase heads are refused once the store is upgraded.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum OwnerCommand {
    /// Sets heads aside for an epoch that has not begun.
    StageHeads { epoch: u64, heads: Vec<(Account, Head)> },
    /// Makes the heads staged for `epoch`, if any, the only ones, provided that the current epoch is
    /// still `replaces`, and has been frozen for it ever since its heads were read.
    BeginEpoch { epoch: u64, replaces: Option<u64> },
    /// Answered by `Heads`, with the tombstone.
    Erase(Account),
    /// Lets the next login of an erased account create an empty database.
    Reopen(Account),
    /// Keeps instances from the heads while an epoch is made of them, until it begins, or two minutes
    /// after the last heads were staged. Answered by `Epoch`: the first from this one on that is
    /// later than every one given out before.
    Freeze { epoch: u64 },
    /// Gives that epoch up.
    Thaw { epoch: u64 },

    // Since version 2.
    /// Says that the store is new, so that logins may create databases.
    Start,
    /// Moves to generations. Unless it is forced, it is refused while an older wrapper runs.
    Upgrade { force: bool },
    /// Begins the order `name`, or resumes it if that is unfinished. Answered by `Order`, with an
    /// epoch later than `above`.
    Begin { name: String, subject: String, undoes: Option<u64>, above: u64 },
    /// With `settles`, an account that has no head by now has no data either.
    Finish { order: u64, settles: bool },
    /// Applied only while the head's epoch is `over`, which is `None` for no head. Answered by `Changed`.
    Change { account: Account, over: Option<u64>, change: Change },
    /// Deletes a page of the heads that the first release's restores left. Answered by `Dropped`.
    DropOldHeads { after: String },
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Outcome {
    Done,
    Summary(Summary),
    Leases(Vec<LeaseSummary>),
    /// The contents of each `cert.pem`, or why there is none, and of `ca.pem`.
    Enrolled {
        certs: Vec<Result<String, String>>,
        ca: String,
    },
    Heads(Vec<(Account, Head)>),
    Epoch(u64),

    // Since version 2.
    Standing(Standing),
    Records(Vec<(Account, Record)>),
    Users(Vec<User>),
    Audit(Vec<AuditEntry>),
    Order(Order),
    /// With the record as it is afterwards.
    Changed {
        is_applied: bool,
        record: Option<Box<Record>>,
    },
    Dropped {
        count: u64,
        /// The `after` of the next page.
        next: Option<String>,
    },
    /// Since the Unix epoch.
    Moment(Duration),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct SignedPolicy {
    pub text: String,
    pub signature: Der,
}

impl std::fmt::Debug for SignedPolicy {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("SignedPolicy(..)")
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Summary {
    pub policy: Option<PolicySummary>,
    pub epoch: Option<u64>,
    pub deletion_paused: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PolicySummary {
    pub serial: u64,
    pub domain: Domain,
    pub simulated: bool,
    pub apps: Vec<AppSummary>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct AppSummary {
    pub name: AppName,
    pub leases: u32,
    pub max_leases: u32,
    /// A hash of each, which tells one deployment's data from another's.
    #[serde(rename = "vault_secret_hashes")]
    pub vault_secrets: Vec<Digest>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct LeaseSummary {
    pub lease: Digest,
    pub app: AppName,
    pub mrenclave: Digest,
    pub user: Option<UserName>,
    pub suspended: bool,
    pub expires: u64,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub enum LeaseChange {
    Suspend,
    Resume,
    Terminate,
}

/// The operator vouches for the user and the role. The request gives only the key.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Enrolment {
    pub user: UserName,
    pub role: Role,
    pub request: String,
}

/// Ends certificates that were enrolled before now, and everything renewed from them.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Revocation {
    pub user: UserName,
    pub scope: Scope,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Scope {
    All,
    Role(Role),
    /// One enrolment, as the serial numbers of its certificates begin.
    Enrolment(u128),
}

/// One user of one application.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Account {
    pub app: AppName,
    pub user: UserName,
}

impl std::fmt::Display for Account {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.app, self.user)
    }
}
