//! Turns what a clock showed into an instant, also on the two days a year when the clock is changed.

use std::collections::HashMap;

use jiff::civil::{DateTime, date};
use jiff::tz::{AmbiguousOffset, TimeZone};

use super::sample::Sample;

/// What a time on the clock can mean, in Unix seconds.
#[derive(Debug, Clone, Copy)]
pub(super) enum Instant {
    Exact(i64),
    /// The clock showed it at `first`, and again `shift` seconds later.
    Repeated {
        first: i64,
        shift: i64,
    },
    /// The clock jumped over it. This is when it would have come.
    Skipped(i64),
}

impl Instant {
    pub(super) fn of(clock: DateTime, zone: &TimeZone) -> Self {
        let at = |offset: jiff::tz::Offset| seconds(clock) - i64::from(offset.seconds());
        match zone.to_ambiguous_timestamp(clock).offset() {
            AmbiguousOffset::Unambiguous { offset } => Self::Exact(at(offset)),
            AmbiguousOffset::Gap { before, .. } => Self::Skipped(at(before)),
            AmbiguousOffset::Fold { before, after } => {
                Self::Repeated { first: at(before), shift: at(after) - at(before) }
            }
        }
    }

    pub(super) fn earliest(self) -> i64 {
        match self {
            Self::Exact(time) | Self::Repeated { first: time, .. } | Self::Skipped(time) => time,
        }
    }
}

/// The Unix time at which a clock in UTC shows this.
pub(super) fn seconds(clock: DateTime) -> i64 {
    clock.duration_since(date(1970, 1, 1).at(0, 0, 0, 0)).as_secs()
}

/// Moves the rows of each repeated hour that belong to its second pass. They come oldest first, each with its shift.
pub(super) fn place_repeated(rows: &mut [(Sample, i64)]) {
    let series = |sample: &Sample| (sample.device, sample.export_row);
    rows.sort_by_key(|(sample, _)| series(sample));
    for hour in rows.chunk_by_mut(|(a, shift), (b, _)| {
        series(a) == series(b) && (a.time - b.time).abs() < *shift
    }) {
        let mut visits = HashMap::<i64, (u32, u32)>::new();
        hour.iter().for_each(|(sample, _)| visits.entry(sample.time).or_default().0 += 1);
        let (mut latest, mut went_back) = (i64::MIN, false);
        for (sample, shift) in hour {
            went_back |= sample.time < latest;
            latest = sample.time;
            let (all, before) = visits.entry(sample.time).or_default();
            // A time that comes once is in the second pass if the clock has gone back before it.
            if if *all == 1 { went_back } else { *before % 2 == 1 } {
                sample.time += *shift;
            }
            *before += 1;
        }
    }
}
