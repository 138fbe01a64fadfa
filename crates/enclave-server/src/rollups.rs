//! Totals over fixed spans of time, so that a query reads a few rows whatever its range.
//!
//! A span is recomputed from the level below whenever one of its readings changes. Adding and
//! subtracting differences would be quicker, but rounding errors would build up for ever.

use std::ops::{AddAssign, Range};

use standby_enclave_runtime::rusqlite::{Connection, Result};

/// The seconds in one row of each level. Level 0 is the readings themselves.
const SPANS: [i64; 4] = [1, 3600, 3600 * 32, 3600 * 1024];

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Totals {
    pub(crate) count: i64,
    /// Of power, impedance and tension: how many readings have one, and their sum.
    pub(crate) metrics: [(i64, f64); 3],
}

/// The id of the row of `metrics`, at level 0, or of `rollups` that starts at `time`.
pub(crate) fn key(device: i64, level: usize, time: i64) -> i64 {
    device << 40 | (level as i64) << 37 | time
}

/// Brings up to date the spans that hold `times`, which are in order.
pub(crate) fn refresh(
    db: &Connection,
    device: i64,
    times: impl Iterator<Item = i64> + Clone,
) -> Result<()> {
    let mut replace = db.prepare_cached("REPLACE INTO rollups VALUES (?, ?, ?, ?, ?, ?, ?, ?)")?;
    for (level, span) in SPANS.into_iter().enumerate().skip(1) {
        let mut done = None;
        for start in times.clone().map(|time| time - time % span) {
            if done.replace(start) != Some(start) {
                let Totals { count, metrics: [p, i, t] } =
                    sum(db, device, level - 1, start..start + span)?;
                replace.execute((
                    key(device, level, start),
                    count,
                    p.0,
                    p.1,
                    i.0,
                    i.1,
                    t.0,
                    t.1,
                ))?;
            }
        }
    }
    Ok(())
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

fn sum(db: &Connection, device: i64, level: usize, range: Range<i64>) -> Result<Totals> {
    if range.is_empty() {
        return Ok(Totals::default());
    }
    let mut select = db.prepare_cached(match level {
        0 => {
            "SELECT count(*), count(power), total(power), count(impedance), total(impedance),
                    count(tension), total(tension)
             FROM metrics WHERE id >= ? AND id < ?"
        }
        _ => {
            "SELECT sum(count), sum(power_count), total(power_sum), sum(impedance_count),
                    total(impedance_sum), sum(tension_count), total(tension_sum)
             FROM rollups WHERE id >= ? AND id < ?"
        }
    })?;
    select.query_row([range.start, range.end].map(|time| key(device, level, time)), |row| {
        let count = |column| row.get(column).map(Option::unwrap_or_default);
        let metric = |column| -> Result<_> { Ok((count(column)?, row.get(column + 1)?)) };
        Ok(Totals { count: count(0)?, metrics: [metric(1)?, metric(3)?, metric(5)?] })
    })
}

impl AddAssign for Totals {
    fn add_assign(&mut self, other: Self) {
        self.count += other.count;
        for (own, (count, sum)) in self.metrics.iter_mut().zip(other.metrics) {
            *own = (own.0 + count, own.1 + sum);
        }
    }
}
