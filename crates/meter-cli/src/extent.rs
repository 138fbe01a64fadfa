//! The span of time that some readings cover.

use anyhow::Result;
use serde::Serialize;
use standby_client::Session;
use standby_meter_client::{MeterSession, Selection};

pub(crate) const END_OF_TIME: i64 = 99_999_999_999;

#[derive(Clone, Copy, Serialize)]
pub(crate) struct Extent {
    /// When the first reading starts, and when the last ends.
    pub(crate) from: i64,
    pub(crate) to: i64,
    /// How many devices they are of, and whether those are all that the user has.
    pub(crate) devices: usize,
    pub(crate) is_everything: bool,
}

impl Extent {
    /// Of one device, or of all. None if there is no reading.
    pub(crate) async fn of(session: &mut Session, device: Option<&str>) -> Result<Option<Self>> {
        let mut devices = session.devices().await?;
        let all = devices.len();
        devices.retain(|it| device.is_none_or(|name| name == it.name));
        let Some(latest) = devices.iter().max_by_key(|it| it.last) else { return Ok(None) };
        let last = Selection::between(latest.last, None).with_device(&latest.name);
        let duration =
            session.readings(&last, None).await?.readings.first().and_then(|it| it.duration);
        Ok(Some(Self {
            from: devices.iter().map(|it| it.first).fold(latest.first, i64::min),
            to: (latest.last + i64::from(duration.unwrap_or(1))).min(END_OF_TIME),
            devices: devices.len(),
            is_everything: devices.len() == all,
        }))
    }
}
