//! What a kWh and a day cost, at any time.
//!
//! The meter's commands price a household's readings with a [`Tariff`], and its instance prices the
//! bills that it sends to a utility. Both use this crate, so that they agree.

// Internal: see "Libraries" in docs/compatibility.md.
#![doc(hidden)]

mod prices;
mod when;

use jiff::tz::{TimeZone, TimeZoneDatabase};
pub use prices::Tariff;

/// By the rules that are built into the program. In an enclave, the machine's would be the host's.
pub fn zone(name: &str) -> Option<TimeZone> {
    TimeZoneDatabase::bundled().get(name).ok()
}
