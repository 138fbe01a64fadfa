//! Finds the crossings that a batch makes, and withdraws those that it disproves.
//!
//! A reading crosses an alarm if it is past the threshold and the device's value before it is not.
//! So a reading that changed decides about itself and about the next value, and about no other.

use std::collections::{BTreeMap, VecDeque};

use standby_enclave_runtime::rusqlite::{Connection, Result};

use crate::{
    alarms::{self, METRICS},
    fields::END_OF_TIME,
    rollups,
};

/// The crossings that are kept.
const MAX_KEPT: i64 = 10_000;
/// The crossings that a batch adds: the latest, shared evenly between its devices.
pub(crate) const MAX_PER_BATCH: usize = 1_000;
/// How many readings back "the value before" may be.
const MEMORY: usize = 100;

/// A user's alarms, ready to judge a batch.
pub(crate) struct Evaluation {
    ladders: Vec<Ladder>,
    newest_alarm: i64,
    allowance: usize,
}

/// The alarms of one metric and direction.
struct Ladder {
    metric: usize,
    direction: &'static str,
    /// Each alarm's threshold times the sign of its direction, rising, and its id.
    rungs: Vec<(f64, i64)>,
}

/// A reading's value of one metric, and the value before it.
struct Step {
    reading: i64,
    metric: usize,
    before: Option<f64>,
    value: Option<f64>,
}

/// One reading's crossing of several alarms, which is as quick to find as that of one.
struct Found<'a> {
    reading: i64,
    value: f64,
    ladder: &'a Ladder,
    rungs: &'a [(f64, i64)],
}

/// By reading and metric: the id, threshold and sign of each crossing.
type Stored = BTreeMap<(i64, usize), Vec<(i64, f64, f64)>>;

impl Evaluation {
    pub(crate) fn new(db: &Connection, devices: usize) -> Result<Self> {
        let (alarms, mut ladders) = (alarms::all(db)?, Vec::new());
        for (metric, name) in METRICS.into_iter().enumerate() {
            for direction in ["above", "below"] {
                let own = alarms.iter().filter(|a| a.metric == name && a.direction == direction);
                let mut rungs: Vec<_> =
                    own.map(|a| (a.threshold * sign(direction), a.id)).collect();
                if direction == "below" {
                    rungs.reverse();
                }
                ladders.extend((!rungs.is_empty()).then_some(Ladder { metric, direction, rungs }));
            }
        }
        let newest_alarm = alarms.iter().map(|alarm| alarm.id).max().unwrap_or(0);
        Ok(Self { ladders, newest_alarm, allowance: MAX_PER_BATCH / devices.max(1) })
    }

    /// `changed` has the times of the readings that are new or different, in order.
    pub(crate) fn judge(&self, db: &Connection, device: i64, changed: &[i64]) -> Result<()> {
        if changed.is_empty() || self.ladders.is_empty() {
            return Ok(());
        }
        self.walk_from(db, device, changed, self.introduce(db, device)?)
    }

    /// For the reading that follows some which were deleted. It is not new, so it meets no new alarm.
    pub(crate) fn judge_again(&self, db: &Connection, device: i64, time: i64) -> Result<()> {
        self.walk_from(db, device, &[time], self.newest_alarm)
    }

    /// The device has `seen` the alarms up to that id.
    fn walk_from(&self, db: &Connection, device: i64, changed: &[i64], seen: i64) -> Result<()> {
        let stored = stored_from(db, device, changed[0])?;
        let mut greeted = [seen >= self.newest_alarm; 3];
        let (mut found, mut count) = (VecDeque::<Found>::new(), 0);
        let mut revised = Vec::new();
        walk(db, device, changed, |step| {
            for &(id, threshold, sign) in
                stored.get(&(step.reading, step.metric)).into_iter().flatten()
            {
                let past = |value: &f64| value * sign > threshold * sign;
                revised
                    .push((id, step.value.filter(past).filter(|_| !step.before.iter().any(past))));
            }
            let Some(value) = step.value else { return };
            let first_value = !std::mem::replace(&mut greeted[step.metric], true);
            for ladder in self.ladders.iter().filter(|ladder| ladder.metric == step.metric) {
                let passed = &ladder.rungs[..ladder.passed(value)];
                let before = step.before.map_or(0, |before| ladder.passed(before));
                let (already, newly) = passed.split_at(before.min(passed.len()));
                // An alarm that was set while the value was past it has yet to sound.
                let unheard = already.chunks(1).take_while(|_| first_value);
                for rungs in unheard.filter(|rung| rung[0].1 > seen).chain([newly]) {
                    if !rungs.is_empty() {
                        count += rungs.len();
                        found.push_back(Found { reading: step.reading, value, ladder, rungs });
                    }
                }
            }
            while let Some(oldest) = found.front_mut().filter(|_| count > self.allowance) {
                let excess = oldest.rungs.len().min(count - self.allowance);
                (oldest.rungs, count) = (&oldest.rungs[excess..], count - excess);
                if oldest.rungs.is_empty() {
                    found.pop_front();
                }
            }
        })?;
        revise(db, revised)?;
        record(db, found)
    }

