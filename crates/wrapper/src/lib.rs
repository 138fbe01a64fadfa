//! Keeps one machine's pool of instances, arbitrates routers' claims, and moves blobs.
//!
//! It knows no application: a [`Launcher`] says what to run. The rules are those of
//! [`standby_routing_core::pool::Pool`]; this crate gives them processes, sockets and a clock.

// Internal: see "Libraries" in docs/compatibility.md.
#![doc(hidden)]

mod api;
mod blobs;
mod calls;
mod config;
mod epc;
mod garbage;
mod home;
mod input;
mod keeper;
mod listen;
mod process;
mod routers;
mod scratch;
mod spill;
mod supervise;
mod wrapper;

pub use config::{Config, Error, Launcher, Leases};
pub use keeper::InstanceStatus;
pub use standby_routing_core::pool::State;
pub use wrapper::Wrapper;
