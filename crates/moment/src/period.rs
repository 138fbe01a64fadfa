//! The periods of a time zone's calendar.

use std::str::FromStr;

use jiff::{Timestamp, ToSpan, tz::TimeZone};

/// A length of time on a calendar.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Period {
    Hour,
    Day,
    Month,
    Year,
    /// From Monday.
    Week,
}

impl Period {
    /// The start and the end of the period that holds `time`.
    #[doc(hidden)]
    pub fn around(self, time: i64, zone: &TimeZone) -> Result<(i64, i64), jiff::Error> {
        let instant = Timestamp::from_second(time)?;
        let date = zone.to_datetime(instant).date();
        let (first, length) = match self {
            Self::Hour => {
                let offset = i64::from(zone.to_offset(instant).seconds());
                let start = time - (time + offset).rem_euclid(3600);
                // A change of the clocks ends an hour, even one of thirty minutes.
                let change = zone.following(instant).next().map(|at| at.timestamp().as_second());
                let earlier = zone.preceding(instant.checked_add(1.second())?).next();
                let begun = earlier.map_or(start, |at| at.timestamp().as_second().max(start));
                return Ok((begun, change.unwrap_or(i64::MAX).min(start + 3600)));
            }
            Self::Day => (date, 1.day()),
            Self::Week => {
                (date.checked_sub(date.weekday().to_monday_zero_offset().days())?, 1.week())
            }
            Self::Month => (date.first_of_month(), 1.month()),
            Self::Year => (date.first_of_year(), 1.year()),
        };
        let [start, end] = [first, first.checked_add(length)?]
            .map(|date| zone.to_timestamp(date.into()).map(Timestamp::as_second));
        Ok((start?, end?.max(time + 1)))
    }
}

impl FromStr for Period {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.to_ascii_lowercase().as_str() {
            "hour" => Ok(Self::Hour),
            "day" => Ok(Self::Day),
            "week" => Ok(Self::Week),
            "month" => Ok(Self::Month),
            "year" => Ok(Self::Year),
            _ => Err("expected hour, day, week, month or year".into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Period::*, *};

    #[test]
    fn periods_follow_the_clocks_of_their_zone() {
        for (period, zone, time, start, minutes) in [
            (Day, "Europe/Paris", "2024-03-31T12:00Z", "2024-03-30T23:00Z", 23 * 60),
            (Day, "Europe/Paris", "2024-10-27T12:00Z", "2024-10-26T22:00Z", 25 * 60),
            (Hour, "Europe/Paris", "2024-10-27T01:30Z", "2024-10-27T01:00Z", 60),
            (Day, "America/Sao_Paulo", "2018-11-04T12:00Z", "2018-11-04T03:00Z", 23 * 60),
            (Hour, "Asia/Kathmandu", "2024-01-01T00:00Z", "2023-12-31T23:15Z", 60),
            (Day, "Australia/Lord_Howe", "2024-10-06T00:00Z", "2024-10-05T13:30Z", 23 * 60 + 30),
            (Hour, "Australia/Lord_Howe", "2024-10-05T15:30Z", "2024-10-05T15:30Z", 30),
            (Month, "Asia/Kolkata", "2024-02-29T18:00Z", "2024-01-31T18:30Z", 29 * 24 * 60),
            (Week, "Europe/Paris", "2024-03-31T21:59Z", "2024-03-24T23:00Z", (7 * 24 - 1) * 60),
            (Week, "UTC", "2025-01-01T00:00Z", "2024-12-30T00:00Z", 7 * 24 * 60),
            (Year, "UTC", "2024-06-01T00:00Z", "2024-01-01T00:00Z", 366 * 24 * 60),
        ] {
            let [time, start] = [time, start].map(|t| t.parse::<Timestamp>().unwrap().as_second());
            let around = period.around(time, &TimeZone::get(zone).unwrap()).unwrap();
            assert_eq!(around, (start, start + minutes * 60), "{period:?} in {zone}");
        }
    }
}
