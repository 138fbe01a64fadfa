//! Keys, certificates, who a peer is, and the one rustls provider.
//!
//! There are three separate sets of roots, one for each [`Purpose`], so that the authority, an
//! instance and a client can never stand in for one another.
//!
//! | To | Use |
//! |---|---|
//! | Set up either end of a connection | [`tls`], with a [`Key`] and [`Roots`] |
//! | Learn which user and role a certificate names | [`ClientVerifier`], which gives a [`Client`] |
//! | Make a certificate | `issue` |
//! | Keep a key on a disk | `files` |
//!
//! The last two need the feature `issue`, which an instance's binary leaves out.

// Internal: see "Libraries" in docs/compatibility.md.
#![doc(hidden)]

pub mod tls;

mod client;
mod error;
mod hybrid;
mod key;
mod provider;
mod roots;
mod subject;
mod validity;

#[cfg(feature = "issue")]
pub mod files;
#[cfg(feature = "issue")]
pub mod issue;

pub use client::{Client, ClientVerifier};
pub use error::Error;
pub use key::{Key, verify_signature};
pub use provider::provider;
pub use roots::{Chain, Purpose, Roots, chain_in, first_in_pem, read_chain};
pub use validity::is_valid_at;
