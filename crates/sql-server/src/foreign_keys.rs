//! Keeping a migration's `DROP TABLE` from emptying other tables.
//!
//! `PRAGMA foreign_keys = OFF` is a setting of one connection. But a client may send each statement on
//! a new one, or the pragma inside a transaction, or lose its session halfway. So that it was given
//! is also noted in the database, and no drop cascades until somebody turns the keys on again.

use rusqlite::Connection;

use crate::pragma::Pragma;

/// A view, which takes no page of a quota.
pub(crate) const NOTE: &str = "_standby_app_foreign_keys_off";

pub(crate) fn spare_children(db: &Connection) -> rusqlite::Result<bool> {
    db.query_row("SELECT count(*) FROM main.sqlite_schema WHERE name = ?", [NOTE], |row| row.get(0))
}

/// It writes only inside a transaction.
pub(crate) fn note(db: &Connection, pragma: &Pragma) -> rusqlite::Result<()> {
    match pragma.sets_foreign_keys().filter(|_| !db.is_autocommit()) {
        Some(true) => clear_note(db),
        Some(false) => {
            db.execute_batch(&format!("CREATE VIEW IF NOT EXISTS main.{NOTE} AS SELECT 1"))
        }
        None => Ok(()),
    }
}

pub(crate) fn clear_note(db: &Connection) -> rusqlite::Result<()> {
    db.execute_batch(&format!("DROP VIEW IF EXISTS main.{NOTE}"))
}
