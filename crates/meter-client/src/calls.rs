//! The smart meter's calls.

use serde::{Deserialize, Serialize};
use serde_json::json;
use standby_client::{Error, Method, Session};

use crate::{
    Alarm, Reading,
    alarm::{Crossing, StoredAlarm},
    bucket::Bucket,
    reading::TIMESTAMPS,
};

/// The most readings in one call of [`MeterSession::write_readings`].
pub const MAX_BATCH: usize = 100_000;
const PAGE: u32 = 10_000;

/// The meter's calls, on any [`Session`].
pub trait MeterSession: sealed::Sealed {
    /// Stores the readings as one transaction. Sending one again replaces it.
    fn write_readings(
        &mut self,
        readings: &[Reading],
    ) -> impl Future<Output = Result<(), Error>> + Send;

    fn write_alarms(&mut self, alarms: &[Alarm]) -> impl Future<Output = Result<(), Error>> + Send;

    fn average(&mut self, of: &Selection) -> impl Future<Output = Result<Average, Error>> + Send;

    /// The buckets between rising `edges`, in one request. [`series`](crate::series()) has no limit.
    fn buckets(
        &mut self,
        edges: &[i64],
        device: Option<&str>,
    ) -> impl Future<Output = Result<Vec<Bucket>, Error>> + Send;

    /// A page of readings, by device and then by time. `cursor` is the last page's `next`.
    fn readings(
        &mut self,
        of: &Selection,
        cursor: Option<u64>,
    ) -> impl Future<Output = Result<Page, Error>> + Send;

    /// Deletes readings and their crossings for good, 100,000 in each transaction. Returns how many
    /// went, less those of a transaction whose answer was lost.
    fn delete_readings(
        &mut self,
        of: &Selection,
    ) -> impl Future<Output = Result<u64, Error>> + Send;

    fn devices(&mut self) -> impl Future<Output = Result<Vec<Device>, Error>> + Send;

    fn alarms(&mut self) -> impl Future<Output = Result<Vec<StoredAlarm>, Error>> + Send;

    /// Removing one that is gone is no error.
    fn remove_alarm(&mut self, id: u64) -> impl Future<Output = Result<(), Error>> + Send;

    /// The last crossings, up to 10,000, in the order in which they were found.
    fn crossings(&mut self, last: u32)
    -> impl Future<Output = Result<Vec<Crossing>, Error>> + Send;
}

/// So that calls can be added.
mod sealed {
    pub trait Sealed {}
    impl Sealed for standby_client::Session {}
}

/// Which readings. By default, all.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Selection {
    /// Inclusive, in Unix seconds.
    pub from: Option<i64>,
    /// Exclusive.
    pub to: Option<i64>,
    pub device: Option<String>,
}

/// Unweighted means, each `None` where no reading has a value.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Average {
    pub count: u64,
    pub power: Option<f64>,
    pub impedance: Option<f64>,
    pub tension: Option<f64>,
}

#[derive(Debug, Clone, Deserialize)]
#[non_exhaustive]
pub struct Page {
    pub readings: Vec<Reading>,
    /// `None` on the last page.
    pub next: Option<u64>,
}

/// A device, with how many readings it has and when the first and the last start.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Device {
    pub name: String,
    pub count: u64,
    pub first: i64,
    pub last: i64,
}

#[derive(Deserialize)]
struct Written {
    written: usize,
}

#[derive(Deserialize)]
struct Deleted {
    deleted: u64,
    more: bool,
}

/// A reply that holds one list.
#[derive(Deserialize)]
struct List<T> {
    #[serde(alias = "buckets", alias = "devices", alias = "alarms", alias = "crossings")]
    items: Vec<T>,
}

impl MeterSession for Session {
    async fn write_readings(&mut self, readings: &[Reading]) -> Result<(), Error> {
        // JSON would turn these into null, and so into a gap that nobody asked for.
        let values = |reading: &Reading| [reading.power, reading.impedance, reading.tension];
        let is_finite = |reading| values(reading).into_iter().flatten().all(f64::is_finite);
        if let Some(index) = readings.iter().position(|reading| !is_finite(reading)) {
            return Err(Error::Invalid(format!("reading {index} has a value that is not finite")));
        }
        all_of(self.post("/v1/metrics", readings).await?, readings.len())
    }

    async fn write_alarms(&mut self, alarms: &[Alarm]) -> Result<(), Error> {
        all_of(self.post("/v1/alarms", alarms).await?, alarms.len())
    }

    async fn average(&mut self, of: &Selection) -> Result<Average, Error> {
        self.get(&format!("/v1/metrics/average?{}", of.query())).await
    }

    async fn buckets(&mut self, edges: &[i64], device: Option<&str>) -> Result<Vec<Bucket>, Error> {
        let query = json!({ "edges": edges, "device": device });
        Ok(self.post::<List<_>>("/v1/metrics/series", &query).await?.items)
    }

    async fn readings(&mut self, of: &Selection, cursor: Option<u64>) -> Result<Page, Error> {
        self.get(&of.page_path(cursor.unwrap_or(0))).await
    }

    async fn delete_readings(&mut self, of: &Selection) -> Result<u64, Error> {
        let (from, to) = (of.from.or(Some(0)), of.to.or(Some(TIMESTAMPS.end - 1)));
        let (path, mut all) =
            (format!("/v1/metrics?{}", Selection { from, to, ..of.clone() }.query()), 0);
        loop {
            let reply = self.call(Method::DELETE, &path, Vec::new()).await?;
            let Deleted { deleted, more } = serde_json::from_slice(&reply)
                .map_err(|error| Error::Invalid(format!("an unexpected reply: {error}")))?;
            all += deleted;
            if !more {
                return Ok(all);
            }
        }
    }

    async fn devices(&mut self) -> Result<Vec<Device>, Error> {
        Ok(self.get::<List<_>>("/v1/devices").await?.items)
    }

    async fn alarms(&mut self) -> Result<Vec<StoredAlarm>, Error> {
        Ok(self.get::<List<_>>("/v1/alarms").await?.items)
    }

    async fn remove_alarm(&mut self, id: u64) -> Result<(), Error> {
        self.call(Method::DELETE, &format!("/v1/alarms?id={id}"), Vec::new()).await.map(drop)
    }

    async fn crossings(&mut self, last: u32) -> Result<Vec<Crossing>, Error> {
        Ok(self.get::<List<_>>(&format!("/v1/crossings?limit={last}")).await?.items)
    }
}

impl Selection {
    /// Of every device, from `from` and before `to`. Either may be `None`.
    pub fn between(from: impl Into<Option<i64>>, to: impl Into<Option<i64>>) -> Self {
        Self { from: from.into(), to: to.into(), device: None }
    }

    #[must_use]
    pub fn with_device(self, device: impl Into<String>) -> Self {
        Self { device: Some(device.into()), ..self }
    }

    pub(crate) fn page_path(&self, cursor: u64) -> String {
        format!("/v1/metrics?limit={PAGE}&cursor={cursor}&{}", self.query())
    }

    fn query(&self) -> String {
        let time = |time: Option<i64>| time.map(|time| time.to_string());
        let pairs =
            [("from", time(self.from)), ("to", time(self.to)), ("device", self.device.clone())];
        let given = pairs.into_iter().filter_map(|(name, value)| Some((name, value?)));
        form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish()
    }
}

fn all_of(Written { written }: Written, sent: usize) -> Result<(), Error> {
    if written != sent {
        return Err(Error::Invalid(format!("the instance wrote {written} of {sent} items")));
    }
    Ok(())
}
