//! What a service has published, and how far each of a user's subscriptions has come.

use std::collections::BTreeMap;

use serde_json::value::RawValue;
use standby_proto::{UserName, api::ErrorCode};
use standby_vault::rusqlite::Connection;

use super::{outbox::raw, wire::MAX_PUBLICATIONS};
use crate::error::Error;

/// Of one service.
pub(super) const MAX_TOPICS: usize = 16;
/// The latest of each topic. A subscriber who is further behind misses the rest.
pub(super) const MAX_KEPT: i64 = 1_000;

/// In a service's vault.
pub(super) const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS _standby_app_topics(
        topic TEXT NOT NULL, number INTEGER NOT NULL, body TEXT NOT NULL, PRIMARY KEY (topic, number))";
/// In a user's.
pub(super) const SUBSCRIPTIONS: &str = "
    CREATE TABLE IF NOT EXISTS _standby_app_subscriptions(
        service TEXT, topic TEXT, cursor INTEGER NOT NULL, PRIMARY KEY (service, topic)) WITHOUT ROWID";

pub(super) fn publish(db: &Connection, topic: &str, body: &str, kept: i64) -> Result<(), Error> {
    let others = "SELECT count(DISTINCT topic) FROM _standby_app_topics WHERE topic != ?";
    check_room(db.query_row(others, [topic], |row| row.get(0))?)?;
    let number: i64 = db.query_row(
        "INSERT INTO _standby_app_topics SELECT ?1, coalesce(max(number), 0) + 1, ?2
         FROM _standby_app_topics WHERE topic = ?1 RETURNING number",
        [topic, body],
        |row| row.get(0),
    )?;
    db.execute(
        "DELETE FROM _standby_app_topics WHERE topic = ? AND number <= ?",
        (topic, number - kept),
    )?;
    Ok(())
}

/// As many as one answer takes.
pub(super) fn after(
    db: &Connection,
    cursors: &BTreeMap<String, i64>,
) -> Result<Vec<(String, i64, Box<RawValue>)>, Error> {
    let mut select = db.prepare_cached("SELECT number, body FROM _standby_app_topics WHERE topic = ? AND number > ? ORDER BY number LIMIT ?")?;
    let mut found = Vec::new();
    for (topic, cursor) in cursors.iter().take(MAX_TOPICS) {
        let mut rows = select.query((topic, cursor, (MAX_PUBLICATIONS - found.len()) as i64))?;
        while let Some(row) = rows.next()? {
            found.push((topic.clone(), row.get(0)?, raw(row.get(1)?)?));
        }
    }
    Ok(found)
}

pub(super) fn subscribe(db: &Connection, service: &UserName, topic: &str) -> Result<(), Error> {
    let (names, others) = (
        [service.as_str(), topic],
        "SELECT count(*) FROM _standby_app_subscriptions WHERE service = ? AND topic != ?",
    );
    check_room(db.query_row(others, names, |row| row.get(0))?)?;
    Ok(db
        .execute("INSERT OR IGNORE INTO _standby_app_subscriptions VALUES (?, ?, 0)", names)
        .map(drop)?)
}

pub(super) fn unsubscribe(db: &Connection, service: &UserName) -> Result<(), Error> {
    Ok(db
        .execute("DELETE FROM _standby_app_subscriptions WHERE service = ?", [service.as_str()])
        .map(drop)?)
}

pub(super) fn cursors(db: &Connection, service: &UserName) -> Result<BTreeMap<String, i64>, Error> {
    let mut select = db
        .prepare_cached("SELECT topic, cursor FROM _standby_app_subscriptions WHERE service = ?")?;
    let rows = select.query_map([service.as_str()], |row| row.try_into())?;
    Ok(rows.collect::<Result<_, _>>()?)
}

/// That of one topic, or of all.
pub(super) fn move_cursor(
    db: &Connection,
    service: &UserName,
    topic: Option<&str>,
    to: i64,
) -> Result<(), Error> {
    let update = "UPDATE _standby_app_subscriptions SET cursor = ?3 WHERE service = ?1 AND (?2 IS NULL OR topic = ?2)";
    Ok(db.execute(update, (service.as_str(), topic, to)).map(drop)?)
}

fn check_room(others: u32) -> Result<(), Error> {
    if others as usize >= MAX_TOPICS {
        return Err(ErrorCode::TooLarge
            .because(format!("a service has at most {MAX_TOPICS} topics"))
            .into());
    }
    Ok(())
}
