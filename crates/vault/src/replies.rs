//! The replies to writes that had a key, so that a repeated write is answered and not applied.
//!
//! They are bounded by number and by size, and not by age, since the clock is the host's.

use rusqlite::{Connection, OptionalExtension};
use standby_proto::Digest;

use crate::error::Error;

const MAX_KEYS: i64 = 10_000;
/// An older reply goes but its key stays, so that large replies cannot make a write apply twice.
const MAX_REPLY_BYTES: i64 = 64 << 20;

/// `total` is the length of all replies ever stored, up to and including this one.
const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS main._standby_replies(
        id INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE, request TEXT NOT NULL,
        total INTEGER NOT NULL, reply BLOB);
    CREATE INDEX IF NOT EXISTS main._standby_replies_kept ON _standby_replies(total)
        WHERE reply IS NOT NULL";

/// Names a write that must be applied at most once.
#[derive(Debug, Clone, Copy)]
pub struct Once {
    pub key: Digest,
    /// What was asked, which a repetition must match.
    pub request: Digest,
}

pub(crate) fn look_up(sql: &Connection, once: Once) -> Result<Option<Vec<u8>>, Error> {
    if !sql.table_exists(Some("main"), "_standby_replies")? {
        return Ok(None);
    }
    let found = sql.query_row(
        "SELECT request = ?, reply FROM main._standby_replies WHERE key = ?",
        (once.request.to_string(), once.key.to_string()),
        |row| Ok((row.get(0)?, row.get(1)?)),
    );
    let refused = |cause| Err(Error::Refused(format!("Idempotency-Key: {cause}")));
    match found.optional()? {
        None => Ok(None),
        Some((true, Some(reply))) => Ok(Some(reply)),
        Some((true, None)) => refused("this request was applied, but its reply is no longer kept"),
        Some((false, _)) => refused("this key was used for a different request: choose a new one"),
    }
}

/// The earlier replies are kept within `quota` bytes too.
pub(crate) fn record(
    sql: &Connection,
    once: Once,
    reply: &[u8],
    quota: u64,
) -> rusqlite::Result<()> {
    sql.execute_batch(SCHEMA)?;
    let (id, total): (i64, i64) = sql.query_row(
        "INSERT INTO main._standby_replies(key, request, total, reply) VALUES (?1, ?2, length(?3) +
            coalesce((SELECT total FROM main._standby_replies ORDER BY id DESC LIMIT 1), 0), ?3)
         RETURNING id, total",
        (once.key.to_string(), once.request.to_string(), reply),
        |row| Ok((row.get(0)?, row.get(1)?)),
    )?;
    sql.execute("DELETE FROM main._standby_replies WHERE id <= ?", [id - MAX_KEYS])?;
    sql.execute(
        "UPDATE main._standby_replies SET reply = NULL WHERE reply IS NOT NULL AND total <= ?",
        [total - quota.min(MAX_REPLY_BYTES as u64).cast_signed()],
    )?;
    if sql.changes() > 0 {
        // Leaves `changes()` at zero, for the application's statements.
        sql.execute_batch("DELETE FROM main._standby_replies WHERE 0")?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn once(number: i64) -> Once {
        Once { key: Digest::of(&number.to_be_bytes()), request: Digest::of(b"same") }
    }

    #[test]
    fn one_key_too_many_forgets_only_the_oldest() {
        let sql = Connection::open_in_memory().unwrap();
        (0..=MAX_KEYS).for_each(|number| record(&sql, once(number), b"reply", u64::MAX).unwrap());
        assert_eq!(look_up(&sql, once(0)).unwrap(), None);
        assert_eq!(look_up(&sql, once(1)).unwrap().unwrap(), b"reply");
    }

    #[test]
    fn large_replies_push_out_an_old_reply_but_not_its_key() {
        let sql = Connection::open_in_memory().unwrap();
        let large = vec![7; MAX_REPLY_BYTES as usize / 8];
        (0..=8).for_each(|number| record(&sql, once(number), &large, u64::MAX).unwrap());
        assert!(look_up(&sql, once(0)).unwrap_err().to_string().contains("was applied"));
        assert!(look_up(&sql, once(1)).unwrap() == Some(large));
    }
}
