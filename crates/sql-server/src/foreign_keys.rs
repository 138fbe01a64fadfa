//! Keeping a migration's `DROP TABLE` from emptying other tables.
//!
//! `PRAGMA foreign_keys = OFF` is a setting of one connection. But a client may send each statement on
//! a new one, or the pragma inside a transaction, or lose its session halfway. So that it was given
//! is also noted in the database, and no drop cascades until somebody turns the keys on again. That may
//! be a stranger to the migration, so from then on only a connection that turned them on cascades.

use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use crate::pragma::Pragma;

// Views, which take no page of a quota.
pub(crate) const ARE_OFF: &str = "_standby_app_foreign_keys_off";
pub(crate) const WERE_OFF: &str = "_standby_app_foreign_keys_were_off";

/// When a connection's `DROP TABLE` follows foreign keys.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Cascade {
    Never,
    /// As in the first release, which had no way to turn them off.
    UnlessEverOff,
    UnlessOff,
}

impl Cascade {
    pub(crate) fn spares_children(self, db: &Connection) -> rusqlite::Result<bool> {
        Ok(match self {
            Self::Never => true,
            Self::UnlessEverOff => are_off(db)? || has(db, WERE_OFF)?,
            Self::UnlessOff => are_off(db)?,
        })
    }
}

pub(crate) fn are_off(db: &Connection) -> rusqlite::Result<bool> {
    has(db, ARE_OFF)
}

/// It writes only inside a transaction.
pub(crate) fn note(db: &Connection, pragma: &Pragma) -> rusqlite::Result<()> {
    let add =
        |name| db.execute_batch(&format!("CREATE VIEW IF NOT EXISTS main.{name} AS SELECT 1"));
    match pragma.sets_foreign_keys().filter(|_| !db.is_autocommit()) {
        Some(true) if are_off(db)? => add(WERE_OFF).and_then(|()| forget_off(db)),
        Some(false) => add(ARE_OFF),
        _ => Ok(()),
    }
}

pub(crate) fn forget_off(db: &Connection) -> rusqlite::Result<()> {
    db.execute_batch(&format!("DROP VIEW IF EXISTS main.{ARE_OFF}"))
}

fn has(db: &Connection, name: &str) -> rusqlite::Result<bool> {
    db.query_row("SELECT count(*) FROM main.sqlite_schema WHERE name = ?", [name], |row| row.get(0))
}
