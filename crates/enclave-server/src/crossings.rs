//! The stored crossings: `GET /v1/crossings`, and live at `GET /v1/events`.

use serde::{Deserialize, Serialize};
use standby_enclave_runtime::{
    Error, Event, Reply, Request,
    rusqlite::{self, Connection},
};

use crate::{devices::NoParameters, fields::Limit};

const EVENTS_AT_ONCE: u32 = 100;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Query {
    after: Option<u64>,
    #[serde(default)]
    limit: Limit,
}

#[derive(Serialize)]
struct Crossings {
    crossings: Vec<Crossing>,
}

#[derive(Serialize)]
pub(crate) struct Crossing {
    id: i64,
    timestamp: i64,
    device: String,
    metric: String,
    threshold: f64,
    direction: String,
    value: f64,
}

pub(crate) fn list(request: &mut Request) -> Result<Reply, Error> {
    let Query { after, limit } = request.query()?;
    Ok(Reply::json(&Crossings { crossings: request.read(|db| Ok(page(db, after, limit.0)?))? }))
}

pub(crate) fn follow(request: &mut Request) -> Result<Reply, Error> {
    let NoParameters {} = request.query()?;
    request.events(|db, after| {
        let event = |crossing: &Crossing| Event::json(crossing.id as u64, "crossing", crossing);
        Ok(page(db, Some(after), EVENTS_AT_ONCE)?.iter().map(event).collect())
    })
}

/// The first crossings after an id, or else the last of all, in the order in which they were found.
pub(crate) fn page(
    db: &Connection,
    after: Option<u64>,
    limit: u32,
) -> rusqlite::Result<Vec<Crossing>> {
    let mut select = db.prepare_cached(
        "SELECT crossings.id, reading & (1 << 40) - 1, name, metric, threshold, direction, value
         FROM crossings JOIN devices ON devices.id = reading >> 40
         WHERE crossings.id > coalesce(?1, (SELECT id FROM crossings ORDER BY id DESC
                                            LIMIT 1 OFFSET ?2), 0)
         ORDER BY crossings.id LIMIT ?2",
    )?;
    let after = after.map(|id| i64::try_from(id).unwrap_or(i64::MAX));
    let crossings = select.query_map((after, limit), |row| {
        let (id, timestamp, device, metric, threshold, direction, value) = row.try_into()?;
        Ok(Crossing { id, timestamp, device, metric, threshold, direction, value })
    })?;
    crossings.collect()
}
