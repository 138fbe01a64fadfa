//! The name of one backup, and of the run that makes it.

use std::{fmt, str::FromStr, time::Duration};

use jiff::{Timestamp, civil::DateTime, tz::TimeZone};

const TIME: &str = "%Y%m%dT%H%M%S%.3fZ";

/// Later backups have greater ids.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct BackupId {
    time: Timestamp,
    /// Tells apart two runs of one millisecond.
    tag: u32,
}

impl BackupId {
    pub(crate) fn new(time: Duration, tag: [u8; 4]) -> Self {
        let time = i64::try_from(time.as_millis())
            .ok()
            .and_then(|it| Timestamp::from_millisecond(it).ok());
        Self { time: time.unwrap_or_default(), tag: u32::from_be_bytes(tag) }
    }

    /// When its run began.
    pub fn time(self) -> Timestamp {
        self.time
    }

    pub(crate) fn since_epoch(self) -> Duration {
        self.time.as_duration().unsigned_abs()
    }
}

impl fmt::Display for BackupId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{:08x}", self.time.strftime(TIME), self.tag)
    }
}

impl FromStr for BackupId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = || {
            let (time, tag) = text.split_once('-')?;
            let time = TimeZone::UTC.to_timestamp(DateTime::strptime(TIME, time).ok()?).ok()?;
            Some(Self { time, tag: u32::from_str_radix(tag, 16).ok()? })
        };
        parse()
            .filter(|id| id.to_string() == text)
            .ok_or("that is no backup's id: `standby store list` shows them")
    }
}
