//! A client of Standby's smart-meter application, with file import and export.

pub mod export;
pub mod import;
mod reading;

pub use reading::Reading;
