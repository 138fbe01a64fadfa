//! A user's messages that their service has not confirmed yet.

use serde_json::value::RawValue;
use standby_proto::{UserName, api::ErrorCode};
use standby_vault::rusqlite::Connection;

use super::{sent, wire::MAX_MESSAGES};
use crate::error::Error;

/// For each service.
pub(super) const MAX_WAITING: usize = 256;

/// A number is never given twice, or the service would take a new message for a repeated one.
pub(super) const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS _standby_app_outbox(
        number INTEGER PRIMARY KEY AUTOINCREMENT, service TEXT NOT NULL, key TEXT, body TEXT NOT NULL)";

pub(super) struct Queued {
    pub(super) number: i64,
    key: Option<String>,
    pub(super) body: Box<RawValue>,
}

pub(super) fn add(
    db: &Connection,
    service: &UserName,
    key: Option<&str>,
    body: &str,
) -> Result<(), Error> {
    let mut replace =
        db.prepare_cached("DELETE FROM _standby_app_outbox WHERE service = ? AND key = ?")?;
    if replace.execute((service.as_str(), key))? == 0 && count(db, service)? >= MAX_WAITING {
        let cause = format!("{MAX_WAITING} messages already wait for {service}");
        return Err(ErrorCode::TooLarge.because(cause).into());
    }
    let mut insert = db.prepare_cached("INSERT INTO _standby_app_outbox VALUES (NULL, ?, ?, ?)")?;
    Ok(insert.execute((service.as_str(), key, body)).map(drop)?)
}

pub(crate) fn count(db: &Connection, service: &UserName) -> Result<usize, Error> {
    let mut select =
        db.prepare_cached("SELECT count(*) FROM _standby_app_outbox WHERE service = ?")?;
    Ok(select.query_row([service.as_str()], |row| row.get::<_, u32>(0))? as usize)
}

/// As many of the oldest as one parcel takes.
pub(super) fn next(db: &Connection, service: &UserName) -> Result<Vec<Queued>, Error> {
    let mut select = db.prepare_cached("SELECT number, key, body FROM _standby_app_outbox WHERE service = ? ORDER BY number LIMIT ?")?;
    let rows = select.query_and_then((service.as_str(), MAX_MESSAGES as i64), |row| {
        Ok(Queued { number: row.get(0)?, key: row.get(1)?, body: raw(row.get(2)?)? })
    })?;
    rows.collect()
}

/// Moves these, which the service has applied, to the record of what has left.
pub(super) fn confirm(
    db: &Connection,
    service: &UserName,
    messages: &[Queued],
    now: i64,
) -> Result<(), Error> {
    let mut delete = db.prepare_cached("DELETE FROM _standby_app_outbox WHERE number = ?")?;
    for Queued { number, key, body } in messages {
        delete.execute([number])?;
        sent::note(db, service, (key.as_deref(), body.get()), Some(now))?;
    }
    Ok(())
}

/// None of them will be sent again. The first few may have arrived with no answer, so they are recorded.
pub(super) fn withdraw(db: &Connection, service: &UserName) -> Result<(), Error> {
    for Queued { body, .. } in next(db, service)? {
        sent::note(db, service, (None, body.get()), None)?;
    }
    Ok(db
        .execute("DELETE FROM _standby_app_outbox WHERE service = ?", [service.as_str()])
        .map(drop)?)
}

pub(super) fn raw(json: String) -> Result<Box<RawValue>, Error> {
    Ok(RawValue::from_string(json)
        .map_err(|_| ErrorCode::Internal.because("a stored message is not JSON"))?)
}
