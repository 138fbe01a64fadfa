//! Standby on Kubernetes: the list of wrappers that a router follows, and the wrappers' autoscaler.
//!
//! A [`Cluster`] is one namespace. A router asks it to watch the wrappers' Pods, and keeps the last
//! whole list while the API server is away.
//!
//! A [`Scaler`] asks each wrapper how busy it is, and sets their Deployment's replicas within the
//! bounds of a [`Scaling`]. That decision is a state machine with no I/O, in `scaling`.
//!
//! Only starting can fail. After that, both wait out every failure.

// Internal: see "Libraries" in docs/compatibility.md.
#![doc(hidden)]

mod cluster;
mod error;
mod pods;
mod scaler;
mod scaling;
mod watcher;

pub use cluster::Cluster;
pub use error::Error;
pub use scaler::Scaler;
pub use scaling::Scaling;
