//! The three kinds of service that a household can share with. Each file has both sides of one.
//!
//! A message says all that is true of a span of time, in place of whatever was said of it before.
//! So sending it twice does no harm, and a correction, a deletion and a restore are all mended alike.

mod alarms;
mod billed;
mod billing;
mod owed;
mod report;
mod statement;
mod totals;

use standby_enclave_runtime::{Service, ServiceKind};

pub(crate) use self::owed::note_change;
use self::{alarms::Alarms, billing::Billing, totals::Totals};

const MESSAGES_AT_ONCE: usize = 16;

pub(crate) fn kinds() -> Vec<Box<dyn ServiceKind>> {
    vec![Box::new(Billing), Box::new(Totals), Box::new(Alarms)]
}

fn zone(service: &Service) -> &str {
    service.setting("timezone").unwrap_or("UTC")
}
