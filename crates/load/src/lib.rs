//! Simulated meters and customers that time a deployment and check its answers.
//!
//! A [`Workload`] becomes a timetable of [`Visit`]s. A [`Load`] gives their users some readings,
//! plays the timetable, and then reads everything back in new sessions. Each step gives a [`Report`].

// Internal: see "Libraries" in docs/compatibility.md.
#![doc(hidden)]

mod alarms;
mod error;
mod history;
mod load;
mod report;
mod user;
mod workload;

pub use error::Error;
pub use history::DEVICE;
pub use load::{Control, Load};
pub use report::{Latencies, Operation, Report, Sample};
pub use workload::{Visit, Work, Workload};
