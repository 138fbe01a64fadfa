//! A client of Standby's smart-meter application, with file import and export.
//!
//! The importer is the feature `import`, which is on by default. Turn it off to do without its dependencies.
//!
//! [`MeterSession`] adds the meter's calls to any session of [`client`].
//!
//! ```no_run
//! # async fn example() -> Result<(), standby_meter_client::client::Error> {
//! use standby_meter_client::{MeterSession, Reading, Selection, client::{Client, Profile}};
//!
//! let client = Client::new(Profile::load("alice/customer".as_ref())?)?;
//! let mut session = client.login().await?;
//! session.write_readings(&[Reading::at(1_700_000_000).with_power(1.5)]).await?;
//! println!("{} readings", session.average(&Selection::default()).await?.count);
//! session.logout().await
//! # }
//! ```
//!
//! [`series()`] gives figures by the days or months of a time zone, and a [`Watch`] follows alarms
//! through expired sessions.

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
