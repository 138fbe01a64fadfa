//! The keys and values of the authority's state. Values are JSON, and times are Unix seconds
//! unless they are a `Duration`.
//!
//! A record that is read and written back refuses unknown fields, so that an older replica never
//! drops what a newer one has put there.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};
use standby_attest::Genuine;
use standby_proto::{AppName, Digest, Role, UserName, operator::Account};

/// The text of the policy in force.
pub(crate) const POLICY: &str = "policy";
/// The current epoch. Absent until the owner says whether the store is new.
pub(crate) const EPOCH: &str = "epoch";
/// The latest epoch that was given to a restore or a recovery, whether or not it began.
pub(crate) const EPOCH_GIVEN: &str = "epoch-given";
/// A [`Freeze`].
pub(crate) const FREEZE: &str = "freeze";
/// A [`Pauses`].
pub(crate) const PAUSES: &str = "pauses";
/// The time given to the latest enrolment or revocation.
pub(crate) const CLOCK: &str = "clock";
pub(crate) const LEASES: &str = "lease/";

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

/// Heads are filed by epoch, so that a restore replaces all of them in one write.
pub(crate) fn heads(epoch: u64) -> String {
    format!("head/{epoch}/")
}

pub(crate) fn account(account: &Account) -> String {
    format!("{}/{}", account.app, account.user)
}

pub(crate) fn head(epoch: u64, of: &Account) -> String {
    heads(epoch) + &account(of)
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
