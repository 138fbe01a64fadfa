//! Names and messages that cross a process boundary. Nothing here does I/O.
//!
//! Control messages travel as postcard, which has no field names, so no released message may change.
//! A new [`Protocol::VERSION`] adds variants to the end of an enum, and nothing else.
//!
//! **A listener keeps every version that was ever released, and is upgraded before its callers.**
//! Applications and pinned enclaves are not rebuilt, so they speak version 1 of [`instance`],
//! [`blobs`] and [`authority`] for ever. A request is therefore answered only by variants as old as
//! itself. The JSON of [`instance::Boot`] and [`instance::Description`] has no version, and may
//! only gain fields that either side can do without.
//!
//! `crates/channel/tests/released` holds the bytes of every released message.

// Internal: see "Libraries" in docs/compatibility.md.
#![doc(hidden)]

pub mod api;
pub mod authority;
pub mod blobs;
pub mod instance;
pub mod operator;
pub mod orders;
pub mod people;
pub mod pool;
pub mod sharing;
pub mod storage;

mod bytes;
mod names;
mod protocol;

pub use bytes::{Der, Digest, NotHex, Secret, random_bytes};
pub use names::{AppName, Domain, InvalidName, Role, UserName};
pub use protocol::Protocol;
