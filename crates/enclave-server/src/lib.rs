//! The smart-meter application: a household's readings, their averages and its alarms, and the
//! services that it may share them with.
//!
//! [`Meter`] is an ordinary `App` of `standby-enclave-runtime`, which provides the login, the keys and
//! the database. So all that is here is tables and routes, with a file for each route.
//!
//! | To follow | Read |
//! |---|---|
//! | A push, which is one transaction | `fields`, `readings`, then `rollups` and `evaluation` |
//! | An average, which reads a few rows of totals whatever its range | `average`, `rollups`, `totals` |
//! | An alarm | `alarms`, `evaluation`, `crossings` |
//! | What a service or a guest gets | `sharing`, `coarse` |

// Internal: see "Libraries" in docs/compatibility.md.
#![doc(hidden)]

mod alarms;
mod average;
mod calendar;
mod coarse;
mod crossings;
mod deletion;
mod devices;
mod evaluation;
mod fields;
mod listing;
mod readings;
mod rollups;
mod series;
mod sharing;
mod tariff;
#[cfg(test)]
mod tests;
mod totals;
mod written;

use standby_enclave_runtime::{App, Route, ServiceKind};

use crate::crossings::Own;

const CUSTOMER: &[&str] = &["customer"];
/// Far more than any name or number that the meter takes.
const MAX_VALUE_BYTES: usize = 16 << 10;

/// Pass it to [`standby_enclave_runtime::run`].
pub struct Meter;

impl App for Meter {
    const NAME: &str = "meter";
    const ROLES: &[&str] = &["customer", "meter"];
    const MIGRATIONS: &[&str] = &[include_str!("schema.sql")];

    fn routes(self) -> Vec<Route> {
        let routes = [
            Route::post("/v1/metrics", Self::ROLES, readings::write).max_body(readings::MAX_BYTES),
            Route::get("/v1/metrics/average", CUSTOMER, average::query).for_scoped_guests(),
            Route::get("/v1/metrics", CUSTOMER, listing::query).for_guests(),
            Route::delete("/v1/metrics", CUSTOMER, deletion::delete),
            Route::post("/v1/metrics/series", CUSTOMER, series::query)
                .max_body(series::MAX_BYTES)
                .for_scoped_guests(),
            Route::get("/v1/devices", CUSTOMER, devices::list).for_scoped_guests(),
            Route::post("/v1/alarms", CUSTOMER, alarms::write),
            Route::get("/v1/alarms", CUSTOMER, alarms::list).for_guests(),
            Route::delete("/v1/alarms", CUSTOMER, alarms::remove),
            Route::put("/v1/tariff", CUSTOMER, tariff::write).max_body(tariff::MAX_BYTES),
            Route::get("/v1/tariff", CUSTOMER, tariff::read).for_scoped_guests(),
            Route::delete("/v1/tariff", CUSTOMER, tariff::remove),
            Route::get("/v1/crossings", CUSTOMER, crossings::list::<Own>).for_guests(),
            Route::get("/v1/events", CUSTOMER, crossings::follow::<Own>).for_guests(),
        ];
        routes.map(|route| route.max_value(MAX_VALUE_BYTES)).into()
    }

    fn service_kinds(&self) -> Vec<Box<dyn ServiceKind>> {
        sharing::kinds()
    }
}
