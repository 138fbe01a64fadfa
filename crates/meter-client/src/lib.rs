//! A client of Standby's smart-meter application, with file import and export.
//!
//! The importer is the feature `import`, which is on by default. Turn it off to do without its dependencies.

mod alarm;
mod bucket;
mod calls;
pub mod export;
#[cfg(feature = "import")]
pub mod import;
mod reading;
mod series;
mod watch;

pub use alarm::{Alarm, Crossing, Direction, Metric, StoredAlarm};
pub use bucket::{Bucket, Summary};
pub use calls::{Average, Device, MAX_BATCH, MeterSession, Page, Selection};
pub use jiff::tz::TimeZone;
pub use reading::Reading;
#[doc(hidden)]
pub use series::between;
pub use series::series;
pub use standby_client as client;
#[doc(inline)]
pub use standby_moment::Period;
pub use watch::{News, Seen, Watch};
