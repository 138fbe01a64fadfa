//! Totals: a neighbourhood's energy in each day or hour. The service holds each household's part
//! until the period is closed, and no route shows one.

use serde::{Deserialize, Serialize};
use standby_enclave_runtime::{
    ApiError, Bus, Error, ErrorCode, Message, Receipt, Reply, Request, Route, Service, ServiceKind,
    Share, Terms, UTILITY, UserName,
    rusqlite::{Connection, Result},
};

use super::{
    owed::{self, EVERYTHING, Owed},
    report,
    statement::{Due, Statement},
    zone,
};
use crate::{calendar::Calendar, fields::Timestamp, rollups, totals::kwh};

pub(super) const KIND: &str = "totals";
const PARTS_IN_A_MESSAGE: usize = 32;

pub(super) struct Totals;

#[derive(Serialize, Deserialize)]
struct Part {
    period: String,
    from: i64,
    /// Drawn less exported, in kWh.
    energy: f64,
}

#[derive(Serialize)]
struct Row {
    households: i64,
    #[serde(flatten)]
    total: Part,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Closing {
    to: Timestamp,
}

#[derive(Serialize)]
struct Closed {
    closed_until: i64,
    /// Of the periods that this has closed: those with enough households, and those with too few.
    released: usize,
    withheld: usize,
    /// If a restore has given up periods that this would have closed.
    given_up_until: Option<i64>,
    receipt: Option<Receipt>,
}

impl ServiceKind for Totals {
    fn name(&self) -> &'static str {
        KIND
    }

    fn terms(&self, service: &Service) -> Result<Terms, Error> {
        periods(service)?;
        let (period, zone, households) = (period(service), zone(service), service.at_least());
        if households < 2 {
            return Err(ErrorCode::BadRequest
                .because("a total of one household would be that household's own")
                .into());
        }
        let leaves = format!(
            "Your name, and the energy that you used in each whole {period} in {zone}, less what you \
             exported. They stay in the service's enclave. The utility sees only the sum over {households} \
             households or more, and how many they are, once for each {period}."
        );
        let keeps = format!(
            "Your part of each {period} that it has received, until that {period} is closed. From then on, only the sum."
        );
        Ok(Terms::new(leaves, keeps))
    }

    fn migrations(&self) -> &'static [&'static str] {
        &["CREATE TABLE parts (user TEXT, start INTEGER, energy REAL NOT NULL, PRIMARY KEY (user, start)) WITHOUT ROWID;
           CREATE TABLE totals (start INTEGER PRIMARY KEY, households INTEGER NOT NULL, energy REAL NOT NULL);
           CREATE TABLE closed (until INTEGER NOT NULL, given_up_until INTEGER);
           INSERT INTO closed VALUES (0, NULL)"]
    }

    fn routes(&self) -> Vec<Route> {
        vec![Route::get(report::PATH, UTILITY, list), Route::post("/v1/close", UTILITY, close)]
    }

    fn receive(&self, bus: &Bus, user: &UserName, message: &Message) -> Result<(), Error> {
        let (Statement::<Part> { from, to, periods: parts }, calendar) =
            (message.json()?, periods(bus.service()?)?);
        let (db, user) = (bus.db(), user.as_str());
        db.prepare_cached("DELETE FROM parts WHERE user = ? AND start >= ? AND start < ?")?
            .execute((user, from, to))?;
        let open = closed_until(db)?..bus.now();
        let mut insert = db.prepare_cached("REPLACE INTO parts VALUES (?, ?, ?)")?;
        for Part { from, energy, .. } in parts {
            if open.contains(&from) && calendar.edge_until(from) == from {
                insert.execute((user, from, energy))?;
            }
        }
        Ok(())
    }

    /// Any period that is over may have been released since the backup. A second total of it, over
    /// other households, would give away the difference.
    fn restored(&self, bus: &Bus) -> Result<(), Error> {
        shut(bus.db(), periods(bus.service()?)?.edge_until(bus.now()))?;
        Ok(bus.db().execute("UPDATE closed SET given_up_until = until", []).map(drop)?)
    }

    fn begin(&self, bus: &Bus, share: &Share) -> Result<(), Error> {
        Ok(owed::leave(bus.db(), share, Some(EVERYTHING))?)
    }

    fn owes(&self, bus: &Bus, share: &Share) -> Result<bool, Error> {
        Ok(due(bus, share)?.is_some())
    }

    fn go_on(&self, bus: &Bus, share: &Share) -> Result<(), Error> {
        let Some(due) = due(bus, share)? else { return Ok(()) };
        due.send((bus, share), PARTS_IN_A_MESSAGE, |devices, period| {
            let (from, totals) = (period.start, rollups::together(bus.db(), devices, period)?);
            let energy = kwh(totals.imported - totals.exported);
            Ok((
                (totals.timed > 0).then(|| Part { period: due.calendar.name(from), from, energy }),
                1,
            ))
        })
    }
}

