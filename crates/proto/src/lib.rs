//! Names and messages that cross a process boundary. Nothing here does I/O.
//!
//! Control messages travel as postcard, which has no field names: a change to any of them needs a
//! new [`Protocol::VERSION`]. That includes a new variant, and a new order of variants or fields.
//!
//! **A listener keeps every version that was ever released, and is upgraded before its callers.**
//! Applications and pinned enclaves are not rebuilt, so they speak version 1 of [`instance`],
//! [`blobs`] and [`authority`] for ever. A new version therefore gets types of its own, beside the
//! old ones. The JSON of [`instance::Boot`] and [`instance::Description`] has no version, and may
//! only gain fields that either side can do without.
//!
//! `crates/channel/tests/released` holds the bytes of every released message.

// Internal: see "Libraries" in docs/compatibility.md.
#![doc(hidden)]

pub mod api;
pub mod authority;
pub mod blobs;
pub mod instance;
pub mod layout;
pub mod operator;
pub mod pool;
pub mod storage;

mod bytes;
mod names;
mod protocol;

pub use bytes::{Der, Digest, NotHex, Secret, random_bytes};
pub use names::{AppName, Domain, InvalidName, Role, UserName};
pub use protocol::Protocol;
