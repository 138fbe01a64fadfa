//! Services and guests: the two ways in which a user lets somebody else see their data.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Der, Digest, Role, Secret};

/// Of whoever runs a service.
pub const UTILITY_ROLE: &str = "utility";
/// Of somebody whom a user has invited to read.
pub const GUEST_ROLE: &str = "standby-guest";
/// Of a user's instance, when it calls a service.
pub const SENDER_ROLE: &str = "standby-sender";

/// Whether only the authority gives this role, and never an operator.
pub fn is_reserved(role: &Role) -> bool {
    [GUEST_ROLE, SENDER_ROLE].contains(&role.as_str())
}

/// All that is fixed when a service is made. It is the service's entry in the policy.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Charter {
    /// One that its application knows.
    pub kind: String,
    /// Random, so that a later service of the same name inherits no consent.
    pub id: Digest,
    /// How many users a figure must cover before the service shows it.
    pub at_least: u32,
    /// The store's when it was made. In any later one, it has been restored or erased.
    pub epoch: u64,
    /// Whatever else its kind needs.
    #[serde(default)]
    pub settings: BTreeMap<String, String>,
}

impl Charter {
    /// Names it in a share, and goes into its vault's key. So under any other charter, the service
    /// has neither its users' consent nor its data.
    pub fn digest(&self) -> Digest {
        let Self { kind, id, at_least, epoch, settings } = self;
        let mut bytes = [&id.0[..], &at_least.to_be_bytes(), &epoch.to_be_bytes()].concat();
        let settings = settings.iter().flat_map(|(name, value)| [name, value]);
        for text in std::iter::once(kind).chain(settings) {
            bytes.extend((text.len() as u64).to_be_bytes());
            bytes.extend(text.as_bytes());
        }
        Digest::of(&bytes)
    }
}

/// What the instance that is bound to a service is told.
#[derive(Debug, Serialize, Deserialize)]
pub struct Served {
    pub charter: Charter,
    /// Of its vault, newest first.
    pub keys: Vec<Secret>,
}

/// What a user's instance needs to call a service.
#[derive(Debug, Serialize, Deserialize)]
pub struct Pass {
    pub charter: Charter,
    /// A client certificate for the instance's own key, and its issuer.
    pub chain: Vec<Der>,
    /// The roots of instances' certificates, as PEM.
    pub roots: String,
    /// The authority's time, in Unix seconds, by which to judge those.
    pub now: u64,
}
