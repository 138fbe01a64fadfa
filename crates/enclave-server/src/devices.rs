//! A user's devices, and `GET /v1/devices`.

use serde::{Deserialize, Serialize};
use standby_enclave_runtime::{
    Error, ErrorCode, Reply, Request,
    rusqlite::{self, Connection, OptionalExtension},
};

use crate::{
    fields::{Device, END_OF_TIME},
    rollups,
};

pub(crate) const MAX_DEVICES: usize = 1_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct NoParameters {}

#[derive(Serialize)]
struct Devices {
    devices: Vec<Listed>,
}

#[derive(Serialize)]
struct Listed {
    name: String,
    count: i64,
    first: i64,
    last: i64,
}

pub(crate) fn list(request: &mut Request) -> Result<Reply, Error> {
    let NoParameters {} = request.query()?;
    let devices = request.read(|db| {
        let mut ends = db.prepare_cached(
            "SELECT (SELECT min(id) FROM metrics WHERE id >= ?1) - ?1,
                    (SELECT max(id) FROM metrics WHERE id < ?1 + ?2) - ?1",
        )?;
        let describe = |(id, name)| {
            let bounds = [rollups::key(id, 0, 0), END_OF_TIME];
            let (first, last) = ends.query_row(bounds, |row| Ok((row.get(0)?, row.get(1)?)))?;
            Ok(Listed { name, count: rollups::totals(db, id, 0..END_OF_TIME)?.count, first, last })
        };
        chosen(db, None)?.into_iter().map(describe).collect()
    })?;
    Ok(Reply::json(&Devices { devices }))
}

/// The id and name of `device`, or of every device.
pub(crate) fn chosen(
    db: &Connection,
    device: Option<&Device>,
) -> rusqlite::Result<Vec<(i64, String)>> {
    db.prepare_cached("SELECT id, name FROM devices WHERE ?1 IS NULL OR name = ?1 ORDER BY id")?
        .query_map([device.map(|device| &device.0)], |row| Ok((row.get(0)?, row.get(1)?)))?
        .collect()
}

/// The id of a device, which is added if it is new.
pub(crate) fn enter(db: &Connection, Device(name): &Device) -> Result<i64, Error> {
    let mut select = db.prepare_cached("SELECT id FROM devices WHERE name = ?")?;
    if let Some(id) = select.query_row([name], |row| row.get(0)).optional()? {
        return Ok(id);
    }
    // The lowest that is free. Zero takes no space in a row.
    let free = "SELECT min(id) FROM (SELECT 0 AS id UNION SELECT id + 1 FROM devices EXCEPT SELECT id FROM devices)";
    let id: i64 = db.query_row(free, [], |row| row.get(0))?;
    if id >= MAX_DEVICES as i64 {
        return Err(too_many());
    }
    db.execute("INSERT INTO devices (id, name) VALUES (?, ?)", (id, name))?;
    Ok(id)
}

pub(crate) fn too_many() -> Error {
    ErrorCode::TooLarge.because(format!("device: a user has at most {MAX_DEVICES} devices")).into()
}
