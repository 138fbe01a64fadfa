//! What an owner does to users' stored data, with none of their keys.
//!
//! A [`Site`] is a deployment as its owner reaches it: the authority and the store. Its methods are
//! the orders. An [`Archive`] is a place that holds backups. Every call blocks. Any number may run
//! at once, and any may be killed and run again, because of three rules:
//!
//! 1. Whatever could move a head backwards copies the blobs into a new generation first.
//! 2. Heads change one at a time, each only if no other order has changed it meanwhile.
//! 3. Only garbage is deleted, and a restore or a recovery deletes nothing.
//!
//! `docs/storage-design.md` says why these are enough, and `tests/model` tries to break them.

// Internal: see "Libraries" in docs/compatibility.md.
#![doc(hidden)]

pub mod places;

mod archive;
mod backup;
mod backup_id;
mod check;
mod collect;
mod doubt;
mod erase;
mod error;
mod gravestone;
mod home;
mod install;
mod manifest;
mod origin;
mod pause;
mod prune;
mod recover;
mod restore;
mod runner;
mod secrets;
mod shelf;
mod site;
mod undo;
mod unsaved;
mod verdict;
mod verify;

pub use archive::{Archive, Which};
pub use backup::BackedUp;
pub use backup_id::BackupId;
pub use check::Checked;
pub use collect::Collected;
pub use doubt::Doubt;
pub use erase::{Erased, reopen, tombstone};
pub use error::Error;
pub use origin::{claim_for_wrapper, identify};
pub use prune::Pruned;
pub use recover::{Choices, Recovered};
pub use restore::{Plan, Restored, Whom};
pub use runner::Runner;
pub use site::Site;
pub use undo::Undone;
