//! What a household has yet to tell each service. It is one row, however long the service is away.

use std::ops::Range;

use standby_enclave_runtime::{
    Share,
    rusqlite::{Connection, OptionalExtension, Result},
};

use crate::{fields::END_OF_TIME, totals::LONGEST_GAP};

pub(super) const EVERYTHING: Range<i64> = 0..END_OF_TIME;

/// Made on first use: an instance of the first release would refuse one more migration.
const TABLE: &str = "CREATE TABLE IF NOT EXISTS owed (
    service TEXT PRIMARY KEY, start INTEGER, stop INTEGER, changed_start INTEGER, changed_stop INTEGER
) WITHOUT ROWID";

#[derive(Default)]
pub(super) struct Owed {
    /// What was left over when messages were last made. For alarms, these are ids of crossings.
    pub(super) left: Option<Range<i64>>,
    /// The readings that have changed since.
    pub(super) changed: Option<Range<i64>>,
}

impl Owed {
    pub(super) fn of(db: &Connection, share: &Share) -> Result<Self> {
        if !db.table_exists(None, "owed")? {
            return Ok(Self::default());
        }
        let mut select = db.prepare_cached("SELECT * FROM owed WHERE service = ?")?;
        let found = select.query_row([share.service().name().as_str()], |row| {
            let span = |at| {
                Ok(Option::zip(row.get(at)?, row.get(at + 1)?).map(|(start, stop)| start..stop))
            };
            span(1).and_then(|left| Ok(Self { left, changed: span(3)? }))
        });
        Ok(found.optional()?.unwrap_or_default())
    }

    /// The least span that holds both.
    pub(super) fn all(self) -> Option<Range<i64>> {
        self.left
            .into_iter()
            .chain(self.changed)
            .reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
    }
}

/// In the transaction that has changed readings within `span`. It is all that sharing adds to a push,
/// so neither a service nor its tariff can make one slow.
pub(crate) fn note_change(db: &Connection, span: Range<i64>) -> Result<()> {
    if db.table_exists(None, "owed")? {
        let mut update = db.prepare_cached(
            "UPDATE owed SET changed_start = min(coalesce(changed_start, ?1), ?1),
                             changed_stop = max(coalesce(changed_stop, ?2), ?2)",
        )?;
        // A reading with no duration lasts until the next.
        update.execute([(span.start - LONGEST_GAP).max(0), span.end])?;
    }
    Ok(())
}

/// In place of all that was owed.
pub(super) fn leave(db: &Connection, share: &Share, left: Option<Range<i64>>) -> Result<()> {
    db.execute_batch(TABLE)?;
    let (start, stop) = left.map(|left| (left.start, left.end)).unzip();
    db.execute(
        "REPLACE INTO owed VALUES (?, ?, ?, NULL, NULL)",
        (share.service().name().as_str(), start, stop),
    )
    .map(drop)
}
