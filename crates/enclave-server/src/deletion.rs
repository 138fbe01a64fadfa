//! `DELETE /v1/metrics`: readings go, with their crossings and their share of the totals.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use standby_enclave_runtime::{
    Error, Receipt, Reply, Request,
    rusqlite::{Connection, OptionalExtension, Result},
};

use crate::{
    devices,
    evaluation::Evaluation,
    fields::{self, Device, END_OF_TIME, Timestamp},
    rollups, sharing,
};

/// So that one request takes no longer than the largest batch does.
const MAX_AT_ONCE: usize = 100_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Query {
    from: Timestamp,
    to: Timestamp,
    device: Option<Device>,
}

#[derive(Serialize)]
struct Deleted {
    deleted: usize,
    more: bool,
    receipt: Receipt,
}

pub(crate) fn delete(request: &mut Request) -> Result<Reply, Error> {
    let Query { from, to, device } = request.query()?;
    let range = fields::range(Some(from), Some(to))?;
    let (deleted, receipt) = request.write(|db| {
        let deleted = up_to(db, MAX_AT_ONCE, &range, device.as_ref())?;
        if deleted > 0 {
            sharing::note_change(db, range)?;
        }
        Ok(deleted)
    })?;
    Ok(Reply::json(&Deleted { deleted, more: deleted == MAX_AT_ONCE, receipt }))
}

/// Returns how many went.
pub(crate) fn up_to(
    db: &Connection,
    most: usize,
    range: &Range<i64>,
    device: Option<&Device>,
) -> Result<usize> {
    let (evaluation, mut deleted) = (Evaluation::new(db, 1)?, 0);
    for (device, _) in devices::chosen(db, device)? {
        let key = |time| rollups::key(device, 0, time);
        let times: Vec<i64> = db
            .prepare_cached(
                "SELECT timestamp FROM metrics WHERE id >= ? AND id < ? ORDER BY id LIMIT ?",
            )?
            .query_map([key(range.start), key(range.end), (most - deleted) as i64], |row| {
                row.get(0)
            })?
            .collect::<Result<_>>()?;
        let Some((&first, &last)) = times.first().zip(times.last()) else { continue };
        db.execute("DELETE FROM metrics WHERE id BETWEEN ? AND ?", [key(first), key(last)])?;
        db.execute("DELETE FROM crossings WHERE reading BETWEEN ? AND ?", [key(first), key(last)])?;
        rollups::forget(db, device, &times)?;
        let first_from = |time| {
            let select =
                "SELECT timestamp FROM metrics WHERE id >= ? AND id < ? ORDER BY id LIMIT 1";
            db.query_row(select, [key(time), key(END_OF_TIME)], |row| row.get(0)).optional()
        };
        if let Some(next) = first_from(last)? {
            evaluation.judge_again(db, device, next)?;
        } else if first_from(0)?.is_none() {
            db.execute("DELETE FROM devices WHERE id = ?", [device])?;
        }
        deleted += times.len();
    }
    Ok(deleted)
}
