//! Names and messages that cross a process boundary. Nothing here does I/O.
//!
//! Control messages travel as postcard, which has no field names: a change to any of them needs a
//! new [`Protocol::VERSION`].

// Internal: see "Libraries" in docs/architecture.md.
#![doc(hidden)]

pub mod api;
pub mod authority;
pub mod blobs;
pub mod instance;
pub mod operator;
pub mod pool;
pub mod storage;

mod bytes;
mod names;
mod protocol;

pub use bytes::{Der, Digest, NotHex, Secret, random_bytes};
pub use names::{AppName, Domain, InvalidName, Role, UserName};
pub use protocol::Protocol;
