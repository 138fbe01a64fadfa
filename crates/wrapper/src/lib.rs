//! Keeps one machine's pool of instances, arbitrates routers' claims, and moves blobs.
//!
//! It knows no application: a [`Launcher`] says what to run. The rules are those of
//! [`standby_routing_core::pool::Pool`]; this crate gives them processes, sockets and a clock.
//!
//! A [`Wrapper`] is not trusted. It sees only ciphertext, and the worst that it can do is deny service.
//!
//! | To follow | Read |
//! |---|---|
//! | A router's claim | `routers`, `keeper` |
//! | An instance, from its launch to its end | `supervise`, `process`, `input` |
//! | A blob, on its way to the store | `blobs`, `home`, `calls` |
//! | What a commit or a crash leaves behind | `garbage`, `spill` |
//! | An operator's request | `api` |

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
