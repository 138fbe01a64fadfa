//! The interval of rows that state none, from the gaps between them.

use std::collections::BTreeMap;

use jiff::SignedDuration;

use super::error::Error;
use super::sample::Sample;

pub(super) const DAY: i64 = 86_400;
/// Stands for a calendar month of any length.
pub(super) const MONTH: i64 = 30 * DAY;
const MAX_GAPS: usize = 128;
const MAX_BEATS: usize = 1_000;
/// So many equal gaps in a row are an interval, and not rows that are missing.
const STEADY: u32 = 6;

/// Each interval, with the time from which it holds.
#[derive(Clone, Default)]
pub(super) struct Beats(Vec<(i64, i64)>);

impl Beats {
    pub(super) fn even(step: i64) -> Self {
        Self(vec![(0, step)])
    }

    pub(super) fn at(&self, time: i64) -> i64 {
        self.0[self.0.partition_point(|(from, _)| *from <= time).saturating_sub(1)].1
    }

    pub(super) fn changes(&self) -> bool {
        self.0.len() > 1
    }
}

/// Of one device's rows.
#[derive(Default)]
pub(super) struct Spacing {
    previous: Option<Sample>,
    gaps: BTreeMap<i64, Gap>,
    all_gaps: u64,
    /// The latest gap, how often in a row it came, and since when.
    streak: (i64, u32, i64),
    beats: Beats,
    /// The gaps in streaks that make a beat.
    steady_gaps: u64,
}

#[derive(Default)]
struct Gap {
    count: u64,
    longest_streak: u32,
    /// The first line that it leads to from a value, if that has a value too.
    line: Option<u32>,
}

impl Spacing {
    pub(super) fn add(&mut self, sample: Sample) {
        let Some(previous) = self.previous.replace(sample) else { return };
        let length = nominal(sample.time - previous.time);
        if self.streak.0 != length {
            self.streak = (length, 0, previous.time);
        }
        self.streak.1 += 1;
        self.all_gaps += 1;
        let (_, count, since) = self.streak;
        if count >= STEADY {
            self.steady_gaps += u64::from(if count == STEADY { STEADY } else { 1 });
            let Beats(beats) = &mut self.beats;
            if beats.len() <= MAX_BEATS && beats.last().is_none_or(|(_, step)| *step != length) {
                beats.push((since, length));
            }
        }
        let gap = self.gaps.entry(length).or_default();
        gap.count += 1;
        gap.longest_streak = gap.longest_streak.max(count);
        gap.line = gap.line.or((!sample.is_blank() && !previous.is_blank()).then_some(sample.line));
        // Only the shortest gaps can be the interval.
        if self.gaps.len() > MAX_GAPS {
            self.gaps.pop_last();
        }
    }

    pub(super) fn usual(&self) -> Option<Beats> {
        self.changing().or_else(|| Some(Beats::even(self.commonest()?.0)))
    }

    /// Power has a duration only if the rows keep a steady beat.
    pub(super) fn regular(&self) -> Option<Beats> {
        let even =
            self.commonest().filter(|(_, count)| *count >= 2 && count * 3 >= self.all_gaps * 2);
        self.changing().or(even.map(|(step, _)| Beats::even(step)))
    }

    /// Energy is divided by this, so every gap must agree with it.
    pub(super) fn of_energy(&self, stated: Option<i64>) -> Result<Option<Beats>, Error> {
        if let Some(beats) = self.changing().filter(|_| stated.is_none()) {
            return Ok(Some(beats));
        }
        let Some(step) = stated.or(self.commonest().map(|(step, _)| step)) else { return Ok(None) };
        for (&length, gap) in &self.gaps {
            let Some(line) = gap.line else { continue };
            if stated.is_some() && length * 10 < nominal(step) * 9 {
                let (apart, usual) = (span(length), span(step));
                return Err(Error::at(
                    line,
                    format!("rows are {apart} apart, less than their --interval of {usual}"),
                ));
            }
            let off_beat = length < step || (length < DAY && length % step != 0);
            if stated.is_none() && length != step && (off_beat || gap.longest_streak >= 3) {
                return Err(unclear(line, length, step));
            }
        }
        Ok(Some(Beats::even(step)))
    }

    fn changing(&self) -> Option<Beats> {
        let is_steady =
            self.beats.0.len() <= MAX_BEATS && self.steady_gaps * 3 >= self.all_gaps * 2;
        (self.beats.changes() && is_steady).then(|| self.beats.clone())
    }

    fn commonest(&self) -> Option<(i64, u64)> {
        self.gaps
            .iter()
            .rev()
            .map(|(&length, gap)| (length, gap.count))
            .max_by_key(|&(_, count)| count)
    }
}

pub(super) fn unclear(line: u32, gap: i64, step: i64) -> Error {
    let (apart, usual) = (span(gap), span(step));
    let message = format!(
        "rows are {apart} apart here but mostly {usual}, so the interval of their energy is unclear; \
         give it with --interval, or split the file where it changes"
    );
    Error::at(line, message)
}

/// A gap, with days and months made equal to each other whatever the calendar and the clock do.
pub(super) fn nominal(gap: i64) -> i64 {
    let days = (gap + DAY / 2) / DAY;
    match (days, (gap - days * DAY).abs()) {
        (28..=31, 0 | 3600) => MONTH,
        (1.., 3600) => days * DAY,
        _ => gap,
    }
}

pub(super) fn span(seconds: i64) -> String {
    format!("{:#}", SignedDuration::from_secs(seconds))
}
