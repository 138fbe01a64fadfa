//! What every command needs: where its words go, how it is stopped, and how it holds a session.

// Internal: see "Libraries" in docs/compatibility.md.
#![doc(hidden)]

#[macro_use]
pub mod output;
pub mod session;
pub mod shutdown;
pub mod whole_file;
