//! The keys and values of the authority's state. Values are JSON, and times are Unix seconds
//! unless they are a `Duration`.
//!
//! A record that is read and written back refuses unknown fields, so that an older replica never
//! drops what a newer one has put there.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};
use standby_attest::Genuine;
use standby_proto::{
    AppName, Digest, Role, UserName,
    operator::Account,
    orders::{Mark, Placed, Record},
    storage::{Contents, Generation, Head, Stamp},
};

/// The text of the policy in force.
pub const POLICY: &str = "policy";
/// The epoch of an account with no head. Absent until the owner says whether the store is new.
pub(crate) const EPOCH: &str = "epoch";
/// The latest epoch that was handed out, whether or not any head has it.
pub(crate) const EPOCH_GIVEN: &str = "epoch-given";
/// Present from the first order on lost heads until one has gone through every account.
pub const UNSETTLED: &str = "unsettled";
/// Present if every enrolled user is under [`USERS`].
pub(crate) const KNOWS_EVERYONE: &str = "knows-everyone";
/// A list of [`Unfinished`].
pub(crate) const ORDERS: &str = "orders";
/// The number of the next entry under [`AUDIT`].
pub(crate) const AUDIT_NEXT: &str = "audit-next";
/// A [`Freeze`].
pub(crate) const FREEZE: &str = "freeze";
/// A [`Pauses`].
pub(crate) const PAUSES: &str = "pauses";
/// The time given to the latest enrolment or revocation.
pub(crate) const CLOCK: &str = "clock";
pub(crate) const LEASES: &str = "lease/";
pub const HEADS: &str = "head/";
pub const USERS: &str = "user/";
pub const AUDIT: &str = "audit/";

/// For each backup in progress, when its pause of deletion ends.
pub(crate) type Pauses = BTreeMap<u64, u64>;

/// No head has moved since this was put. Whoever finds that it has run out deletes it.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Freeze {
    /// The one that is being made.
    pub(crate) epoch: u64,
    pub(crate) until: u64,
}

/// A [`Lease`].
pub(crate) fn lease(id: Digest) -> String {
    format!("{LEASES}{id}")
}

/// How many leases one stripe of `app` counts.
pub(crate) fn lease_count(app: &AppName, stripe: u8) -> String {
    format!("lease-count/{app}/{stripe}")
}

/// A [`Pin`]. A lease without one is that of a wrapper which knows only the first generation.
pub(crate) fn pin(lease: Digest) -> String {
    format!("pin/{lease}")
}

/// Whether `key` is that of a lease, or of a record that goes with leases.
pub fn concerns_leases(key: &str) -> bool {
    [LEASES, "lease-count/", "pin/"].iter().any(|folder| key.starts_with(folder))
}

/// Until when an instance of the first release may be serving `app`.
pub(crate) fn first_release(app: &AppName) -> String {
    format!("first-release/{app}")
}

/// A list of [`Enrolled`].
pub(crate) fn user(user: &UserName) -> String {
    format!("{USERS}{user}")
}

/// Each a [`StoredHead`]. They are filed under [`EPOCH`], which the first release's restores replace.
pub(crate) fn heads(epoch: u64) -> String {
    format!("{HEADS}{epoch}/")
}

pub(crate) fn head(epoch: u64, of: &Account) -> String {
    format!("{}{of}", heads(epoch))
}

/// A [`Revoked`].
pub(crate) fn revoked(user: &UserName) -> String {
    format!("revoked/{user}")
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Lease {
    pub(crate) app: AppName,
    /// The instance's TLS key, which alone may use the lease.
    pub(crate) key: Digest,
    pub(crate) attested: Genuine,
    /// When its certificate ends. No renewal goes past this without fresh evidence.
    pub(crate) attested_until: u64,
    pub(crate) expires: u64,
    pub(crate) suspended: bool,
    pub(crate) user: Option<UserName>,
    /// Where it is counted.
    pub(crate) stripe: u8,
}

/// Which of a user's enrolments no longer count.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Revoked {
    pub(crate) all_before: Duration,
    pub(crate) role_before: BTreeMap<Role, Duration>,
    pub(crate) enrolments: Vec<u128>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Pin {
    /// Otherwise the instance is of the first release, and its wrapper has vouched for it.
    pub(crate) has_joined: bool,
    pub(crate) generation: Option<Generation>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Enrolled {
    pub(crate) enrolment: u128,
    pub(crate) role: Role,
    pub(crate) expires: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Unfinished {
    /// Of its name and its subject.
    pub(crate) digest: Digest,
    pub(crate) id: u64,
    pub(crate) undoes: Option<u64>,
    /// The number of its latest run in the audit log.
    pub(crate) entry: u64,
}

/// A [`Record`]. The first release wrote only the first three fields, and ignores the rest.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StoredHead {
    epoch: u64,
    version: u64,
    contents: Contents,
    #[serde(default)]
    generation: Generation,
    #[serde(skip_serializing_if = "Option::is_none")]
    bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    erased: Option<Stamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    mark: Option<Mark>,
}

impl From<Record> for StoredHead {
    fn from(Record { now, erased, mark }: Record) -> Self {
        let Placed { head: Head { epoch, version, contents }, generation, bytes } = now;
        Self { epoch, version, contents, generation, bytes, erased, mark }
    }
}

impl From<StoredHead> for Record {
    fn from(stored: StoredHead) -> Self {
        let StoredHead { epoch, version, contents, generation, bytes, erased, mark } = stored;
        let head = Head { epoch, version, contents };
        // The first release kept no date of an erasure, but only a reopening left such an empty head.
        let was_reopened =
            contents == Contents::Empty && version > 0 && generation == Generation::FIRST;
        let erased =
            erased.or((was_reopened || contents == Contents::Erased).then_some(head.stamp()));
        Self { now: Placed { head, generation, bytes }, erased, mark }
    }
}
