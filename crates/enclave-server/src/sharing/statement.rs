//! Telling a service of the periods that are owed to it.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use standby_enclave_runtime::{Bus, Error, Share, rusqlite::Result};

use super::{MESSAGES_AT_ONCE, owed};
use crate::{calendar::Calendar, devices};

/// Of sums of one device over one span, after which a transaction begins no other period.
const MAX_WORK: usize = 2_000;

/// All that is true of the periods between two times. One that is left out has no energy.
#[derive(Serialize, Deserialize)]
pub(super) struct Statement<T> {
    pub(super) from: i64,
    pub(super) to: i64,
    pub(super) periods: Vec<T>,
}

/// The periods that are owed, of which those until `ready` can go now.
pub(super) struct Due {
    pub(super) calendar: Calendar,
    span: Range<i64>,
    ready: i64,
}

impl Due {
    /// None if nothing can go now. No period is told of outside `within`, and one that it cuts is cut.
    pub(super) fn of(
        calendar: Calendar,
        owed: Option<Range<i64>>,
        within: Range<i64>,
        ready: i64,
    ) -> Option<Self> {
        let owed = owed?;
        let span = calendar.edge_until(owed.start).max(within.start)
            ..calendar.edge_from(owed.end).min(within.end);
        let ready = ready.min(span.end);
        (span.start < ready).then_some(Self { calendar, span, ready })
    }

    /// Sends as much as one transaction should. `describe` is given the devices and a period that has
    /// a reading, and also says how many spans it summed.
    pub(super) fn send<T: Serialize>(
        &self,
        (bus, share): (&Bus, &Share),
        periods_in_a_message: usize,
        describe: impl Fn(&[(i64, String)], Range<i64>) -> Result<(Option<T>, usize)>,
    ) -> Result<(), Error> {
        let (db, devices) = (bus.db(), devices::chosen(bus.db(), None)?);
        let (mut to, mut work, mut messages) =
            (self.span.start, 0, MESSAGES_AT_ONCE.min(bus.room(share)?));
        while to < self.ready && work < MAX_WORK && messages > 0 {
            let (from, mut periods) = (to, Vec::new());
            while to < self.ready && work < MAX_WORK && periods.len() < periods_in_a_message {
                let Some(next) = devices::first(db, &devices, to..self.ready)? else {
                    to = self.ready;
                    break;
                };
                let period = self.calendar.around(next);
                let period = period.start.max(to)..period.end.min(self.ready);
                to = period.end;
                let (described, spans) = describe(&devices, period)?;
                periods.extend(described);
                work += spans * devices.len();
            }
            bus.send_latest(share, &format!("{from} {to}"), &Statement { from, to, periods })?;
            messages -= 1;
        }
        // The service has heard of no period that is not ready, so an empty one needs no word.
        let is_left = to < self.ready || devices::first(db, &devices, to..self.span.end)?.is_some();
        Ok(owed::leave(db, share, is_left.then_some(to..self.span.end))?)
    }
}
