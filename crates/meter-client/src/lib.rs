//! A client of Standby's smart-meter application, with file import and export.

mod calls;
pub mod export;
pub mod import;
mod reading;

pub use calls::{Alarm, Average, Direction, MAX_BATCH, MeterSession, Metric, Selection};
pub use reading::Reading;