    /// Notes that the device has met every alarm. Returns the newest that it had met before.
    fn introduce(&self, db: &Connection, device: i64) -> Result<i64> {
        let mut select = db.prepare_cached("SELECT alarms_seen FROM devices WHERE id = ?")?;
        let seen = select.query_row([device], |row| row.get(0))?;
        if seen < self.newest_alarm {
            db.execute(
                "UPDATE devices SET alarms_seen = ? WHERE id = ?",
                [self.newest_alarm, device],
            )?;
        }
        Ok(seen)
    }
}

impl Ladder {
    /// How many of the alarms `value` is past.
    fn passed(&self, value: f64) -> usize {
        let height = value * sign(self.direction);
        self.rungs.partition_point(|(rung, _)| *rung < height)
    }
}

fn sign(direction: &str) -> f64 {
    if direction == "below" { -1.0 } else { 1.0 }
}

/// Goes through the steps that the readings at `changed` take part in.
fn walk(db: &Connection, device: i64, changed: &[i64], mut each: impl FnMut(Step)) -> Result<()> {
    let mut select = db.prepare_cached(
        "SELECT id, power, impedance, tension FROM metrics
         WHERE id >= coalesce((SELECT id FROM metrics WHERE id >= ?1 AND id < ?2
                               ORDER BY id DESC LIMIT 1 OFFSET ?3), ?1)
           AND id < ?1 + ?4 ORDER BY id",
    )?;
    let mut changed = changed.iter().map(|time| rollups::key(device, 0, *time)).peekable();
    while let Some(&next) = changed.peek() {
        let mut rows =
            select.query([rollups::key(device, 0, 0), next, MEMORY as i64, END_OF_TIME])?;
        let mut last = [None::<(usize, f64)>; 3];
        let (mut affected, mut last_change) = ([false; 3], None);
        for place in 0.. {
            let near = last_change.is_none_or(|change| place - change <= MEMORY);
            let Some(row) = rows.next()?.filter(|_| near) else { break };
            let reading = row.get(0)?;
            let is_changed = changed.next_if_eq(&reading).is_some();
            last_change = is_changed.then_some(place).or(last_change);
            for metric in 0..METRICS.len() {
                let value: Option<f64> = row.get(metric + 1)?;
                if is_changed || affected[metric] && value.is_some() {
                    let before = last[metric].filter(|(at, _)| place - at <= MEMORY);
                    each(Step { reading, metric, before: before.map(|(_, value)| value), value });
                    affected[metric] = is_changed;
                }
                last[metric] = value.map(|value| (place, value)).or(last[metric]);
            }
        }
    }
    Ok(())
}

fn stored_from(db: &Connection, device: i64, time: i64) -> Result<Stored> {
    let mut select = db.prepare_cached(
        "SELECT id, reading, metric, threshold, direction FROM crossings
         WHERE reading >= ? AND reading < ?",
    )?;
    let mut rows = select.query([time, END_OF_TIME].map(|time| rollups::key(device, 0, time)))?;
    let mut stored = Stored::new();
    while let Some(row) = rows.next()? {
        let (id, reading, metric, threshold, direction): (_, _, String, _, String) =
            row.try_into()?;
        if let Some(metric) = METRICS.iter().position(|name| *name == metric) {
            stored.entry((reading, metric)).or_default().push((id, threshold, sign(&direction)));
        }
    }
    Ok(stored)
}

/// Gives each crossing its reading's present value, or withdraws it.
fn revise(db: &Connection, revised: Vec<(i64, Option<f64>)>) -> Result<()> {
    for (id, value) in revised {
        match value {
            Some(value) => db.execute("UPDATE crossings SET value = ? WHERE id = ?", (value, id)),
            None => db.execute("DELETE FROM crossings WHERE id = ?", [id]),
        }?;
    }
    Ok(())
}

fn record(db: &Connection, found: VecDeque<Found>) -> Result<()> {
    if found.is_empty() {
        return Ok(());
    }
    let mut insert =
        db.prepare_cached("INSERT OR IGNORE INTO crossings VALUES (NULL, ?, ?, ?, ?, ?)")?;
    for Found { reading, value, ladder: Ladder { metric, direction, .. }, rungs } in found {
        for (rung, _) in rungs {
            insert.execute((
                reading,
                METRICS[*metric],
                rung * sign(direction),
                direction,
                value,
            ))?;
        }
    }
    db.prepare_cached("DELETE FROM crossings WHERE id <= (SELECT max(id) FROM crossings) - ?")?
        .execute([MAX_KEPT])
        .map(drop)
}
