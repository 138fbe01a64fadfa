//! Preparing and running an instance under Gramine.

mod bundle;
mod libraries;
mod log;
mod tools;

pub(crate) use bundle::{Bundle, Version};
pub(crate) use log::Log;
pub(crate) use tools::find;
