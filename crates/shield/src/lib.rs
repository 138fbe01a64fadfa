//! Runs an unmodified program as a Standby instance, as a [`Program`] file describes it.
//!
//! ```text
//! client ──TLS──▶ shield ──plain──▶ program
//!                   └──▶ warden ──starts and ends──┘
//! ```
//!
//! With `files = "vault"`, `standby-inner-shield` runs the program instead. It takes the file, the
//! [`Board`], the [`relay`] and the reading of output from here.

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
mod plain_files;
mod steward;

mod account;
mod workspace;

mod process;
mod reaper;
mod warden;

mod board;
mod program;

pub use board::Board;
pub use erase::{erase, has_data};
pub use output::follow;
pub use plain_files::PlainFiles;
pub use program::{
    Compaction, DATA_VARIABLE, HERE_VARIABLE, InVault, Mistake, PATH, Placeholder, Program, Start,
    TEXT_VARIABLE, Template, Values,
};
pub use relay::{Limits, relay, turn_away};
pub use start::run;
