//! Preparing and running an instance under Gramine.

mod bundle;
mod host;
pub(crate) mod libraries;
mod log;
mod size;
mod tools;

pub use bundle::{Bundle, Options};
pub use host::Host;
pub use log::{Log, is_routine};
pub use tools::find;
