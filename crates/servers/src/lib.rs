//! Runs each of Standby's servers as a process: from its options to its last connection.
//!
//! A server's work is in a crate of its own, which knows nothing of flags, ports or signals. A module
//! here gives it those. It binds every port first, so that a mistake starts nothing. It then prints
//! the addresses, serves its [`AdminPort`], and drains when it is asked to stop.
//!
//! [`Command`] names the servers, and [`run`] runs one. `standby-dev` runs them all in one process,
//! and shares the [`WrapperFactory`] for that.

// Internal: see "Libraries" in docs/compatibility.md.
#![doc(hidden)]

#[macro_use]
extern crate standby_terminal;

pub mod authority;
pub mod listen;
pub mod member;

mod admin_port;
mod cluster;
mod heap;
mod router;
mod router_host;
mod runtime;
mod scaler;
mod store_watch;
mod wrapper;
mod wrapper_factory;

use admin_port::announce;
pub use admin_port::{AdminPort, read_token};
use anyhow::Result;
pub use runtime::{every_core, on_every_core};
pub use wrapper_factory::{PoolArgs, WrapperFactory};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run a router, which hands each connection to its user's instance
    Router(router::Args),
    /// Run a wrapper, which keeps this machine's pool of instances
    Wrapper(Box<wrapper::Args>),
    /// Run the authority, which admits instances and keeps each user's head
    Authority(authority::Args),
    /// Run one member of an authority that is a group of enclaves, and needs no trusted machine
    Member(member::Args),
    /// On Kubernetes, add wrappers when the pools run short and remove them when demand falls
    Scaler(scaler::Args),
}

pub fn run(command: Command) -> Result<()> {
    match command {
        Command::Router(args) => on_every_core(router::run(args)),
        Command::Wrapper(args) => on_every_core(wrapper::run(*args)),
        Command::Authority(args) => on_every_core(authority::run(args)),
        Command::Member(args) => on_every_core(member::run(args)),
        Command::Scaler(args) => on_every_core(scaler::run(args)),
    }
}
