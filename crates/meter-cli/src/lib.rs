//! The smart meter's commands: a module for each, with its `Args` and its `run`.
//!
//! The `standby` binary finds the profile, and hands each command a client. What a library user
//! could want too is in `standby-meter-client`. The dashboard's page is in `page`, beside `src`.

// Internal: see "Libraries" in docs/compatibility.md.
#![doc(hidden)]

#[macro_use]
extern crate standby_terminal;

pub mod alarm;
pub mod average;
mod cost;
pub mod dashboard;
pub mod delete;
pub mod export;
mod extent;
pub mod import;
pub mod meter;
mod series;
pub mod tariff;
pub mod times;
pub mod watch;
mod webhook;
