//! An instance and the authority. TLS proves the instance's key, to which its lease is bound.

use std::{collections::BTreeMap, fmt, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{
    AppName, Der, Digest, Domain, Protocol, Secret, UserName,
    sharing::{Pass, Served},
    storage::{Generation, Head, Stamp},
};

pub struct AuthorityProtocol;

impl Protocol for AuthorityProtocol {
    const NAME: &'static str = "authority";
    const VERSION: u16 = 2;
    const MAX_MESSAGE: usize = 512 << 10;
    type Up = Request;
    type Down = Result<Reply, Refusal>;
}

/// Every request may be sent twice, since an answer can be lost.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Request {
    /// Starts a lease for an instance of the first release. Answered by `Admitted`.
    Admit { lease: Digest, app: AppName, evidence: Der },
    /// Acts under a live lease.
    Leased { lease: Digest, call: Call },
    /// Ends the lease that this token's digest names. Answered by `Done`.
    Release(Secret),

    // Since version 2.
    /// Starts a lease for an instance that tells its wrapper its generation, and that reads every
    /// format of root. Answered by `Admitted`.
    Join { lease: Digest, app: AppName, evidence: Der },
    /// A wrapper's promise to `Locate` the blobs of an instance that cannot. Answered by `Done`.
    Vouch(Secret),
    /// Where the blobs of this token's instance are. Answered by `Located`.
    Locate(Secret),
    /// What a wrapper should find in its store. Answered by `Store`.
    Store(AppName),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Call {
    /// Extends the lease. Answered by `Renewed`.
    Renew,
    /// Has the evidence checked again, for a new certificate. Answered by `Admitted`.
    Reattest { evidence: Der },
    /// Checks a client's chain by the authority's clock, and binds the lease to that user for
    /// good. Answered by `LoggedIn`.
    Login { chain: Vec<Der> },
    /// Answered by `Head`.
    ReadHead,
    /// Answered by `Swapped` or `Moved`.
    Swap { expected: Head, new: Head },
    /// Answered by `Certificate`.
    RenewCertificate { chain: Vec<Der>, request: String },
    /// What a client needs to check this instance's quote. Answered by `Collateral`.
    Collateral { evidence: Der },

    // Since version 2.
    /// Like `Login`, and answered by `Opened`.
    Open { chain: Vec<Der> },
    /// Like `Swap`, with the size of the new database.
    Commit { expected: Head, new: Head, bytes: u64 },
    /// For an application whose accounts need no key of their user's. Answered by `AccountKeys`.
    AccountKeys,
    /// A certificate for a guest of the client who has this `chain`, until a time in Unix seconds.
    /// Answered by `Certificate`.
    Invite { chain: Vec<Der>, request: String, until: u64 },
    /// The right to call a service in the bound user's name. Answered by `Pass`.
    Pass { service: UserName },
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    Admitted(Admission),
    /// `retiring` means that the policy no longer names this code, so it gets no new user.
    Renewed {
        retiring: bool,
        lease_life: Duration,
    },
    /// The vault's secrets come with each login, so a spare holds none and none is stale.
    LoggedIn {
        head: Head,
        vault_secrets: BTreeMap<u32, Secret>,
    },
    Head(Head),
    Swapped {
        may_delete: bool,
    },
    Moved,
    Certificate(RenewedCertificate),
    Collateral(String),
    Done,

    // Since version 2.
    Opened(Box<Opened>),
    Located(Whereabouts),
    Store {
        deployment: Option<Digest>,
        /// Some user of the application has a database, so an empty store is the wrong one.
        is_used: bool,
    },
    /// The bound user's, newest first. There are none until somebody has logged in.
    AccountKeys(Vec<Secret>),
    Pass(Pass),
}

/// The client may come in, and this is their account.
#[derive(Debug, Serialize, Deserialize)]
pub struct Opened {
    pub head: Head,
    pub vault_secrets: BTreeMap<u32, Secret>,
    pub generation: Generation,
    pub terms: Terms,
    /// The authority's time, in Unix seconds.
    pub now: u64,
    /// If the account is a service.
    pub service: Option<Served>,
    /// If the client is an instance: the user to whom that is bound.
    pub sender: Option<UserName>,
}

/// What the owner allows a vault.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Terms {
    /// In bytes.
    pub quota: Option<u64>,
    /// The owner has upgraded the store, and no instance of the first release serves this
    /// application. So a root may have format 2, and a head never goes back within its generation.
    pub is_upgraded: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Whereabouts {
    /// Fixed at the lease's first login.
    pub generation: Option<Generation>,
    /// The account is erased, and every generation below this one is garbage.
    pub erased_below: Option<Generation>,
    /// The latest erasure, even if the account has been reopened since.
    pub erased: Option<Stamp>,
}

#[derive(Serialize, Deserialize)]
pub struct Admission {
    pub domain: Domain,
    /// The serving certificate, then its issuer.
    pub chain: Vec<Der>,
    pub certificate_life: Duration,
    pub lease_life: Duration,
    /// The application's own secrets, by the names in the policy.
    pub secrets: BTreeMap<String, String>,
}

impl fmt::Debug for Admission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Admission").field("domain", &self.domain).finish_non_exhaustive()
    }
}

/// The new contents of a profile's `cert.pem` and `ca.pem`.
#[derive(Debug, Serialize, Deserialize)]
pub struct RenewedCertificate {
    pub cert: String,
    pub ca: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub reason: Reason,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reason {
    /// The request makes no sense, and never will.
    Invalid,
    /// The policy does not allow it, or the client's certificate is expired or revoked.
    Denied,
    /// The lease is over, or can take no user. The instance must end.
    NoLease,
    /// Nothing was done, and the same request may succeed later.
    NotNow,
    /// The authority's state failed. A change may or may not have been made.
    Failed,
}

impl Reason {
    /// A refusal for this reason.
    pub fn because(self, message: impl fmt::Display) -> Refusal {
        Refusal { reason: self, message: message.to_string() }
    }
}
