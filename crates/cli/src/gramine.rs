//! Preparing and running an instance under Gramine.

mod bundle;
mod host;
mod libraries;
mod log;
mod size;
mod tools;

pub(crate) use bundle::{Bundle, Options};
pub(crate) use host::Host;
pub(crate) use log::Log;
pub(crate) use tools::find;
