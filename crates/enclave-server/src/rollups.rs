//! Totals over fixed spans of time, so that a query reads a few rows whatever its range.
//!
//! A span is recomputed from the level below whenever one of its readings changes. Adding and
//! subtracting differences would be quicker, but rounding errors would build up for ever.

use std::ops::Range;

use standby_enclave_runtime::rusqlite::{Connection, OptionalExtension, Result};

use crate::{
    fields::END_OF_TIME,
    totals::{LONGEST_GAP, Spread, Totals},
};

/// The seconds in one row of each level. Level 0 is the readings themselves. Every time zone's
/// hours begin on a quarter of UTC's.
const SPANS: [i64; 5] = [1, QUARTER, HOUR, HOUR * 32, HOUR * 1024];
const QUARTER: i64 = 900;
const HOUR: i64 = 3600;
/// A quarter with fewer readings gets no row: it would cost more space than it saves time.
const DENSE: i64 = 16;

/// The id of the row of `metrics`, at level 0, or of `rollups` that starts at `time`.
pub(crate) fn key(device: i64, level: usize, time: i64) -> i64 {
    device << 40 | (level as i64) << 37 | time
}

/// Brings up to date the spans that depend on the readings at `times`, which are in order.
pub(crate) fn refresh(db: &Connection, device: i64, times: &[i64]) -> Result<()> {
    let mut starts = stale_hours(db, device, times)?;
    for &hour in &starts {
        let (mut quarters, mut whole) = ([Totals::default(); 4], Totals::default());
        scan(db, device, hour..hour + HOUR, |time, reading| {
            quarters[((time - hour) / QUARTER) as usize] += reading;
        })?;
        for (quarter, start) in quarters.into_iter().zip((hour..).step_by(QUARTER as usize)) {
            whole += quarter;
            if quarter.count >= DENSE {
                store(db, key(device, 1, start), quarter)?;
            }
        }
        store(db, key(device, 2, hour), whole)?;
    }
    for (level, span) in SPANS.into_iter().enumerate().skip(3) {
        starts.iter_mut().for_each(|start| *start -= *start % span);
        starts.dedup();
        for &start in &starts {
            let totals = stored(db, device, level - 1, start..start + span)?;
            store(db, key(device, level, start), totals)?;
        }
    }
    Ok(())
}

/// Like [`refresh`], once the readings at `times` are deleted. A quarter may then have too few for its row.
pub(crate) fn forget(db: &Connection, device: i64, times: &[i64]) -> Result<()> {
    for same in times.chunk_by(|a, b| a / QUARTER == b / QUARTER) {
        store(db, key(device, 1, same[0] - same[0] % QUARTER), Totals::default())?;
    }
    refresh(db, device, times)
}

/// The totals of a device's readings that start in `range`.
pub(crate) fn totals(db: &Connection, device: i64, mut range: Range<i64>) -> Result<Totals> {
    let mut totals = Totals::default();
    for level in 0..SPANS.len() {
        // What the next level covers, if anything, leaves a ragged piece at each end for this one.
        let inner = SPANS
            .get(level + 1)
            .map(|span| (range.start + span - 1) / span * span..range.end / span * span);
        let Some(inner) = inner.filter(|inner| !inner.is_empty()) else {
            totals += sum(db, device, level, range)?;
            break;
        };
        totals += sum(db, device, level, range.start..inner.start)?;
        totals += sum(db, device, level, inner.end..range.end)?;
        range = inner;
    }
    Ok(totals)
}

/// The same, of all these devices.
pub(crate) fn together(
    db: &Connection,
    devices: &[(i64, String)],
    range: Range<i64>,
) -> Result<Totals> {
    let mut all = Totals::default();
    for (device, _) in devices {
        all += totals(db, *device, range.clone())?;
    }
    Ok(all)
}

