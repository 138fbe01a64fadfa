//! The periods by which a service or a guest sees a household's energy.

use std::ops::Range;

use jiff::{Timestamp, tz::TimeZone};
use standby_enclave_runtime::{ApiError, ErrorCode};
use standby_moment::Period;

use crate::fields::END_OF_TIME;

pub(crate) struct Calendar {
    period: Period,
    zone: TimeZone,
}

impl Calendar {
    pub(crate) fn new(period: &str, zone: &str) -> Result<Self, ApiError> {
        let unknown =
            |what| ErrorCode::BadRequest.because(format!("{what} that this instance knows"));
        Ok(Self {
            period: period.parse().map_err(|_| unknown(format!("{period:?} is no period")))?,
            zone: standby_tariff::zone(zone)
                .ok_or_else(|| unknown(format!("{zone:?} is no time zone")))?,
        })
    }

    /// The period that holds `time`, as far as there can be readings in it.
    pub(crate) fn around(&self, time: i64) -> Range<i64> {
        let around = self.period.around(time.clamp(0, END_OF_TIME - 1), &self.zone);
        let (start, end) = around.expect("the calendar goes on for thousands of years more");
        start.max(0)..end.min(END_OF_TIME)
    }

    /// The first edge that is not before `time`.
    pub(crate) fn edge_from(&self, time: i64) -> i64 {
        if time <= 0 { 0 } else { self.around(time - 1).end }
    }

    /// The last edge that is not after `time`.
    pub(crate) fn edge_until(&self, time: i64) -> i64 {
        if time >= END_OF_TIME { END_OF_TIME } else { self.around(time).start }
    }

    /// That of the period which holds `time`, such as `2023-11`.
    pub(crate) fn name(&self, time: i64) -> String {
        let format = match self.period {
            Period::Day => "%Y-%m-%d",
            Period::Week => "%G-W%V",
            Period::Month => "%Y-%m",
            Period::Year => "%Y",
            _ => "%Y-%m-%dT%H:%M%:z",
        };
        let time = Timestamp::from_second(time).unwrap_or_default();
        time.to_zoned_datetime(self.zone.clone()).strftime(format).to_string()
    }
}
