//! The stored crossings: `GET /v1/crossings`, and live at `GET /v1/events`.

use serde::{Deserialize, Serialize};
use standby_enclave_runtime::{
    Error, Event, Reply, Request,
    rusqlite::{self, Connection, Row},
};

use crate::{devices::NoParameters, fields::Limit};

const EVENTS_AT_ONCE: u32 = 100;

/// Whose crossings the table of that name holds.
pub(crate) trait Table: 'static {
    /// Selects the fields of a [`Crossing`].
    const SELECT: &str;
}

/// A household's.
pub(crate) struct Own;

impl Table for Own {
    const SELECT: &str = "
        SELECT crossings.id, NULL, reading & (1 << 40) - 1, name, metric, threshold, direction, value
        FROM crossings JOIN devices ON devices.id = reading >> 40";
}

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
    pub(crate) id: i64,
    /// At a service: the household.
    #[serde(skip_serializing_if = "Option::is_none")]
    user: Option<String>,
    #[serde(flatten)]
    pub(crate) what: Crossed,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Crossed {
    pub(crate) timestamp: i64,
    pub(crate) device: String,
    pub(crate) metric: String,
    pub(crate) threshold: f64,
    pub(crate) direction: String,
    pub(crate) value: f64,
}

pub(crate) fn list<T: Table>(request: &mut Request) -> Result<Reply, Error> {
    let Query { after, limit } = request.query()?;
    Ok(Reply::json(&Crossings {
        crossings: request.read(|db| Ok(page::<T>(db, after, limit.0)?))?,
    }))
}

pub(crate) fn follow<T: Table>(request: &mut Request) -> Result<Reply, Error> {
    let NoParameters {} = request.query()?;
    request.events(|db, after| {
        let event = |crossing: &Crossing| Event::json(crossing.id as u64, "crossing", crossing);
        Ok(page::<T>(db, Some(after), EVENTS_AT_ONCE)?.iter().map(event).collect())
    })
}

/// The first crossings after an id, or else the last of all, in the order in which they were found.
pub(crate) fn page<T: Table>(
    db: &Connection,
    after: Option<u64>,
    limit: u32,
) -> rusqlite::Result<Vec<Crossing>> {
    let mut select = db.prepare_cached(&format!(
        "{} WHERE crossings.id > coalesce(?1, (SELECT id FROM crossings ORDER BY id DESC
                                               LIMIT 1 OFFSET ?2), 0)
         ORDER BY crossings.id LIMIT ?2",
        T::SELECT
    ))?;
    let after = after.map(|id| i64::try_from(id).unwrap_or(i64::MAX));
    select.query_map((after, limit), read)?.collect()
}

pub(crate) fn read(row: &Row) -> rusqlite::Result<Crossing> {
    let (id, user, timestamp, device, metric, threshold, direction, value) = row.try_into()?;
    Ok(Crossing {
        id,
        user,
        what: Crossed { timestamp, device, metric, threshold, direction, value },
    })
}
