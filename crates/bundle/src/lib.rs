//! Gathers all that an enclave will run, so that it can be measured, signed and started.
//!
//! An [`Application`] is what a binary says of itself: its name and its roles. A
//! [`gramine::Bundle`] is a directory with that binary, its libraries and a manifest, from which
//! Gramine starts an enclave. [`gramine::Host`] checks whether a machine could.
//!
//! An unmodified program says nothing of itself, so its file does. [`shielded::Contents`] finds
//! every file that it needs, and [`shielded::rehearse`] tries it once with the shield inside.
//!
//! None of this runs in an enclave. A fault here gives a measurement that no policy accepts.

// Internal: see "Libraries" in docs/compatibility.md.
#![doc(hidden)]

#[macro_use]
extern crate standby_terminal;

mod application;
pub mod gramine;
pub mod shielded;

pub use application::Application;
