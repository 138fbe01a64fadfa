//! `/v1/alarms`.

use serde::{Deserialize, Serialize};
use standby_enclave_runtime::{
    Error, ErrorCode, Reply, Request,
    rusqlite::{self, Connection},
};

use crate::{devices::NoParameters, fields::Quantity, written::Written};

const MAX_ALARMS: usize = 10_000;
/// In the order of a reading's values.
pub(crate) const METRICS: [&str; 3] = ["power", "impedance", "tension"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NewAlarm {
    metric: Metric,
    threshold: Quantity,
    direction: Option<Direction>,
}

// As identifiers, or serde would also take `{"power": null}`.
#[derive(Clone, Copy, Deserialize)]
#[serde(variant_identifier, rename_all = "lowercase", expecting = "a metric's name")]
enum Metric {
    Power,
    Impedance,
    Tension,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(variant_identifier, rename_all = "lowercase", expecting = "`above` or `below`")]
enum Direction {
    Above,
    Below,
}

#[derive(Serialize)]
pub(crate) struct Alarm {
    pub(crate) id: i64,
    pub(crate) metric: String,
    pub(crate) threshold: f64,
    pub(crate) direction: String,
}

#[derive(Serialize)]
struct Alarms {
    alarms: Vec<Alarm>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Chosen {
    id: i64,
}

pub(crate) fn write(request: &mut Request) -> Result<Reply, Error> {
    let mut alarms = Vec::<NewAlarm>::new();
    let written = request.json_list(MAX_ALARMS, |alarm| alarms.push(alarm))?;
    let ((), receipt) = request.write(|db| {
        // `OR IGNORE` would use up an id, and so write a page, for an alarm that exists.
        let mut insert = db.prepare_cached(
            "INSERT INTO alarms (metric, threshold, direction) SELECT ?1, ?2, ?3 WHERE NOT EXISTS
             (SELECT 1 FROM alarms WHERE metric = ?1 AND threshold = ?2 AND direction = ?3)",
        )?;
        for alarm in alarms {
            let direction = match alarm.direction {
                Some(Direction::Above) | None => "above",
                Some(Direction::Below) => "below",
            };
            insert.execute((METRICS[alarm.metric as usize], alarm.threshold.0, direction))?;
        }
        if db.query_row("SELECT count(*) FROM alarms", [], |row| row.get::<_, i64>(0))?
            > MAX_ALARMS as i64
        {
            return Err(ErrorCode::TooLarge
                .because(format!("a user has at most {MAX_ALARMS} alarms"))
                .into());
        }
        Ok(())
    })?;
    Ok(Reply::json(&Written { written, receipt }))
}

pub(crate) fn list(request: &mut Request) -> Result<Reply, Error> {
    let NoParameters {} = request.query()?;
    Ok(Reply::json(&Alarms { alarms: request.read(|db| Ok(all(db)?))? }))
}

/// An id is never used twice, so a retry removes nothing more.
pub(crate) fn remove(request: &mut Request) -> Result<Reply, Error> {
    let Chosen { id } = request.query()?;
    let (written, receipt) =
        request.write(|db| Ok(db.execute("DELETE FROM alarms WHERE id = ?", [id])?))?;
    Ok(Reply::json(&Written { written, receipt }))
}

/// In order of metric, then of threshold.
pub(crate) fn all(db: &Connection) -> rusqlite::Result<Vec<Alarm>> {
    db.prepare_cached("SELECT * FROM alarms ORDER BY metric, threshold, direction")?
        .query_map([], |row| {
            let (id, metric, threshold, direction) = row.try_into()?;
            Ok(Alarm { id, metric, threshold, direction })
        })?
        .collect()
}
