//! The record of what has left a user's vault, for that user to read.

use serde::Serialize;
use serde_json::value::RawValue;
use standby_proto::UserName;
use standby_vault::rusqlite::Connection;

use super::{
    outbox::{self, raw},
    shares,
};
use crate::error::Error;

/// For each service. A message with a key takes the place of the last one with that key.
const MAX_LISTED: i64 = 10_000;
const PAGE: i64 = 100;

pub(super) const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS _standby_app_sent(
        id INTEGER PRIMARY KEY, service TEXT NOT NULL, key TEXT, time INTEGER, body TEXT NOT NULL);
    CREATE INDEX IF NOT EXISTS _standby_app_sent_keys ON _standby_app_sent(service, key)";

#[derive(Default, Serialize)]
pub(crate) struct Page {
    sent: Vec<Sent>,
    /// What the next page comes before.
    next: Option<i64>,
}

#[derive(Serialize)]
struct Sent {
    /// None while it is still in the outbox.
    id: Option<i64>,
    /// When the service confirmed it, if it did.
    time: Option<i64>,
    message: Box<RawValue>,
}

pub(super) fn note(
    db: &Connection,
    service: &UserName,
    (key, body): (Option<&str>, &str),
    time: Option<i64>,
) -> Result<(), Error> {
    let service = service.as_str();
    let replaced = db
        .prepare_cached("DELETE FROM _standby_app_sent WHERE service = ? AND key = ?")?
        .execute((service, key))?;
    db.prepare_cached("INSERT INTO _standby_app_sent VALUES (NULL, ?, ?, ?, ?)")?
        .execute((service, key, time, body))?;
    let mut count = db.prepare_cached(
        "UPDATE _standby_app_shares SET delivered = delivered + ?, listed = listed + ? WHERE service = ? RETURNING listed",
    )?;
    if count.query_row((time.is_some(), replaced == 0, service), |row| row.get::<_, i64>(0))?
        > MAX_LISTED
        && replaced == 0
    {
        let oldest = "DELETE FROM _standby_app_sent WHERE id = (SELECT id FROM _standby_app_sent WHERE +service = ? ORDER BY id LIMIT 1)";
        db.prepare_cached(oldest)?.execute([service])?;
    }
    Ok(())
}

/// The latest that come `before` an id, newest first.
pub(crate) fn page(
    db: &Connection,
    service: &UserName,
    before: Option<i64>,
) -> Result<Page, Error> {
    if !shares::exist(db)? {
        return Ok(Page::default());
    }
    let mut select = db.prepare("SELECT id, time, body FROM _standby_app_sent WHERE +service = ? AND id < ? ORDER BY id DESC LIMIT ?")?;
    let rows = select
        .query_and_then((service.as_str(), before.unwrap_or(i64::MAX), PAGE), |row| {
            Ok(Sent { id: row.get(0)?, time: row.get(1)?, message: raw(row.get(2)?)? })
        })?;
    let sent: Vec<_> = rows.collect::<Result<_, Error>>()?;
    // These may have arrived, and only their answer be lost.
    let on_their_way = if before.is_none() { outbox::next(db, service)? } else { Vec::new() };
    let on_their_way =
        on_their_way.into_iter().rev().map(|it| Sent { id: None, time: None, message: it.body });
    Ok(Page {
        next: sent.get(PAGE as usize - 1).and_then(|last| last.id),
        sent: on_their_way.chain(sent).collect(),
    })
}
