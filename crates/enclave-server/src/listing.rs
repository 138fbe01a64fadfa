//! `GET /v1/metrics`: the readings themselves, a page at a time.

use serde::{Deserialize, Serialize};
use standby_enclave_runtime::{Error, Reply, Request};

use crate::{
    devices,
    fields::{self, Device, Limit, Timestamp},
    rollups,
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Query {
    from: Option<Timestamp>,
    to: Option<Timestamp>,
    device: Option<Device>,
    cursor: Option<i64>,
    #[serde(default)]
    limit: Limit,
}

#[derive(Serialize)]
struct Page<'a> {
    /// The `cursor` of the next page. It comes first, so that a client can ask before it has read on.
    next: Option<i64>,
    readings: Vec<Listed<'a>>,
}

#[derive(Serialize)]
struct Listed<'a> {
    timestamp: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    duration: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    power: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    impedance: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tension: Option<f64>,
    #[serde(skip_serializing_if = "str::is_empty")]
    device: &'a str,
}

pub(crate) fn query(request: &mut Request) -> Result<Reply, Error> {
    let Query { from, to, device, cursor, limit } = request.query()?;
    let range = fields::range(from, to)?;
    request.read(|db| {
        let mut select = db.prepare_cached(
            "SELECT id, timestamp, duration, power, impedance, tension FROM metrics
             WHERE id >= ? AND id < ? ORDER BY id",
        )?;
        let devices = devices::chosen(db, device.as_ref())?;
        let mut readings = Vec::with_capacity(limit.0 as usize);
        for (id, device) in &devices {
            let [start, end] = [range.start, range.end].map(|time| rollups::key(*id, 0, time));
            let mut rows = select.query([start.max(cursor.unwrap_or(0)), end])?;
            while let Some(row) = rows.next()? {
                if readings.len() == limit.0 as usize {
                    return Ok(Reply::json(&Page { readings, next: row.get(0)? }));
                }
                readings.push(Listed {
                    timestamp: row.get(1)?,
                    duration: row.get(2)?,
                    power: row.get(3)?,
                    impedance: row.get(4)?,
                    tension: row.get(5)?,
                    device,
                });
            }
        }
        Ok(Reply::json(&Page { readings, next: None }))
    })
}
