//! The part of Standby that the owner trusts. It admits instances, issues their certificates,
//! secrets and leases, and keeps each user's head.
//!
//! The rules take the time as an argument and reach storage through one small trait; the server
//! only moves messages.

// Internal: see "Libraries" in docs/compatibility.md.
#![doc(hidden)]

pub mod deployment;

mod collateral;
mod config;
mod credentials;
mod error;
mod monitor;
mod policy;
mod records;
mod rules;
mod server;
mod state;
mod turns;

pub use collateral::{CollateralSource, Pccs, expiry as collateral_expiry, explain_expired};
pub use config::Config;
pub use error::Error;
pub use monitor::Monitor;
pub use policy::{AppPolicy, Platform, Policy};
pub use rules::Authority;
pub use server::serve;
pub use state::EtcdConfig;

/// The system's clock, as a time since the Unix epoch.
pub fn now() -> std::time::Duration {
    std::time::UNIX_EPOCH.elapsed().unwrap_or_default()
}
