//! Lets a program that knows nothing of Standby use an instance. `standby connect` runs it.
//!
//! ```text
//! a stock client ──plain, on this machine──▶ bridge ──TLS, with a profile──▶ router ──▶ instance
//! ```
//!
//! The [`listener`] takes local connections. For an application that speaks HTTP, [`http`] logs in
//! and passes each request on. For an unmodified program, [`raw`] only passes bytes.

// Internal: see "Libraries" in docs/compatibility.md.
#![doc(hidden)]

#[macro_use]
extern crate standby_terminal;

pub mod http;
pub mod listener;
pub mod raw;
