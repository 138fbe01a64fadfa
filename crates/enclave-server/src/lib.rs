//! The smart-meter application: a household's readings, their averages and its alarms.

mod alarms;
mod average;
mod fields;
mod readings;
mod rollups;
mod written;

use standby_enclave_runtime::{App, Route};

const CUSTOMER: &[&str] = &["customer"];

/// Pass it to [`standby_enclave_runtime::run`].
pub struct Meter;

impl App for Meter {
    const NAME: &str = "meter";
    const ROLES: &[&str] = &["customer", "meter"];
    const MIGRATIONS: &[&str] = &[include_str!("schema.sql")];

    fn routes(self) -> Vec<Route> {
        vec![
            Route::post("/v1/metrics", Self::ROLES, readings::write).max_body(readings::MAX_BYTES),
            Route::get("/v1/metrics/average", CUSTOMER, average::query),
            Route::post("/v1/alarms", CUSTOMER, alarms::write),
        ]
    }
}
