//! The real binaries, end to end. One test program, since each would take long to link.

mod applications;
mod background;
mod bad_input;
mod collateral;
mod commands;
mod configuration;
mod connect;
mod dashboard;
mod firmware;
mod first_steps;
#[cfg(target_os = "linux")]
mod gramine;
#[cfg(target_os = "linux")]
mod group;
mod key_exchange;
mod launchers;
mod libraries;
mod load;
mod main_job;
mod manual;
#[cfg(target_os = "linux")]
mod memory;
mod meter_alarms;
mod meter_costs;
mod meter_feeds;
mod meter_mode;
mod meter_queries;
mod monitoring;
mod openapi;
mod other_clients;
mod owner;
mod people;
mod pinning;
mod pressure;
mod programs;
mod quotes;
mod readiness;
mod roles;
mod sessions;
mod sharing;
mod soak;
mod sql;
mod storage;
mod surface;
mod tutorial;

use serde_json::{Value, json};
use standby_testkit::{Dev, Raw, Standby};

const AVERAGE: &str = "/v1/metrics/average";

fn standby() -> Standby {
    Standby::new(env!("CARGO_BIN_EXE_standby"))
}

/// A `dev` with one user, bob, and no demo.
fn dev(options: &[&str]) -> Dev {
    let dev = Dev::start(standby(), &[&["--no-demo"], options].concat());
    dev.add_users(&["bob"]);
    dev
}

fn bob(dev: &Dev, role: &str) -> Raw {
    Raw::logged_in(&dev.profile("bob", role))
}

/// Readings a minute apart, each with this `power`.
fn readings(minutes: std::ops::Range<i64>, power: f64) -> Value {
    minutes
        .map(|minute| json!({ "timestamp": 1_700_000_000 + minute * 60, "power": power }))
        .collect()
}
