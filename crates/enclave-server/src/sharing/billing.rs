//! Billing: each month's energy and its cost, for each household. The utility publishes the prices,
//! and the household's own instance applies them, so no reading leaves it.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use standby_enclave_runtime::{
    ApiError, Bus, Error, Message, Reply, Request, Route, Service, ServiceKind, Share, Terms,
    UTILITY, UserName,
    rusqlite::{Connection, Result},
};
use standby_tariff::Tariff;

use super::{
    billed,
    owed::{self, EVERYTHING, Owed},
    report,
    statement::{Due, Statement},
    zone,
};
use crate::{calendar::Calendar, devices, rollups, tariff, totals::kwh};

pub(super) const KIND: &str = "billing";
const BILLS_IN_A_MESSAGE: usize = 8;
/// Of one household: fifty years of them, and as many again for months that two shares cut in two.
const MAX_BILLS: i64 = 1_200;

pub(super) struct Billing;

#[derive(Serialize, Deserialize)]
struct Bill {
    period: String,
    /// When its first and its last reading start.
    first: i64,
    last: i64,
    /// In kWh.
    drawn: f64,
    exported: f64,
    cost: Option<f64>,
    currency: Option<String>,
}

#[derive(Serialize)]
struct Row {
    user: String,
    /// Drawn, less exported.
    energy: f64,
    #[serde(flatten)]
    bill: Bill,
}

impl ServiceKind for Billing {
    fn name(&self) -> &'static str {
        KIND
    }

    fn terms(&self, service: &Service) -> Result<Terms, Error> {
        months(service)?;
        let leaves = format!(
            "Your name, and for each month in {}: the energy that you drew and exported, its cost by the \
             utility's tariff, and the times of its first and last reading. No reading leaves. But the \
             figures go again after each push and each new tariff, so a utility that looks often, or \
             keeps changing its prices, can work out when you used energy.",
            zone(service)
        );
        Ok(Terms::new(leaves, "The figures of each month that it has received, under your name."))
    }

    fn migrations(&self) -> &'static [&'static str] {
        &["CREATE TABLE bills (
            user TEXT, month INTEGER, first INTEGER, last INTEGER NOT NULL, drawn REAL NOT NULL,
            exported REAL NOT NULL, cost REAL, currency TEXT, PRIMARY KEY (user, month, first)
        ) WITHOUT ROWID"]
    }

    fn routes(&self) -> Vec<Route> {
        vec![
            Route::get(report::PATH, UTILITY, list),
            Route::put("/v1/tariff", UTILITY, tariff::write).max_body(tariff::MAX_BYTES),
            Route::get("/v1/tariff", UTILITY, tariff::read),
            Route::delete("/v1/tariff", UTILITY, tariff::remove),
        ]
    }

    /// A bill of an earlier share stays, unless this one covers any of its time.
    fn receive(&self, bus: &Bus, user: &UserName, message: &Message) -> Result<(), Error> {
        let (Statement::<Bill> { from, to, periods }, months) =
            (message.json()?, months(bus.service()?)?);
        let (db, user) = (bus.db(), user.as_str());
        db.prepare_cached("DELETE FROM bills WHERE user = ? AND last >= ? AND first < ?")?
            .execute((user, from, to))?;
        let mut insert = db.prepare_cached(
            "REPLACE INTO bills SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8
             WHERE (SELECT count(*) FROM bills WHERE user = ?1) < ?9",
        )?;
        // A meter whose clock is years ahead must not use up the household's room.
        for Bill { first, last, drawn, exported, cost, currency, .. } in periods {
            let month = months.around(first).start;
            if month <= months.around(bus.now()).end {
                insert.execute((
                    user, month, first, last, drawn, exported, cost, currency, MAX_BILLS,
                ))?;
            }
        }
        Ok(())
    }

    /// The bills wait for the service's first answer, which brings the tariff.
    fn begin(&self, bus: &Bus, share: &Share) -> Result<(), Error> {
        billed::check(bus.db(), share)?;
        bus.subscribe(share, tariff::TOPIC)?;
        price_anew(bus.db(), share, None)
    }

    fn owes(&self, bus: &Bus, share: &Share) -> Result<bool, Error> {
        Ok(due(bus.db(), share)?.is_some())
    }

    fn go_on(&self, bus: &Bus, share: &Share) -> Result<(), Error> {
        let Some(due) = due(bus.db(), share)? else { return Ok(()) };
        let (db, calendar, within) =
            (bus.db(), &due.calendar, share.span().start..share.span().end.min(EVERYTHING.end));
        let (all, tariff) =
            (devices::chosen(db, None)?, tariff::stored(db, Some(share.service().name()))?);
        let ends =
            devices::first(db, &all, within.clone())?.zip(devices::last(db, &all, within.clone())?);
        let covered = ends.map_or(0..0, |(first, (_, end))| first..end);
        let describe = |devices: &[_], month: Range<i64>| {
            let (bill, work) = bill(
                db,
                devices,
                (calendar.name(month.start), &month),
                (tariff.as_ref(), &covered),
            )?;
            bill.iter().try_for_each(|it| billed::note(db, share, &month, (it.first, it.last)))?;
            Ok((bill, work))
        };
        due.send((bus, share), BILLS_IN_A_MESSAGE, describe)
    }

    fn hear(&self, bus: &Bus, share: &Share, _: &str, message: &Message) -> Result<(), Error> {
        price_anew(bus.db(), share, message.json::<Option<_>>()?.map(tariff::checked).transpose()?)
    }
}

