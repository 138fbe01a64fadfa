//! What every instance does, whatever it serves: admission, handshakes, and binding one user.
//!
//! ```text
//! starting ──admitted──▶ ready ◀──▶ reserved ──handshake──▶ active ──▶ gone
//! ```
//!
//! [`run`] takes a process through that life. It reports each step to the wrapper, and keeps the
//! [`Lease`], through which every call to the authority goes. Once a user has finished a handshake,
//! no other user ever gets in.
//!
//! What happens after the handshake is up to an [`Occupant`]. `standby-enclave-runtime` has one that
//! speaks HTTP, and the two shields have ones that pass bytes to a program. All that an instance
//! holds for its clients is a [`Charge`] against a [`Share`] of one budget.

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
