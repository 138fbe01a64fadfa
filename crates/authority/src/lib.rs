//! The part of Standby that the owner trusts. It admits instances, issues their certificates,
//! secrets and leases, and keeps each user's head.
//!
//! The [`Rules`] are given the time and the [`state`] with each request, as a [`Scene`]. An
//! [`Office`] provides those two, and [`serve`] only moves messages. With the feature `standalone`
//! there is one office here, over SQLite or etcd. The other is in `standby-member`, whose slim
//! binary leaves that feature out.

// Internal: see "Libraries" in docs/compatibility.md.
#![doc(hidden)]
#![cfg_attr(not(feature = "standalone"), allow(dead_code))]

#[cfg(feature = "standalone")]
pub mod deployment;
pub mod records;
pub mod state;

mod collateral;
#[cfg(feature = "standalone")]
mod config;
mod credentials;
mod error;
mod monitor;
mod office;
mod policy;
mod rules;
mod server;
#[cfg(feature = "standalone")]
mod standalone;
mod turns;

pub use collateral::{Collaterals, expiry as collateral_expiry, explain_expired};
pub use credentials::Kit;
pub use error::Error;
pub use monitor::{Figures, Kind, Monitor};
pub use office::{Caller, Office, Task};
pub use policy::{AppPolicy, GroupPolicy, Platform, Policy};
pub use rules::{Rules, Scene};
pub use server::serve;
pub use turns::MAX_REQUESTS;
#[cfg(feature = "standalone")]
pub use {
    collateral::{Cache, CollateralSource, Pccs},
    config::Config,
    standalone::Authority,
    state::{EtcdConfig, migration::Source},
};

/// The system's clock, as a time since the Unix epoch.
pub fn now() -> std::time::Duration {
    std::time::UNIX_EPOCH.elapsed().unwrap_or_default()
}