fn price_anew(db: &Connection, share: &Share, tariff: Option<Tariff>) -> Result<(), Error> {
    tariff::store(db, Some(share.service().name()), tariff.as_ref())?;
    Ok(owed::leave(db, share, Some(EVERYTHING))?)
}

fn due(db: &Connection, share: &Share) -> Result<Option<Due>, Error> {
    let mut owed = Owed::of(db, share)?;
    // The standing charge runs from a share's first reading to its last, so a change can reach the
    // months of the readings on either side.
    if let Some(Range { start, end }) = &mut owed.changed {
        let devices = devices::chosen(db, None)?;
        *start = devices::last(db, &devices, 0..*start)?.map_or(*start, |(before, _)| before);
        *end = devices::first(db, &devices, *end..EVERYTHING.end)?.map_or(*end, |after| after + 1);
    }
    Ok(Due::of(months(share.service())?, owed.all(), share.span(), EVERYTHING.end))
}

/// `covered` is the span of all the share's readings.
fn bill(
    db: &Connection,
    devices: &[(i64, String)],
    (period, month): (String, &Range<i64>),
    (tariff, covered): (Option<&Tariff>, &Range<i64>),
) -> Result<(Option<Bill>, usize)> {
    let ends =
        devices::first(db, devices, month.clone())?.zip(devices::last(db, devices, month.clone())?);
    let Some((first, (last, _))) = ends else { return Ok((None, 1)) };
    let mut bill =
        Bill { period, first, last, drawn: 0.0, exported: 0.0, cost: None, currency: None };
    if let Some(tariff) = tariff {
        (bill.cost, bill.currency) =
            (Some(tariff.standing_charge(month, covered)), tariff.currency.clone());
    }
    let changes = tariff.map(|tariff| tariff.changes(&(first..last + 1))).unwrap_or_default();
    let (edges, mut timed) = ([vec![month.start], changes, vec![month.end]].concat(), 0);
    for slice in edges.windows(2) {
        let totals = rollups::together(db, devices, slice[0]..slice[1])?;
        let (drawn, exported) = (kwh(totals.imported), kwh(totals.exported));
        (bill.drawn, bill.exported, timed) =
            (bill.drawn + drawn, bill.exported + exported, timed + totals.timed);
        bill.cost = bill
            .cost
            .zip(tariff)
            .map(|(sum, tariff)| sum + tariff.cost(slice[0].max(first), drawn, exported));
    }
    Ok((Some(bill).filter(|_| timed > 0), edges.len()))
}

fn list(request: &mut Request) -> Result<Reply, Error> {
    let (asked, cursor) = report::asked(request)?;
    let after = cursor
        .as_deref()
        .unwrap_or("/-1")
        .split_once('/')
        .and_then(|(user, month)| Some((user, month.parse::<i64>().ok()?)));
    let (user, month) = after.ok_or_else(report::bad_cursor)?;
    request.read(|db| {
        let months = months(request.bus(db).service()?)?;
        let mut select = db.prepare(
            "SELECT user, month, min(first), max(last), sum(drawn), sum(exported),
                    CASE WHEN count(cost) = count(*) AND min(currency) IS max(currency) THEN sum(cost) END,
                    max(currency)
             FROM bills WHERE (user, month) > (?, ?) AND month >= ? AND month < ?
             GROUP BY user, month ORDER BY user, month LIMIT ?",
        )?;
        let rows = select.query_map((user, month, asked.start, asked.end, report::PAGE as i64), |row| {
            let (user, month, first, last, drawn, exported, cost, currency): (String, _, _, _, _, _, _, _) = row.try_into()?;
            let bill = Bill { period: months.name(month), first, last, drawn, exported, cost, currency };
            Ok((format!("{user}/{month}"), Row { user, energy: drawn - exported, bill }))
        })?;
        Ok(report::page(KIND, rows.collect::<Result<_>>()?))
    })
}

fn months(service: &Service) -> Result<Calendar, ApiError> {
    Calendar::new("month", zone(service))
}
