//! What a guest sees who is limited to totals: whole periods, once they are over, of all devices
//! together. Any other edge, or a period that still grows, would give finer figures by subtraction.

use standby_enclave_runtime::{ApiError, Error, ErrorCode, Request, rusqlite::Connection};

use crate::{
    calendar::Calendar,
    devices,
    fields::{Device, END_OF_TIME},
};

/// After which a meter that has stopped is no longer waited for.
const PATIENCE: i64 = 7 * 24 * 3600;

pub(crate) struct Coarse<'a> {
    scope: &'a str,
    pub(crate) calendar: Calendar,
    /// Where the first period begins that is not over, or whose readings are still to come.
    pub(crate) end: i64,
}

impl<'a> Coarse<'a> {
    /// None for a client who may see everything. A scope reads `totals by day in Europe/Paris`.
    pub(crate) fn of(
        request: &'a Request,
        db: &Connection,
        device: Option<&Device>,
    ) -> Result<Option<Self>, Error> {
        let Some(scope) = request.guest_scope() else { return Ok(None) };
        let parts = scope.strip_prefix("totals by ").and_then(|rest| rest.split_once(" in "));
        let (period, zone) =
            parts.ok_or_else(|| refuse(scope, "which this instance does not understand"))?;
        if device.is_some() {
            return Err(refuse(scope, "of all devices together").into());
        }
        let calendar = Calendar::new(period, zone)?;
        let pushed = devices::last(db, &devices::chosen(db, None)?, 0..END_OF_TIME)?
            .map_or(0, |(_, end)| end);
        let settled = pushed.clamp(request.now() - PATIENCE, request.now());
        Ok(Some(Self { scope, end: calendar.edge_until(settled), calendar }))
    }

    /// `time` if it is between two periods, and the end of what may be seen if it is later.
    pub(crate) fn edge(&self, time: i64) -> Result<i64, ApiError> {
        match time.min(self.end) {
            edge if self.calendar.edge_until(edge) == edge => Ok(edge),
            _ => Err(refuse(self.scope, "so ask for whole periods of that time zone")),
        }
    }
}

fn refuse(scope: &str, why: &str) -> ApiError {
    ErrorCode::Forbidden.because(format!("this guest is limited to {scope:?}, {why}"))
}
