//! Which commits came before this one, so that a client's receipt can expose a rollback.

use rusqlite::{Connection, OptionalExtension};
use standby_proto::storage::Receipt;

use crate::error::Error;

/// The consecutive commits of one opening of the vault.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Run {
    pub(crate) id: u64,
    pub(crate) first_version: u64,
}

/// How a receipt's commit relates to the latest one.
#[derive(Clone, Copy)]
pub(crate) enum Lineage {
    Ancestor,
    /// It is older than the database, so that was uploaded, or the account erased and reopened, since.
    BeforeCreation,
    Unknown,
}

/// Whether the owner has ordered the loss of the receipt's commit. Any other loss is an error.
pub(crate) fn judge(receipt: Receipt, lineage: Lineage, epoch: u64) -> Result<bool, Error> {
    match lineage {
        _ if receipt.epoch > epoch => Err(Error::Rollback(format!(
            "receipt {receipt} is from a later epoch than the authority's, {epoch}"
        ))),
        Lineage::Ancestor => Ok(false),
        Lineage::BeforeCreation => Ok(true),
        Lineage::Unknown if receipt.epoch < epoch => Ok(true),
        Lineage::Unknown => {
            Err(Error::Rollback(format!("the database lacks the commit of receipt {receipt}")))
        }
    }
}

/// Notes that `run` starts on top of the commit of version `parent`, or creates the database.
///
/// A restore can skip versions, so the parent is what says where the run before it ended.
pub(crate) fn record(sql: &Connection, run: Run, parent: Option<u64>) -> rusqlite::Result<()> {
    if parent.is_none() {
        sql.execute_batch(
            "CREATE TABLE _standby_history(\
                first_version INTEGER PRIMARY KEY, run INTEGER NOT NULL, parent_version INTEGER)",
        )?;
    }
    let row = (run.first_version.cast_signed(), run.id.cast_signed(), parent.map(u64::cast_signed));
    sql.execute("INSERT INTO main._standby_history VALUES (?, ?, ?)", row)?;
    // Leaves `changes()` at zero, for the application's statements.
    sql.execute_batch("DELETE FROM main._standby_history WHERE 0")
}

/// Looks up a receipt that is older than the latest run.
pub(crate) fn look_up(sql: &Connection, receipt: Receipt) -> rusqlite::Result<Lineage> {
    let found = sql.query_row(
        "SELECT run = ?2 AND ?1 <= (SELECT parent_version FROM main._standby_history
                                    WHERE first_version > ?1 ORDER BY first_version LIMIT 1)
         FROM main._standby_history WHERE first_version <= ?1 ORDER BY first_version DESC LIMIT 1",
        (receipt.version.cast_signed(), receipt.run.cast_signed()),
        |row| row.get(0),
    );
    Ok(match found.optional()? {
        Some(true) => Lineage::Ancestor,
        Some(false) => Lineage::Unknown,
        None => Lineage::BeforeCreation,
    })
}
