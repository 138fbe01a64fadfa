//! `GET /v1/metrics/average`.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use standby_enclave_runtime::{Error, ErrorCode, Reply, Request, rusqlite::Connection};

use crate::{
    fields::{Device, END_OF_TIME, Timestamp},
    rollups::{self, Totals},
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Query {
    from: Option<Timestamp>,
    to: Option<Timestamp>,
    device: Option<Device>,
}

#[derive(Serialize)]
struct Average {
    count: i64,
    power: Option<f64>,
    impedance: Option<f64>,
    tension: Option<f64>,
}

pub(crate) fn query(request: &mut Request) -> Result<Reply, Error> {
    let Query { from, to, device } = request.query()?;
    let range = from.map_or(0, |from| from.0)..to.map_or(END_OF_TIME, |to| to.0);
    if range.start > range.end {
        return Err(ErrorCode::BadRequest.because("from: it is later than `to`").into());
    }
    Ok(Reply::json(&request.read(|db| average(db, range, device))?))
}

fn average(db: &Connection, range: Range<i64>, device: Option<Device>) -> Result<Average, Error> {
    let mut devices = db.prepare_cached("SELECT id FROM devices WHERE ?1 IS NULL OR name = ?1")?;
    let mut totals = Totals::default();
    for id in devices.query_map([device.map(|device| device.0)], |row| row.get(0))? {
        totals += rollups::totals(db, id?, range.clone())?;
    }
    let [power, impedance, tension] =
        totals.metrics.map(|(count, sum)| (count > 0).then(|| sum / count as f64));
    Ok(Average { count: totals.count, power, impedance, tension })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use serde_json::json;
    use standby_enclave_runtime::App;

    use super::*;
    use crate::{Meter, readings::Batch};

    const DEVICES: [&str; 3] = ["", "solar", "car"];

    /// Near the edges of spans of every level, where a mistake would be.
    fn time(random: &mut fastrand::Rng) -> i64 {
        let span = random.choice([60, 3600, 3600 * 32, 3600 * 1024]).unwrap();
        (random.i64(0..40) * span + random.i64(-2..3)).max(0)
    }

    #[test]
    fn an_average_from_rollups_equals_a_plain_scan_as_readings_are_added_and_replaced() {
        let db = Connection::open_in_memory().unwrap();
        Meter::MIGRATIONS.iter().for_each(|script| db.execute_batch(script).unwrap());
        let mut random = fastrand::Rng::with_seed(1);
        let mut model = BTreeMap::new();
        for _ in 0..60 {
            let mut batch = Batch::default();
            for _ in 0..random.usize(0..80) {
                let (device, timestamp) = (random.choice(DEVICES).unwrap(), time(&mut random));
                let power = random.bool().then(|| f64::from(random.i32(-1000..1000)) / 8.0);
                let reading = json!({ "device": device, "timestamp": timestamp, "power": power, "tension": 230 });
                batch.push(serde_json::from_value(reading).unwrap());
                model.insert((device, timestamp), power);
            }
            batch.store(&db).unwrap();
            for _ in 0..20 {
                let range = time(&mut random)..if random.u8(..8) == 0 {
                    END_OF_TIME
                } else {
                    time(&mut random)
                };
                let device = random.bool().then(|| random.choice(DEVICES).unwrap());
                let chosen = |(name, time): &(&str, i64)| {
                    range.contains(time) && device.is_none_or(|own| own == *name)
                };
                let readings: Vec<_> =
                    model.iter().filter(|(key, _)| chosen(key)).map(|(_, power)| *power).collect();
                let powers: Vec<f64> = readings.iter().flatten().copied().collect();

                let got = average(&db, range, device.map(|name| Device(name.into()))).unwrap();
                assert_eq!(got.count, readings.len() as i64);
                assert_eq!(
                    got.power,
                    (!powers.is_empty()).then(|| powers.iter().sum::<f64>() / powers.len() as f64)
                );
                assert_eq!((got.impedance, got.tension), (None, readings.first().map(|_| 230.0)));
            }
        }
    }
}
