//! Buckets that follow a time zone's calendar, which the instance knows nothing of.

use std::str::FromStr;

use jiff::{Timestamp, ToSpan, tz::TimeZone};
use standby_client::{Error, Session};

use crate::{Bucket, MeterSession, Selection, reading::TIMESTAMPS};

/// Over twenty years of hours.
const MAX_BUCKETS: usize = 200_000;
/// The API's limits for one request: of buckets, and of buckets times devices.
const MAX_AT_ONCE: usize = 2_000;
const MAX_WORK: usize = 50_000;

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

/// A bucket for each `period` from the first reading to the last, cut to the selection.
pub async fn series(
    session: &mut Session,
    of: &Selection,
    period: Period,
    zone: &TimeZone,
) -> Result<Vec<Bucket>, Error> {
    let mut devices = session.devices().await?;
    devices.retain(|device| of.device.as_ref().is_none_or(|name| *name == device.name));
    let first = devices.iter().map(|device| device.first).min();
    let Some((first, last)) = first.zip(devices.iter().map(|device| device.last).max()) else {
        return Ok(Vec::new());
    };
    let beyond = |error| Error::Invalid(format!("a time is beyond the calendar: {error}"));
    let end = of.to.unwrap_or(i64::MAX).min(TIMESTAMPS.end - 1);
    let mut edge = period.around(first, zone).map_err(beyond)?.0.max(of.from.unwrap_or(0));
    let mut edges = vec![edge];
    while edge <= last && edge < end {
        if edges.len() > MAX_BUCKETS {
            let cause = format!("that is over {MAX_BUCKETS} rows: choose a shorter range");
            return Err(Error::Invalid(cause));
        }
        edge = period.around(edge, zone).map_err(beyond)?.1.min(end);
        edges.push(edge);
    }
    between(session, &edges, of.device.as_deref(), devices.len()).await
}

/// The buckets between rising `edges`, in as many requests as so many `devices` need.
pub async fn between(
    session: &mut Session,
    edges: &[i64],
    device: Option<&str>,
    devices: usize,
) -> Result<Vec<Bucket>, Error> {
    let (mut buckets, step) = (Vec::new(), (MAX_WORK / devices.max(1)).clamp(1, MAX_AT_ONCE));
    for start in (0..edges.len().saturating_sub(1)).step_by(step) {
        let edges = &edges[start..edges.len().min(start + step + 1)];
        buckets.extend(session.buckets(edges, device).await?);
    }
    Ok(buckets)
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
                return Ok((start, change.unwrap_or(i64::MAX).min(start + 3600)));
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
