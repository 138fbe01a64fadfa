//! Routes each TLS connection to its user's instance, without ending TLS.
//!
//! Connections live on threads of the router's own, each with an event loop. Following wrappers and
//! keeping time are tasks on the caller's tokio runtime. They meet at the hub, which holds the
//! [`standby_routing_core::dispatch::Dispatcher`].

// Internal: see "Libraries" in docs/compatibility.md.
#![doc(hidden)]

mod config;
mod hello;
mod hub;
mod links;
mod proxy;
mod rejection;
mod relay;
mod router;
mod status;

pub use config::{Config, Error, Limits, Listing};
pub use router::Router;
pub use standby_proto::pool::Capacity;
pub use status::{Status, WrapperStatus};
