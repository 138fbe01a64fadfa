//! Runs an unmodified program as a Standby instance, as a [`Program`] file describes it.
//!
//! ```text
//! client ──TLS──▶ shield ──plain──▶ program
//!                   └──▶ warden ──starts and ends──┘
//! ```

// Internal: see "Libraries" in docs/compatibility.md.
#![doc(hidden)]

// From the outside in.
mod start;

mod passthrough;
mod relay;
mod shield;

mod endpoint;
mod erase;
mod output;
mod steward;

mod account;
mod workspace;

mod process;
mod reaper;
mod warden;

mod board;
mod program;

pub use erase::{erase, has_data};
pub use program::{Mistake, Program};
pub use start::run;