/// The hours of `times`, and of the readings before them whose length they decide.
fn stale_hours(db: &Connection, device: i64, times: &[i64]) -> Result<Vec<i64>> {
    let mut previous = db.prepare_cached(
        "SELECT timestamp, duration IS NULL FROM metrics WHERE id >= ? AND id < ?
         ORDER BY id DESC LIMIT 1",
    )?;
    let mut hours = Vec::new();
    for &time in times {
        let hour = time - time % HOUR;
        let done = hours.last().map_or(0, |last| last + HOUR);
        if done > hour {
            continue;
        }
        let from = done.max(time - LONGEST_GAP);
        if from < hour {
            let bounds = [from, hour].map(|time| key(device, 0, time));
            let found = previous.query_row(bounds, |row| Ok((row.get::<_, i64>(0)?, row.get(1)?)));
            if let Some((time, true)) = found.optional()? {
                hours.push(time - time % HOUR);
            }
        }
        hours.push(hour);
    }
    Ok(hours)
}

fn sum(db: &Connection, device: i64, level: usize, range: Range<i64>) -> Result<Totals> {
    let mut totals = Totals::default();
    match level {
        _ if range.is_empty() => {}
        0 => scan(db, device, range, |_, reading| totals += reading)?,
        1 => {
            for start in range.step_by(QUARTER as usize) {
                totals += match stored(db, device, 1, start..start + QUARTER)? {
                    Totals { count: 0, .. } => sum(db, device, 0, start..start + QUARTER)?,
                    quarter => quarter,
                };
            }
        }
        _ => totals = stored(db, device, level, range)?,
    }
    Ok(totals)
}

/// Goes through the readings in `range`. One without a duration lasts until the next.
fn scan(
    db: &Connection,
    device: i64,
    range: Range<i64>,
    mut each: impl FnMut(i64, Totals),
) -> Result<()> {
    let mut select = db.prepare_cached(
        "SELECT timestamp, duration, power, impedance, tension FROM metrics
         WHERE id >= ? AND id < ? ORDER BY id",
    )?;
    let mut rows = select.query([range.start, END_OF_TIME].map(|time| key(device, 0, time)))?;
    let mut held: Option<(i64, Option<i64>, [Option<f64>; 3])> = None;
    loop {
        let next = match rows.next()? {
            Some(row) => Some((row.get(0)?, row.get(1)?, [row.get(2)?, row.get(3)?, row.get(4)?])),
            None => None,
        };
        if let Some((time, duration, values)) = held {
            let gap = next.map(|(next, ..)| next - time).filter(|gap| *gap <= LONGEST_GAP);
            each(time, Totals::of_reading(values, duration.or(gap)));
        }
        held = next.filter(|(time, ..)| *time < range.end);
        if held.is_none() {
            return Ok(());
        }
    }
}

fn stored(db: &Connection, device: i64, level: usize, range: Range<i64>) -> Result<Totals> {
    let mut select = db.prepare_cached("SELECT * FROM rollups WHERE id >= ? AND id < ?")?;
    let mut rows = select.query([range.start, range.end].map(|time| key(device, level, time)))?;
    let mut totals = Totals::default();
    while let Some(row) = rows.next()? {
        let extreme = |at| row.get(at).map(|value: Option<f64>| value.unwrap_or(f64::NAN));
        let spread = |at| -> Result<_> {
            let (min, max) = (extreme(at + 2)?, extreme(at + 3)?);
            Ok(Spread { count: row.get(at)?, sum: row.get(at + 1)?, min, max })
        };
        totals += Totals {
            count: row.get(1)?,
            timed: row.get(2)?,
            imported: row.get(3)?,
            exported: row.get(4)?,
            metrics: [spread(5)?, spread(9)?, spread(13)?],
        };
    }
    Ok(totals)
}

fn store(db: &Connection, id: i64, totals: Totals) -> Result<()> {
    if totals.count == 0 {
        return db.prepare_cached("DELETE FROM rollups WHERE id = ?")?.execute([id]).map(drop);
    }
    let mut replace = db.prepare_cached(
        "REPLACE INTO rollups VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
    )?;
    for (at, whole) in [(1, id), (2, totals.count), (3, totals.timed)] {
        replace.raw_bind_parameter(at, whole)?;
    }
    replace.raw_bind_parameter(4, totals.imported)?;
    replace.raw_bind_parameter(5, totals.exported)?;
    for (at, Spread { count, sum, min, max }) in [6, 10, 14].into_iter().zip(totals.metrics) {
        replace.raw_bind_parameter(at, count)?;
        for (at, real) in (at + 1..).zip([sum, min, max]) {
            replace.raw_bind_parameter(at, real)?;
        }
    }
    replace.raw_execute().map(drop)
}
