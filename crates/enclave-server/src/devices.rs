//! A user's devices, and `GET /v1/devices`.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use standby_enclave_runtime::{
    Error, ErrorCode, Reply, Request,
    rusqlite::{self, Connection, OptionalExtension},
};

use crate::{
    coarse::Coarse,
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
        if let Some(coarse) = Coarse::of(request, db, None)? {
            return Ok(Vec::from_iter(as_one(db, &coarse)?));
        }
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

/// With no name, and no time but the start of a period.
fn as_one(
    db: &Connection,
    Coarse { calendar, end, .. }: &Coarse,
) -> rusqlite::Result<Option<Listed>> {
    let devices = chosen(db, None)?;
    let (Some(first), Some((last, _))) =
        (first(db, &devices, 0..*end)?, last(db, &devices, 0..*end)?)
    else {
        return Ok(None);
    };
    let ([first, last], count) = (
        [first, last].map(|it| calendar.around(it).start),
        rollups::together(db, &devices, 0..*end)?.count,
    );
    Ok(Some(Listed { name: String::new(), count, first, last }))
}

/// When the first of their readings in `range` starts.
pub(crate) fn first(
    db: &Connection,
    devices: &[(i64, String)],
    range: Range<i64>,
) -> rusqlite::Result<Option<i64>> {
    Ok(one_of_each(db, devices, range, "ASC")?.into_iter().map(|(start, _)| start).min())
}

/// When the last starts, and when it ends.
pub(crate) fn last(
    db: &Connection,
    devices: &[(i64, String)],
    range: Range<i64>,
) -> rusqlite::Result<Option<(i64, i64)>> {
    Ok(one_of_each(db, devices, range, "DESC")?.into_iter().max())
}

fn one_of_each(
    db: &Connection,
    devices: &[(i64, String)],
    range: Range<i64>,
    order: &str,
) -> rusqlite::Result<Vec<(i64, i64)>> {
    let mut select = db.prepare_cached(&format!(
        "SELECT timestamp, timestamp + coalesce(duration, 1) FROM metrics WHERE id >= ? AND id < ? ORDER BY id {order} LIMIT 1"
    ))?;
    let one = |(device, _): &(i64, String)| {
        let bounds = [range.start, range.end].map(|time| rollups::key(*device, 0, time));
        select.query_row(bounds, |row| row.try_into()).optional().transpose()
    };
    devices.iter().filter_map(one).collect()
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
