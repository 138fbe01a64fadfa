//! The smart meter's calls.

use serde::{Deserialize, Serialize};
use standby_client::{Error, Session};

use crate::Reading;

/// The most readings in one call of [`MeterSession::write_readings`].
pub const MAX_BATCH: usize = 100_000;

/// The meter's calls, on any [`Session`].
pub trait MeterSession {
    /// Stores the readings as one transaction. Sending one again replaces it.
    fn write_readings(
        &mut self,
        readings: &[Reading],
    ) -> impl Future<Output = Result<(), Error>> + Send;

    fn write_alarms(&mut self, alarms: &[Alarm]) -> impl Future<Output = Result<(), Error>> + Send;

    fn average(&mut self, of: &Selection) -> impl Future<Output = Result<Average, Error>> + Send;
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Alarm {
    pub metric: Metric,
    pub threshold: f64,
    pub direction: Direction,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Metric {
    Power,
    Impedance,
    Tension,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    Above,
    Below,
}

/// Which readings. By default, all.
#[derive(Debug, Clone, Default)]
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

#[derive(Deserialize)]
struct Written {
    written: usize,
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
}

impl Selection {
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
