//! Buckets that follow a time zone's calendar.

use jiff::tz::TimeZone;
use standby_client::{Error, Session};

use crate::{Bucket, MeterSession, Period, Selection, reading::TIMESTAMPS};

/// Over twenty years of hours.
const MAX_BUCKETS: usize = 200_000;
/// The API's limits for one request: of buckets, and of buckets times devices.
const MAX_AT_ONCE: usize = 2_000;
const MAX_WORK: usize = 50_000;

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
