//! Turns what a clock showed into an instant, also on the two days a year when the clock is changed.

use std::collections::{HashMap, HashSet};

use jiff::SignedDuration;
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
    /// The clock was set back at `first`, just as it would have shown it. It showed it `shift` seconds later.
    AfterRepeat {
        first: i64,
        shift: i64,
    },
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

    /// For a row's only time, which may be the end of the first pass.
    pub(super) fn of_either_end(clock: DateTime, zone: &TimeZone) -> Self {
        let before = || Self::of(clock.saturating_sub(SignedDuration::from_secs(1)), zone);
        match Self::of(clock, zone) {
            Self::Exact(time) if clock.minute() == 0 => match before() {
                Self::Repeated { shift, .. } => Self::AfterRepeat { first: time - shift, shift },
                _ => Self::Exact(time),
            },
            other => other,
        }
    }

    /// When the clock first showed it.
    pub(super) fn earliest(self) -> i64 {
        match self {
            Self::AfterRepeat { first, shift } => first + shift,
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
    let series = |sample: &Sample| (sample.device, sample.channel);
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

/// Some suppliers end both passes at 03:00, and have 02:00 only once. Then the first 03:00 is moved back to the end of
/// the first pass. The `repeated` rows have been placed.
pub(super) fn place_ends(rows: &mut [(Sample, i64)], repeated: &[(Sample, i64)]) {
    let place = |sample: &Sample| (sample.device, sample.channel, sample.time);
    let taken = HashSet::<_>::from_iter(repeated.iter().map(|(sample, _)| place(sample)));
    rows.sort_by_key(|(sample, _)| place(sample));
    for same in rows.chunk_by_mut(|(a, _), (b, _)| place(a) == place(b)) {
        if let [(first, shift), _] = same
            && !taken.contains(&(first.device, first.channel, first.time - *shift))
        {
            first.time -= *shift;
        }
    }
}
