//! `POST /v1/alarms`.

use serde::Deserialize;
use standby_enclave_runtime::{Error, ErrorCode, Reply, Request};

use crate::{fields::Quantity, written::Written};

const MAX_ALARMS: usize = 10_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Alarm {
    metric: Metric,
    threshold: Quantity,
    direction: Option<Direction>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Metric {
    Power,
    Impedance,
    Tension,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Direction {
    Above,
    Below,
}

pub(crate) fn write(request: &mut Request) -> Result<Reply, Error> {
    let mut alarms = Vec::<Alarm>::new();
    let written = request.json_list(MAX_ALARMS, |alarm| alarms.push(alarm))?;
    let ((), receipt) = request.write(|db| {
        let mut insert = db.prepare_cached(
            "INSERT OR IGNORE INTO alarms (metric, threshold, direction) VALUES (?, ?, ?)",
        )?;
        for alarm in alarms {
            let metric = match alarm.metric {
                Metric::Power => "power",
                Metric::Impedance => "impedance",
                Metric::Tension => "tension",
            };
            let direction = match alarm.direction {
                Some(Direction::Above) | None => "above",
                Some(Direction::Below) => "below",
            };
            insert.execute((metric, alarm.threshold.0, direction))?;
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
