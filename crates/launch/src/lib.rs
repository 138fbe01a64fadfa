//! Decides what an instance is, and how its process is started.
//!
//! [`LaunchArgs`] holds the options that say so: a [`BuiltIn`] application, a binary, an enclave's
//! directory, or an unmodified program's file. It checks them, and prepares a [`Launch`], which a
//! wrapper then asks for the command of each new process. That runs natively or under Gramine, as
//! its [`Kind`] says. Standby's own enclaves, a member and the router, start the same way, through
//! [`OwnEnclave`].
//!
//! Without SGX no processor measures the code, so a `Launch` does. With it, [`BuildArgs`] makes and
//! signs the enclave beforehand.

// Internal: see "Libraries" in docs/compatibility.md.
#![doc(hidden)]

mod build;
mod built_in;
mod launch;
mod launcher;
mod measurement;
mod own_enclave;
mod program;

pub use build::{BuildArgs, Built};
pub use built_in::BuiltIn;
pub use launch::Launch;
pub use launcher::{Kind, LaunchArgs};
pub use own_enclave::OwnEnclave;
pub use program::ProgramArgs;
