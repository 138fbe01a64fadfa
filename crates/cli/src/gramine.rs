//! Preparing and running an instance under Gramine.

mod bundle;
mod host;
pub(crate) mod libraries;
mod log;
mod size;
mod tools;

pub(crate) use bundle::{Bundle, Options};
pub(crate) use host::Host;
pub(crate) use log::{Log, is_routine};
pub(crate) use tools::find;
