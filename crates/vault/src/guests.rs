//! What each guest was invited to. A guest's key is a slot like any other.

use rusqlite::{Connection, OptionalExtension, Result};

use crate::slots::SlotId;

pub(crate) const TABLE: &str = "_standby_guests";

/// Also drops the terms of slots that are not `kept`.
pub(crate) fn record(
    sql: &Connection,
    (slot, terms): (SlotId, &str),
    kept: &[SlotId],
) -> Result<()> {
    sql.execute_batch(
        "CREATE TABLE IF NOT EXISTS main._standby_guests(slot BLOB NOT NULL, terms TEXT NOT NULL)",
    )?;
    let known: Vec<[u8; 16]> = sql
        .prepare("SELECT slot FROM main._standby_guests")?
        .query_map([], |row| row.get(0))?
        .collect::<Result<_>>()?;
    for old in known.into_iter().filter(|old| *old == slot.0 || !kept.contains(&SlotId(*old))) {
        sql.execute("DELETE FROM main._standby_guests WHERE slot = ?", [old])?;
    }
    sql.execute("INSERT INTO main._standby_guests VALUES (?, ?)", (slot.0, terms)).map(drop)
}

pub(crate) fn look_up(sql: &Connection, slot: SlotId) -> Result<Option<String>> {
    if !sql.table_exists(Some("main"), TABLE)? {
        return Ok(None);
    }
    sql.query_row("SELECT terms FROM main._standby_guests WHERE slot = ?", [slot.0], |row| {
        row.get(0)
    })
    .optional()
}
