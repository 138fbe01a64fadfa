//! Services, the bus between them and their users, and guests.

mod alarms;
mod billing;
mod consent;
mod guests;
mod ledger;
mod model;
mod refusals;
mod totals;

use std::{fs, ops::Range};

use serde_json::{Value, json};
use standby_testkit::{Dev, Outcome, Raw, wait_for, wait_until};

use crate::dev;

const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;
/// 2023-11-01T00:00Z
const NOVEMBER: i64 = 1_698_796_800;

/// A `dev` with one service, `grid`, and bob.
struct Street(Dev);

impl Street {
    /// With these options of `service add`.
    fn with(options: &str) -> Self {
        let street = Self(dev(&["--wrappers=1"]));
        street.owner(&format!("service add grid {options}")).ok();
        street
    }

    fn owner(&self, line: &str) -> Outcome {
        self.0.standby.line(line)
    }

    fn by(&self, user: &str, line: &str) -> Outcome {
        self.owner(&format!("{line} --profile=.standby/users/{user}/customer"))
    }

    fn utility(&self, line: &str) -> Outcome {
        self.owner(&format!("{line} --profile=.standby/users/grid/utility"))
    }

    fn write(&self, file: &str, text: &str) {
        fs::write(self.0.standby.path(file), text).unwrap();
    }

    /// An ordinary session of the user's meter.
    fn push(&self, user: &str, readings: &Value) {
        let mut meter = Raw::logged_in(&self.0.profile(user, "meter"));
        meter.post("/v1/metrics", readings).ok();
        meter.logout();
    }

    /// The user's share, once nothing waits.
    fn delivered(&self, user: &str) -> Value {
        wait_for("the messages to arrive", || {
            let share = self.by(user, "share list --json").json()["shares"][0].take();
            Some(share).filter(|it| {
                it["state"] != "active" || (it["waiting"] == 0 && it["problem"].is_null())
            })
        })
    }

    /// These fields of each row of the report.
    fn report(&self, fields: &[&str]) -> Value {
        columns(&self.utility("service report --json").json()["rows"], fields)
    }

    /// With no login of any customer's, which would deliver what a meter's push had left.
    #[track_caller]
    fn await_report(&self, fields: &[&str], expected: Value) {
        let mut last = Value::Null;
        wait_until(&format!("the report {expected}"), || {
            let report = self.report(fields);
            if report != last {
                println!("The report: {report}");
            }
            last = report;
            last == expected
        });
    }
}

/// A reading for each of these hours since the start of November.
fn hours(hours: Range<i64>, power: f64) -> Value {
    hours
        .map(
            |hour| json!({ "timestamp": NOVEMBER + hour * HOUR, "duration": HOUR, "power": power }),
        )
        .collect()
}

fn columns(rows: &Value, fields: &[&str]) -> Value {
    let row = |row: &Value| Value::from_iter(fields.iter().map(|field| row[field].clone()));
    rows.as_array().unwrap().iter().map(row).collect()
}