/// Only whole periods that are over: a sliver of one would make up the number, and hide nobody.
fn due(bus: &Bus, share: &Share) -> Result<Option<Due>, Error> {
    let (calendar, span) = (periods(share.service())?, share.span());
    let (within, ready) = (
        calendar.edge_from(span.start)..calendar.edge_until(span.end),
        calendar.edge_until(bus.now()),
    );
    Ok(Due::of(calendar, Owed::of(bus.db(), share)?.all(), within, ready))
}

fn close(request: &mut Request) -> Result<Reply, Error> {
    let Closing { to } = request.json()?;
    let (closed, receipt) = request.write(|db| {
        let bus = request.bus(db);
        let (service, calendar) = (bus.service()?, periods(bus.service()?)?);
        let until = calendar.edge_until(to.0);
        if until > bus.now() {
            let cause =
                format!("to: {} is not over, so nothing was closed", calendar.name(bus.now()));
            return Err(ErrorCode::BadRequest.because(cause).into());
        }
        let all: u32 = db.query_row(
            "SELECT count(DISTINCT start) FROM parts WHERE start < ?",
            [until],
            |row| row.get(0),
        )?;
        let released = db.execute(
            "INSERT INTO totals SELECT start, count(*), sum(energy) FROM parts WHERE start < ?
             GROUP BY start HAVING count(*) >= ?",
            (until, service.at_least()),
        )?;
        let given_up_until = db.query_row(
            "SELECT CASE WHEN given_up_until = until THEN until END FROM closed",
            [],
            |row| row.get(0),
        )?;
        shut(db, until)?;
        Ok(Closed {
            closed_until: closed_until(db)?,
            released,
            withheld: all as usize - released,
            given_up_until,
            receipt: None,
        })
    })?;
    Ok(Reply::json(&Closed { receipt: Some(receipt), ..closed }))
}

/// No total of an earlier period is ever made after this.
fn shut(db: &Connection, until: i64) -> Result<()> {
    db.execute("DELETE FROM parts WHERE start < ?", [until])?;
    db.execute("UPDATE closed SET until = max(until, ?)", [until]).map(drop)
}

fn closed_until(db: &Connection) -> Result<i64> {
    db.prepare_cached("SELECT until FROM closed")?.query_row([], |row| row.get(0))
}

fn list(request: &mut Request) -> Result<Reply, Error> {
    let (asked, cursor) = report::asked(request)?;
    let after: i64 = cursor.map_or(Ok(-1), |it| it.parse()).map_err(|_| report::bad_cursor())?;
    request.read(|db| {
        let calendar = periods(request.bus(db).service()?)?;
        let mut select = db
            .prepare("SELECT * FROM totals WHERE start > ? AND start < ? ORDER BY start LIMIT ?")?;
        let rows = select.query_map(
            (after.max(asked.start - 1), asked.end, report::PAGE as i64),
            |row| {
                let (from, households, energy): (i64, _, _) = row.try_into()?;
                Ok((
                    from.to_string(),
                    Row { households, total: Part { period: calendar.name(from), from, energy } },
                ))
            },
        )?;
        Ok(report::page(KIND, rows.collect::<Result<_>>()?))
    })
}

fn period(service: &Service) -> &str {
    service.setting("by").unwrap_or("day")
}

fn periods(service: &Service) -> Result<Calendar, ApiError> {
    Calendar::new(period(service), zone(service))
}
