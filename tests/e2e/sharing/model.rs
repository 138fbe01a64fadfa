//! Bills against a model, through corrections, kills, and restores of either side.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use standby_testkit::{Signal, is_running, seeds, signal, wait_until};

use super::{HOUR, NOVEMBER, Street};

/// In hours since the start of November.
const MONTHS: [(&str, i64); 3] = [("2023-11", 0), ("2023-12", 720), ("2024-01", 1464)];

#[derive(Clone, Default)]
struct Household {
    /// By the month's place and the hour in it.
    readings: BTreeMap<(usize, i64), f64>,
    state: Option<&'static str>,
}

impl Household {
    fn bills(&self) -> Value {
        let bill = |(place, (month, _)): (usize, (&str, i64))| {
            let powers = self.readings.range((place, 0)..(place + 1, 0)).map(|(_, power)| *power);
            Some(json!([month, powers.reduce(|a, b| a + b)?]))
        };
        MONTHS.into_iter().enumerate().filter_map(bill).collect()
    }
}

#[test]
fn the_bills_come_right_after_any_restore_and_no_ended_share_revives() {
    for seed in seeds(0..2) {
        let (street, mut random) = (Street::with("--kind=billing"), fastrand::Rng::with_seed(seed));
        let mut now = Household { state: Some("active"), ..Household::default() };
        street.by("bob", "share add grid --from=2023").ok();
        street.owner("store backup saved").ok();
        // What the service may hold: no bill that was never true while the share was active.
        let (mut saved, mut allowed) = (now.clone(), vec![]);
        for step in 1..=45 {
            let (month, hour) = (random.usize(..3), random.i64(..).rem_euclid(4));
            let at = NOVEMBER + (MONTHS[month].1 + hour) * HOUR;
            match random.u8(..16) {
                0..5 => {
                    street.push(
                        "bob",
                        &json!([{ "timestamp": at, "duration": HOUR, "power": step }]),
                    );
                    now.readings.insert((month, hour), step.into());
                }
                5 => {
                    street.by("bob", &format!("delete --from={at} --to={} --yes", at + 1)).ok();
                    now.readings.remove(&(month, hour));
                }
                6 => {
                    street.owner("store backup saved").ok();
                    saved = now.clone();
                }
                7 => {
                    street.owner("store restore saved --user=bob --yes").ok();
                    now = Household {
                        state: saved.state.map(|it| if it == "ended" { it } else { "unconfirmed" }),
                        ..saved.clone()
                    };
                }
                8 | 9 => drop(street.owner("store restore saved --user=grid --yes").ok()),
                10 => {
                    street.by("bob", "share revoke grid").ok();
                    now.state = Some("ended");
                }
                11..14 => {
                    street.by("bob", "share add grid --from=2023").ok();
                    now.state = Some("active");
                }
                _ => kill(&street, random.choice(["bob", "grid"]).unwrap()),
            }
            if now.state == Some("active") {
                allowed.extend(now.bills().as_array().unwrap().clone());
            }
            if random.bool() {
                assert_eq!(
                    street.delivered("bob")["state"].as_str(),
                    now.state,
                    "seed {seed}, step {step}"
                );
                let billed = street.report(&["period", "energy"]);
                assert!(
                    billed.as_array().unwrap().iter().all(|it| allowed.contains(it)),
                    "seed {seed}, step {step}"
                );
                assert!(
                    now.state != Some("active") || billed == now.bills(),
                    "seed {seed}, step {step}: {billed}"
                );
            }
        }
    }
}

fn kill(street: &Street, user: &str) {
    for pid in street.0.pids("user", user) {
        signal(pid, Signal::KILL);
        wait_until("the instance to end", || !is_running(pid));
    }
}
