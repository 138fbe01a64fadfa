//! `POST /v1/metrics`: a batch of readings, stored whole or not at all.

use std::{cmp::Reverse, collections::HashMap, ops::Range};

use serde::Deserialize;
use standby_enclave_runtime::{Error, Reply, Request, rusqlite::Connection};

use crate::{
    devices::{self, MAX_DEVICES},
    evaluation::Evaluation,
    fields::{Device, END_OF_TIME, Quantity, Seconds, Timestamp},
    rollups, sharing,
    written::Written,
};

pub(crate) const MAX_BYTES: u64 = 16 << 20;
const MAX_READINGS: usize = 100_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Reading {
    timestamp: Timestamp,
    duration: Option<Seconds>,
    power: Option<Quantity>,
    impedance: Option<Quantity>,
    tension: Option<Quantity>,
    device: Option<Device>,
}

pub(crate) fn write(request: &mut Request) -> Result<Reply, Error> {
    let mut batch = Batch::default();
    let written = request.json_list(MAX_READINGS, |reading| batch.push(reading))?;
    let ((), receipt) = request.write(|db| match batch.store(db)? {
        Some(changed) => Ok(sharing::note_change(db, changed)?),
        None => Ok(()),
    })?;
    Ok(Reply::json(&Written { written, receipt }))
}

/// Readings that have been checked, packed so that the largest batch takes 4 MB.
#[derive(Default)]
pub(crate) struct Batch {
    /// Each device's place among those of this batch.
    devices: HashMap<Device, u16>,
    rows: Vec<Row>,
    too_many_devices: bool,
}

struct Row {
    /// Its device's place, and then its time.
    key: i64,
    /// Its place in the batch, so that the later of two for one time wins.
    order: u32,
    /// Zero if absent.
    duration: u32,
    /// NaN if absent, which SQLite stores as NULL.
    values: [f64; 3],
}

impl Batch {
    pub(crate) fn push(&mut self, reading: Reading) {
        let device = reading.device.unwrap_or_default();
        if self.devices.len() == MAX_DEVICES && !self.devices.contains_key(&device) {
            self.too_many_devices = true;
            return;
        }
        let next = self.devices.len() as u16;
        let place = *self.devices.entry(device).or_insert(next);
        let rows = &mut self.rows;
        if rows.len() == rows.capacity() {
            // Few steps and no excess, since under Gramine each step holds the rows twice.
            rows.reserve_exact(
                (15 * rows.len()).clamp(128, MAX_READINGS.max(rows.len() + 128) - rows.len()),
            );
        }
        rows.push(Row {
            key: i64::from(place) * END_OF_TIME + reading.timestamp.0,
            order: rows.len() as u32,
            duration: reading.duration.map_or(0, |seconds| seconds.0),
            values: [reading.power, reading.impedance, reading.tension]
                .map(|value| value.map_or(f64::NAN, |value| value.0)),
        });
    }

    /// Returns the span of the readings that are new or different, if any is.
    pub(crate) fn store(mut self, db: &Connection) -> Result<Option<Range<i64>>, Error> {
        if self.too_many_devices {
            return Err(devices::too_many());
        }
        let mut devices: Vec<_> = self.devices.into_iter().collect();
        devices.sort_by_key(|(_, place)| *place);
        let evaluation = Evaluation::new(db, devices.len())?;
        // In order, so that a scattered batch visits each page once.
        self.rows.sort_unstable_by_key(|row| (row.key, Reverse(row.order)));
        self.rows.dedup_by_key(|row| row.key);
        let by_device = self.rows.chunk_by(|a, b| a.key / END_OF_TIME == b.key / END_OF_TIME);
        let mut ends = Vec::new();
        for ((name, _), rows) in devices.iter().zip(by_device) {
            let device = devices::enter(db, name)?;
            let changed = insert(db, device, rows)?;
            rollups::refresh(db, device, &changed)?;
            evaluation.judge(db, device, &changed)?;
            ends.extend(changed.first().into_iter().chain(changed.last()).copied());
        }
        Ok(ends.iter().min().zip(ends.iter().max()).map(|(first, last)| *first..last + 1))
    }
}

/// Returns the times of the readings that are new or different, so that a retry has no effect.
fn insert(db: &Connection, device: i64, rows: &[Row]) -> Result<Vec<i64>, Error> {
    let mut upsert = db.prepare_cached(
        "INSERT OR FAIL INTO metrics VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
         ON CONFLICT DO UPDATE SET (power, impedance, tension, duration) = (?3, ?4, ?5, ?6)
         WHERE (power, impedance, tension, duration) IS NOT (?3, ?4, ?5, ?6)",
    )?;
    let mut changed = Vec::with_capacity(rows.len());
    for &Row { key, duration, values: [power, impedance, tension], .. } in rows {
        let timestamp = key % END_OF_TIME;
        let (id, duration) =
            (rollups::key(device, 0, timestamp), (duration > 0).then_some(duration));
        if upsert.execute((id, timestamp, power, impedance, tension, duration, device))? > 0 {
            changed.push(timestamp);
        }
    }
    Ok(changed)
}
