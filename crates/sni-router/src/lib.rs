//! Routes each TLS connection to its user's instance, without ending TLS.
//!
//! Connections live on threads of the router's own, each with an event loop. Following wrappers and
//! keeping time are tasks on the caller's tokio runtime. They meet at the hub, which holds the
//! [`standby_routing_core::dispatch::Dispatcher`].
//!
//! [`Router::start`] takes a [`Config`] and a listener. A connection then passes through these:
//!
//! | Step | Where |
//! |---|---|
//! | It is accepted, and dealt to a thread | `relay/acceptor`, `relay/worker` |
//! | Its hello is read, up to the user's name | `relay/greeting`, `proxy`, `hello` |
//! | The dispatcher finds or claims an instance | `hub`, `links` |
//! | The hello is replayed, and bytes move both ways | `relay/connection`, `relay/flow` |
//! | Or it is told why not | `rejection` |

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
