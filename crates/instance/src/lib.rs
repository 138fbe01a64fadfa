//! What every instance does, whatever it serves: admission, handshakes, and binding one user.
//!
//! It is shared by `standby-enclave-runtime` and `standby-shield`, and changes with them.
//! Applications use one of those two.

// In the order of an instance's life.
mod start;

mod lease;
mod life;

mod handshake;
mod hello;

mod service;
mod task;

pub use handshake::{Authenticated, Hello, Peer, linger};
pub use lease::{Grant, Lease, unexpected};
pub use service::{Presence, Service};
pub use start::run;

/// Why an instance could not start. The wrapper shows it.
pub type Failure = Box<dyn std::error::Error + Send + Sync>;
