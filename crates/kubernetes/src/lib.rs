//! Standby on Kubernetes: the list of wrappers that a router follows, and the wrappers' autoscaler.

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
