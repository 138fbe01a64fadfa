//! The people who run a service, and its authority. TLS proves the key of whoever is asking.

use serde::{Deserialize, Serialize};

use crate::{
    AppName, Der, Digest, Domain, Protocol, Role, UserName, authority::Refusal, storage::Head,
};

pub struct OperatorProtocol;

impl Protocol for OperatorProtocol {
    const NAME: &'static str = "operator";
    const VERSION: u16 = 1;
    const MAX_MESSAGE: usize = 8 << 20;
    type Up = Command;
    type Down = Result<Outcome, Refusal>;
}

/// The most entries in one command or one page of a listing.
pub const PAGE: usize = 500;

#[derive(Debug, Serialize, Deserialize)]
pub enum Command {
    /// The owner's signature is what authorises this, whoever brings it.
    UploadPolicy(SignedPolicy),
    /// Needs a key that the policy lists under `operators`, or the owner's.
    Operator(OperatorCommand),
    /// Needs the owner's key, since each of these can lose a user's data.
    Owner(OwnerCommand),
}

#[derive(Debug, Serialize, Deserialize)]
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
}

#[derive(Debug, Serialize, Deserialize)]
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

#[derive(Debug, Serialize, Deserialize)]
pub struct Summary {
    pub policy: Option<PolicySummary>,
    pub epoch: Option<u64>,
    pub deletion_paused: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct PolicySummary {
    pub serial: u64,
    pub domain: Domain,
    pub simulated: bool,
    pub apps: Vec<AppSummary>,
}

#[derive(Debug, Serialize, Deserialize)]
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
