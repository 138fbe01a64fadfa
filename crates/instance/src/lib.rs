//! What every instance does, whatever it serves: admission, handshakes, and binding one user.

// Internal: see "Libraries" in docs/compatibility.md.
#![doc(hidden)]

// In the order of an instance's life.
mod start;

mod lease;
mod life;

mod handshake;
mod records;
mod wire;

mod budget;
mod call;
mod occupant;
mod task;

pub use budget::{Charge, Share};
pub use call::Way;
pub use handshake::{Authenticated, Hello, Peer, TlsStream};
pub use lease::{Grant, Lease, unexpected};
pub use occupant::{Occupant, Presence};
pub use start::{Process, log_to, read_boot, run, run_in};

/// Why an instance could not start. The wrapper shows it.
pub type Failure = Box<dyn std::error::Error + Send + Sync>;
