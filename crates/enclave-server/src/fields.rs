//! The values in a request, as types that cannot be out of range.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use standby_enclave_runtime::{ApiError, ErrorCode};

/// The year 5138 in seconds, and 1973 in milliseconds, which is how those are caught.
pub(crate) const END_OF_TIME: i64 = 100_000_000_000;
const MAX_DURATION: i64 = 366 * 24 * 3600;
/// Keeps every sum finite.
const MAX_MAGNITUDE: f64 = 1e9;
const MAX_DEVICE_BYTES: usize = 64;

/// The times that `from` and `to` choose.
pub(crate) fn range(
    from: Option<Timestamp>,
    to: Option<Timestamp>,
) -> Result<Range<i64>, ApiError> {
    let range = from.map_or(0, |from| from.0)..to.map_or(END_OF_TIME, |to| to.0);
    if range.start > range.end {
        return Err(ErrorCode::BadRequest.because("from: it is later than `to`"));
    }
    Ok(range)
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "i64")]
pub(crate) struct Timestamp(pub(crate) i64);

impl TryFrom<i64> for Timestamp {
    type Error = &'static str;

    fn try_from(seconds: i64) -> Result<Self, Self::Error> {
        match seconds {
            ..0 => Err("a time must not be before 1970"),
            0..END_OF_TIME => Ok(Self(seconds)),
            _ => Err("a time must be in Unix seconds, not milliseconds"),
        }
    }
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "i64")]
pub(crate) struct Seconds(pub(crate) u32);

impl TryFrom<i64> for Seconds {
    type Error = &'static str;

    fn try_from(seconds: i64) -> Result<Self, Self::Error> {
        match seconds {
            1..=MAX_DURATION => Ok(Self(seconds as u32)),
            _ => Err("a duration must be from 1 second to 366 days"),
        }
    }
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(try_from = "f64")]
pub(crate) struct Quantity(pub(crate) f64);

impl TryFrom<f64> for Quantity {
    type Error = &'static str;

    fn try_from(value: f64) -> Result<Self, Self::Error> {
        (value.abs() <= MAX_MAGNITUDE).then_some(Self(value)).ok_or("a value must be within ±1e9")
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Device(pub(crate) String);

impl TryFrom<String> for Device {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        let fits = name.len() <= MAX_DEVICE_BYTES && !name.contains(char::is_control);
        fits.then_some(Self(name))
            .ok_or("a device's name takes up to 64 bytes, with no control characters")
    }
}

/// The size of a page.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "i64")]
pub(crate) struct Limit(pub(crate) u32);

impl Default for Limit {
    fn default() -> Self {
        Self(1_000)
    }
}

impl TryFrom<i64> for Limit {
    type Error = &'static str;

    fn try_from(limit: i64) -> Result<Self, Self::Error> {
        match limit {
            1..=10_000 => Ok(Self(limit as u32)),
            _ => Err("a page holds from 1 to 10000"),
        }
    }
}
