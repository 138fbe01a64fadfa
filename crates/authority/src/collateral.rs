//! Intel's collateral, against which quotes are checked. Intel signs it, so its source needs no trust.

#[cfg(feature = "standalone")]
mod cache;
mod expiry;
#[cfg(feature = "standalone")]
mod https;
#[cfg(feature = "standalone")]
mod pccs;

use std::{sync::Arc, time::Duration};

pub(crate) use expiry::issued;
pub use expiry::{expiry, explain_expired};
use standby_attest::{Collateral, PlatformId};
#[cfg(feature = "standalone")]
pub use {
    cache::{Cache, CollateralSource},
    pccs::Pccs,
};

pub trait Collaterals: Send + Sync {
    /// The latest to be had. It may block.
    fn get(&self, platform: &PlatformId, now: Duration) -> Result<Arc<Collateral>, String>;

    /// When that of each platform in use expires.
    fn expiries(&self, _now: Duration) -> Vec<(String, Duration)> {
        Vec::new()
    }
}
