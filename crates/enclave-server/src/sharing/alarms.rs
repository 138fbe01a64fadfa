//! Alarms: each household's crossings, for somebody who is there when the household is not.

use serde::{Deserialize, Serialize};
use standby_enclave_runtime::{
    Bus, Error, Message, Reply, Request, Route, Service, ServiceKind, Share, Terms, UTILITY,
    UserName, rusqlite::Connection,
};

use super::{
    MESSAGES_AT_ONCE,
    owed::{self, Owed},
    report,
};
use crate::crossings::{self, Crossed, Own, Table};

pub(super) const KIND: &str = "alarms";
const CROSSINGS_IN_A_MESSAGE: u32 = 10;
/// The latest of each household.
const MAX_KEPT: i64 = 1_000;

pub(super) struct Alarms;

#[derive(Serialize, Deserialize)]
struct Notice {
    crossings: Vec<Crossed>,
}

impl Table for Alarms {
    const SELECT: &str = "SELECT * FROM crossings";
}

impl ServiceKind for Alarms {
    fn name(&self) -> &'static str {
        KIND
    }

    fn terms(&self, _: &Service) -> Result<Terms, Error> {
        Ok(Terms::new(
            "Your name, and each crossing of one of your alarms: its time, the device's name, the \
             alarm, and the one value that crossed it. The utility sees all of that, and may pass it on.",
            format!("Your latest {MAX_KEPT} crossings that it has received, under your name."),
        ))
    }

    fn migrations(&self) -> &'static [&'static str] {
        &["CREATE TABLE crossings (
            id INTEGER PRIMARY KEY AUTOINCREMENT, user TEXT NOT NULL, timestamp INTEGER NOT NULL,
            device TEXT NOT NULL, metric TEXT NOT NULL, threshold REAL NOT NULL,
            direction TEXT NOT NULL, value REAL NOT NULL,
            UNIQUE (user, timestamp, device, metric, threshold, direction)
        )"]
    }

    fn routes(&self) -> Vec<Route> {
        vec![
            Route::get(report::PATH, UTILITY, list),
            Route::get("/v1/crossings", UTILITY, crossings::list::<Self>),
            Route::get("/v1/events", UTILITY, crossings::follow::<Self>),
        ]
    }

    fn receive(&self, bus: &Bus, user: &UserName, message: &Message) -> Result<(), Error> {
        let (Notice { crossings }, db, user) = (message.json()?, bus.db(), user.as_str());
        let mut upsert = db.prepare_cached(
            "INSERT INTO crossings VALUES (NULL, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET value = excluded.value",
        )?;
        for Crossed { timestamp, device, metric, threshold, direction, value } in crossings {
            upsert.execute((user, timestamp, device, metric, threshold, direction, value))?;
        }
        // By their own times, so that old ones which are sent again do not come back as news.
        let mut trim = db.prepare_cached(
            "DELETE FROM crossings WHERE id IN (SELECT id FROM crossings WHERE user = ?
                                                ORDER BY timestamp DESC, id LIMIT -1 OFFSET ?)",
        )?;
        Ok(trim.execute((user, MAX_KEPT)).map(drop)?)
    }

    fn begin(&self, bus: &Bus, share: &Share) -> Result<(), Error> {
        Ok(owed::leave(bus.db(), share, None)?)
    }

    fn owes(&self, bus: &Bus, share: &Share) -> Result<bool, Error> {
        let told = last_told(bus.db(), share)?.cast_unsigned();
        Ok(!crossings::page::<Own>(bus.db(), Some(told), 1)?.is_empty())
    }

    fn go_on(&self, bus: &Bus, share: &Share) -> Result<(), Error> {
        catch_up(bus, share)
    }
}

fn last_told(db: &Connection, share: &Share) -> Result<i64, Error> {
    Ok(Owed::of(db, share)?.left.map_or(0, |ids| ids.start))
}

/// Sends the crossings that were found since the last, or the first of them.
fn catch_up(bus: &Bus, share: &Share) -> Result<(), Error> {
    let before = last_told(bus.db(), share)?;
    let (mut told, mut left) = (before, MESSAGES_AT_ONCE.min(bus.room(share)?));
    while left > 0 {
        let found =
            crossings::page::<Own>(bus.db(), Some(told.cast_unsigned()), CROSSINGS_IN_A_MESSAGE)?;
        let Some(last) = found.last() else { break };
        told = last.id;
        let shared =
            found.into_iter().map(|it| it.what).filter(|it| share.span().contains(&it.timestamp));
        let notice = Notice { crossings: shared.collect() };
        if !notice.crossings.is_empty() {
            bus.send(share, &notice)?;
            left -= 1;
        }
    }
    if told != before {
        owed::leave(bus.db(), share, Some(told..i64::MAX))?;
    }
    Ok(())
}

fn list(request: &mut Request) -> Result<Reply, Error> {
    let (asked, cursor) = report::asked(request)?;
    let after: i64 = cursor.map_or(Ok(0), |it| it.parse()).map_err(|_| report::bad_cursor())?;
    let rows = request.read(|db| {
        let mut select = db.prepare("SELECT * FROM crossings WHERE id > ? AND timestamp >= ? AND timestamp < ? ORDER BY id LIMIT ?")?;
        let rows = select.query_map((after, asked.start, asked.end, report::PAGE as i64), crossings::read)?;
        Ok(rows.map(|row| row.map(|it| (it.id.to_string(), it))).collect::<Result<_, _>>()?)
    })?;
    Ok(report::page(KIND, rows))
}
