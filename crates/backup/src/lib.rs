//! What an owner does to all users' stored data, with none of their keys.
//!
//! [`back_up`] copies a running system, [`restore`] goes back to such a copy, [`recover`] rebuilds
//! lost heads from the store alone, and [`erase`] removes one account. Every call blocks, and any
//! that fails can be made again. `docs/storage.md` has the procedures.

// Internal: see "Libraries" in docs/compatibility.md.
#![doc(hidden)]

mod backup;
mod choice;
mod doubt;
mod erase;
mod error;
mod manifest;
mod origin;
mod pause;
mod plan;
mod recover;
mod restore;
mod roots;
mod secrets;
mod store;
mod unsaved;
mod update;
mod verify;

pub use backup::{BackedUp, Destination, MARKER, back_up, check_destination, is_backup};
pub use choice::Choices;
pub use doubt::Doubt;
pub use erase::{Erased, erase};
pub use error::Error;
pub use plan::{Plan, plan_restore};
pub use recover::{Recovered, recover};
pub use restore::{Restored, restore};
pub use store::Store;
pub use verify::verify;
