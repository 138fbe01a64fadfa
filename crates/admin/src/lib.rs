//! The plain-HTTP admin endpoint of a router or a wrapper.
//!
//! Off loopback every request but a health probe needs the token. On loopback the danger is a web
//! page in the operator's browser, so requests from other sites and for other hosts are refused.

// Internal: see "Libraries" in docs/compatibility.md.
#![doc(hidden)]

pub mod metrics;

mod guard;
mod replies;
mod server;

pub use guard::Guard;
pub use replies::{probes, problem};
pub use server::{Error, serve};
