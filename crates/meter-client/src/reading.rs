//! One measurement of a meter, and the limits within which the service accepts it.

use serde::{Deserialize, Serialize};

/// One measurement, identified by its device and timestamp. It serialises to the API's JSON.
///
/// ```
/// # use standby_meter_client::Reading;
/// let reading = Reading::at(1_700_000_000).with_duration(60).with_power(1.5);
/// assert_eq!((reading.power, reading.tension), (Some(1.5), None));
/// ```
#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reading {
    /// When the reading starts, in Unix seconds.
    pub timestamp: i64,
    /// How many seconds it covers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub duration: Option<u32>,
    /// In kW, negative for export.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub power: Option<f64>,
    /// In ohms.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub impedance: Option<f64>,
    /// In volts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tension: Option<f64>,
    /// Empty for the default device.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub device: String,
}

impl Reading {
    /// Of the default device, with no values yet.
    pub fn at(timestamp: i64) -> Self {
        Self { timestamp, ..Self::default() }
    }

    #[must_use]
    pub fn with_duration(self, duration: impl Into<Option<u32>>) -> Self {
        Self { duration: duration.into(), ..self }
    }

    #[must_use]
    pub fn with_power(self, power: impl Into<Option<f64>>) -> Self {
        Self { power: power.into(), ..self }
    }

    #[must_use]
    pub fn with_impedance(self, impedance: impl Into<Option<f64>>) -> Self {
        Self { impedance: impedance.into(), ..self }
    }

    #[must_use]
    pub fn with_tension(self, tension: impl Into<Option<f64>>) -> Self {
        Self { tension: tension.into(), ..self }
    }

    #[must_use]
    pub fn with_device(self, device: impl Into<String>) -> Self {
        Self { device: device.into(), ..self }
    }

    /// Why the service would refuse it, and with it its whole batch.
    pub fn fault(&self) -> Option<&'static str> {
        let mut values = [self.power, self.impedance, self.tension].into_iter().flatten();
        if !TIMESTAMPS.contains(&self.timestamp) {
            Some("a time must be in Unix seconds, not milliseconds, and not before 1970")
        } else if self.duration.is_some_and(|seconds| !(1..=MAX_DURATION).contains(&seconds)) {
            Some("a duration must be from 1 second to 366 days")
        } else if !values.all(|value| value.abs() <= MAX_MAGNITUDE) {
            Some("a value must be within ±1e9")
        } else if self.device.len() > MAX_DEVICE_BYTES || self.device.contains(char::is_control) {
            Some("a device's name takes up to 64 bytes, with no control characters")
        } else {
            None
        }
    }
}

pub(crate) const TIMESTAMPS: std::ops::Range<i64> = 0..100_000_000_000;
pub(crate) const MAX_DURATION: u32 = 366 * 86_400;
pub(crate) const MAX_MAGNITUDE: f64 = 1e9;
pub(crate) const MAX_DEVICE_BYTES: usize = 64;
#[cfg(feature = "import")]
pub(crate) const MAX_DEVICES: usize = 1_000;
