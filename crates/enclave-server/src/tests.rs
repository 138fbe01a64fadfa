//! The stored totals and crossings, against a plain scan of the same readings.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use standby_enclave_runtime::{App, rusqlite::Connection};

use crate::{
    Meter, crossings, deletion, devices, evaluation::MAX_PER_BATCH, fields::Device,
    readings::Batch, series, totals::LONGEST_GAP,
};

const DEVICES: [&str; 3] = ["", "solar", "car"];

/// Each reading's power and duration.
type Model = BTreeMap<(&'static str, i64), (Option<f64>, Option<i64>)>;

#[test]
fn a_series_from_rollups_equals_a_plain_scan_as_readings_are_added_replaced_and_deleted() {
    let (db, mut model, mut random) = (database(), Model::new(), fastrand::Rng::with_seed(1));
    for _ in 0..60 {
        store(&db, &random_batch(&mut random, &mut model));
        delete_some(&db, &mut random, &mut model);
        let mut edges: Vec<_> = (0..20).map(|_| time(&mut random)).collect();
        edges.sort();
        edges.dedup();
        let device = random.bool().then(|| random.choice(DEVICES).unwrap());
        let chosen = device.map(|name| Device(name.into()));
        let buckets = json!(series::buckets(&db, &edges, chosen.as_ref()).unwrap());
        for (place, edges) in edges.windows(2).enumerate() {
            assert_eq!(buckets[place], scan(&model, device, edges[0], edges[1]));
        }
    }
}

#[test]
fn crossings_depend_on_the_readings_and_not_on_their_order_or_on_resending() {
    let (db, mut model, mut random) = (database(), Model::new(), fastrand::Rng::with_seed(2));
    let alarms = [(100.0, "above"), (110.0, "above"), (-100.0, "below"), (-110.5, "below")];
    alarms.iter().for_each(|(threshold, direction)| set(&db, *threshold, direction));
    for _ in 0..40 {
        delete_some(&db, &mut random, &mut model);
        let batch = random_batch(&mut random, &mut model);
        store(&db, &batch);
        let (mut expected, mut before) = (Vec::new(), BTreeMap::new());
        for (&(device, time), &(power, _)) in &model {
            let Some(power) = power else { continue };
            let before = before.insert(device, power);
            for (threshold, direction) in alarms {
                let past = |v| if direction == "above" { v > threshold } else { v < threshold };
                if past(power) && !before.is_some_and(past) {
                    expected.push(json!([device, time, threshold, power]).to_string());
                }
            }
        }
        let stored = stored(&db);
        let brief = |c: &Value| json!([c["device"], c["timestamp"], c["threshold"], c["value"]]);
        let mut got: Vec<_> = stored.iter().map(|c| brief(c).to_string()).collect();
        got.sort();
        expected.sort();
        assert_eq!(got, expected);

        store(&db, &batch);
        assert_eq!(self::stored(&db), stored);
    }
}

#[test]
fn an_alarm_set_while_the_value_is_past_it_sounds_once_at_the_next_new_reading() {
    let db = database();
    let high = |timestamp: i64| [json!({ "timestamp": timestamp, "power": 9 })];
    store(&db, &high(10));
    set(&db, 5.0, "above");
    [10, 20, 30].into_iter().for_each(|time| store(&db, &high(time)));
    assert_eq!(stored(&db).iter().map(|c| &c["timestamp"]).collect::<Vec<_>>(), [20]);
}

#[test]
fn a_flood_of_crossings_keeps_the_latest_and_a_retry_adds_none() {
    let db = database();
    (1..=7).for_each(|threshold| set(&db, threshold.into(), "above"));
    let flood = |start: i64| -> Vec<_> {
        (start..start + 400).map(|at| json!({ "timestamp": at, "power": at % 2 * 9 })).collect()
    };
    store(&db, &flood(0));
    let first = stored(&db);
    assert_eq!((first.len(), &first[MAX_PER_BATCH - 1]["timestamp"]), (MAX_PER_BATCH, &json!(399)));
    (1..12).for_each(|round| store(&db, &flood(round * 400)));
    let kept = stored(&db);
    store(&db, &flood(0));
    assert_eq!(kept.len(), 10_000);
    assert!(stored(&db) == kept);
}

#[test]
fn deleting_every_reading_leaves_nothing_and_a_thinned_quarter_is_counted_again() {
    let db = database();
    set(&db, 5.0, "above");
    let each = |device| {
        (0..40).map(move |at| json!({ "timestamp": at, "power": at % 2 * 9, "device": device }))
    };
    store(&db, &Vec::from_iter(each("a").chain(each("b"))));
    let (a, count) = (Device("a".into()), |table| {
        db.query_row(&format!("SELECT count(*) FROM {table}"), [], |row| row.get(0))
    });
    assert_eq!(deletion::up_to(&db, 30, &(0..900), Some(&a)), Ok(30));
    assert_eq!(json!(series::buckets(&db, &[0, 900], Some(&a)).unwrap())[0]["count"], 10);
    assert_eq!(deletion::up_to(&db, 99, &(0..900), Some(&a)), Ok(10));
    store(&db, &Vec::from_iter(each("c")));
    assert_eq!(devices::chosen(&db, None), Ok(vec![(0, "c".into()), (1, "b".into())]));
    assert_eq!(deletion::up_to(&db, 99, &(0..900), None), Ok(80));
    assert_eq!(["metrics", "rollups", "crossings", "devices"].map(count), [0, 0, 0, 0].map(Ok));
}

fn delete_some(db: &Connection, random: &mut fastrand::Rng, model: &mut Model) {
    let (from, device) = (time(random), random.bool().then(|| random.choice(DEVICES).unwrap()));
    let (range, before) = (from..from + time(random) / 40, model.len());
    model.retain(|(name, time), _| !range.contains(time) || device.is_some_and(|it| it != *name));
    let deleted =
        deletion::up_to(db, 10_000, &range, device.map(|name| Device(name.into())).as_ref());
    assert_eq!(deleted, Ok(before - model.len()));
}

fn database() -> Connection {
    let db = Connection::open_in_memory().unwrap();
    Meter::MIGRATIONS.iter().for_each(|script| db.execute_batch(script).unwrap());
    db
}

fn store(db: &Connection, readings: &[Value]) {
    let mut batch = Batch::default();
    readings.iter().for_each(|each| batch.push(serde_json::from_value(each.clone()).unwrap()));
    batch.store(db).unwrap();
}

fn set(db: &Connection, threshold: f64, direction: &str) {
    db.execute("INSERT INTO alarms VALUES (NULL, 'power', ?, ?)", (threshold, direction)).unwrap();
}

fn stored(db: &Connection) -> Vec<Value> {
    crossings::page::<crossings::Own>(db, Some(0), u32::MAX)
        .unwrap()
        .iter()
        .map(|each| json!(each))
        .collect()
}

/// Near the edges of spans of every level, where a mistake would be.
fn time(random: &mut fastrand::Rng) -> i64 {
    let span = random.choice([60, 900, 3600, 3600 * 32, 3600 * 1024]).unwrap();
    (random.i64(0..40) * span + random.i64(-2..3)).max(0)
}

/// In eighths, so that sums are exact in any order.
fn random_batch(random: &mut fastrand::Rng, model: &mut Model) -> Vec<Value> {
    let size = random.usize(0..80);
    let mut reading = |_| {
        let (device, time) = (random.choice(DEVICES).unwrap(), time(random));
        let power = (random.u8(..4) > 0).then(|| f64::from(random.i32(-1000..1000)) / 8.0);
        let duration = (random.u8(..4) == 0).then(|| random.i64(1..2000));
        model.insert((device, time), (power, duration));
        json!({ "device": device, "timestamp": time, "duration": duration, "power": power, "tension": 230 })
    };
    (0..size).map(&mut reading).collect()
}

fn scan(model: &Model, device: Option<&str>, from: i64, to: i64) -> Value {
    let (mut count, mut powers, mut energies) = (0, Vec::new(), Vec::new());
    for (&(name, time), &(power, duration)) in model {
        if (from..to).contains(&time) && device.is_none_or(|own| own == name) {
            let next = model.range((name, time + 1)..=(name, time + LONGEST_GAP)).next();
            let seconds = duration.or(next.map(|((_, next), _)| next - time));
            count += 1;
            powers.extend(power);
            energies.extend(power.zip(seconds).map(|(power, seconds)| power * seconds as f64));
        }
    }
    let kwh = |sum: f64| (!energies.is_empty()).then_some(sum / 3600.0);
    let power = powers.iter().copied().reduce(f64::min).map(|min| {
        let mean = powers.iter().sum::<f64>() / powers.len() as f64;
        json!({ "mean": mean, "min": min, "max": powers.iter().copied().reduce(f64::max) })
    });
    json!({
        "from": from, "to": to, "count": count, "power": power, "impedance": null,
        "tension": (count > 0).then(|| json!({ "mean": 230.0, "min": 230.0, "max": 230.0 })),
        "energy": kwh(energies.iter().sum()),
        "exported": kwh(energies.iter().map(|energy| (-energy).max(0.0)).sum()),
        "untimed": powers.len() - energies.len(),
    })
}
