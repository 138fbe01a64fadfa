//! Looks over the sorted samples to settle what no single row shows: the interval, and whether energy is a total.

use std::collections::BTreeMap;

use jiff::civil::Weekday;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};

use super::error::Error;
use super::options::{Energy, Options};
use super::sample::{Content, Quantity, Register, Sample};
use super::sorted::Sorted;

pub(super) const DAY: i64 = 86_400;
/// Stands for a calendar month of any length.
pub(super) const MONTH: i64 = 30 * DAY;

/// How samples become readings.
#[derive(Clone)]
pub(super) struct Plan {
    /// None for power.
    pub(super) energy: Option<Energy>,
    /// By device: the interval of rows that state none.
    pub(super) steps: BTreeMap<u16, i64>,
    pub(super) end_stamped: bool,
    pub(super) verbatim: bool,
    /// Some samples have a value besides their export, so one that lacks it is incomplete.
    pub(super) drawn: bool,
}

pub(super) fn plan(
    samples: &Sorted,
    content: &mut Content,
    options: &Options,
) -> Result<Plan, Error> {
    let devices = observe(samples, content, options)?;
    let energy = match content.quantity {
        Quantity::Power if options.energy.is_some() => {
            return Err(Error::file(
                "--energy does not apply, since the values are not in Wh, kWh or MWh",
            ));
        }
        Quantity::Power => None,
        Quantity::Energy(said) => {
            Some(options.energy.map_or_else(|| judge_energy(&devices, said, content), Ok)?)
        }
    };
    let stated = options
        .interval
        .map(|interval| interval.as_secs() as i64)
        .or(content.interval.map(i64::from));
    let mut steps = BTreeMap::new();
    for (&device, series) in devices.iter().filter(|(_, series)| series.open_line.is_some()) {
        let step = match (energy, stated) {
            (Some(Energy::Cumulative), _) => None,
            (Some(Energy::Interval), _) => Some(series.energy_step(stated)?),
            (None, Some(step)) => Some(step),
            (None, None) if content.verbatim || content.instants => None,
            (None, None) if content.end_stamped => {
                Some(series.commonest().ok_or_else(|| series.unknown_step())?.0)
            }
            (None, None) => series.regular_step(),
        };
        steps.extend(step.map(|step| (device, step)));
    }
    match energy {
        Some(Energy::Cumulative) => {
            content.notes.push("A running total: power is its rise from row to row.".into())
        }
        Some(Energy::Interval) => {
            content.notes.push("Energy for each interval, turned into kW.".into())
        }
        None => {}
    }
    let end_stamped = content.end_stamped && energy != Some(Energy::Cumulative);
    if end_stamped {
        content
            .notes
            .push("Times mark the ends of intervals (--stamp start if they do not).".into());
    }
    let drawn = devices.values().any(|series| series.drawn);
    Ok(Plan { energy, steps, end_stamped, verbatim: content.verbatim, drawn })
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

fn observe(
    samples: &Sorted,
    content: &Content,
    options: &Options,
) -> Result<BTreeMap<u16, Series>, Error> {
    let (mut devices, mut distinct) = (BTreeMap::<u16, Series>::new(), samples.distinct()?);
    let (mut count, mut example, mut overlapping) = (0, None, false);
    while let Some(sample) = distinct.next()? {
        let latest = distinct.repeats.latest;
        let hour = if content.assumed_utc && !options.keep_last {
            hour_of_clock_change(sample.time)
        } else {
            None
        };
        if let Some((earlier, later, differ)) = latest {
            // Equal rows are no sign of a change where the rows before them came twice too.
            if hour.is_some_and(|hour| differ || (hour > 0 && !overlapping)) {
                let message = format!(
                    "the time of line {earlier} comes again, as when clocks go back; \
                     name the file's zone, as in --timezone Europe/Paris (or --timezone UTC)"
                );
                return Err(Error::at(later, message));
            }
            example = example.or(differ.then_some((earlier, later)));
        }
        overlapping = latest.is_some();
        count += 1;
        devices.entry(sample.device).or_default().add(sample);
    }
    let conflicts = distinct.repeats.conflicts;
    match example {
        Some((earlier, later))
            if conflicts >= 2
                && conflicts * 2 >= count
                && !content.verbatim
                && !options.keep_last =>
        {
            let message = format!(
                "the time of line {earlier} comes again with another value, as most times do; if the file holds \
                 several series, name the column that tells them apart with --device-column, or else pass --keep-last"
            );
            Err(Error::at(later, message))
        }
        _ => Ok(devices),
    }
}

/// The hour that a clock shows, if it is in a Sunday's small hours in a week when some country sets clocks back.
fn hour_of_clock_change(time: i64) -> Option<i8> {
    let clock = Offset::UTC.to_datetime(Timestamp::from_second(time).ok()?);
    let season = matches!((clock.month(), clock.day()), (10, 25..) | (11, ..=7) | (4, ..=7));
    (season && clock.weekday() == Weekday::Sunday && clock.hour() <= 4).then(|| clock.hour())
}

fn judge_energy(
    devices: &BTreeMap<u16, Series>,
    said: Register,
    content: &Content,
) -> Result<Energy, Error> {
    let timed = |series: &Series| series.open_line.is_none() || content.interval.is_some();
    let grows = devices.values().any(|series| series.grows(timed(series)));
    let fall = devices.values().find_map(|series| series.first_fall);
    let remedy = "pass --energy cumulative if they are a running total, or --energy interval if each is the energy \
                  of its own interval";
    match (said, fall) {
        (Register::No, _) => Ok(Energy::Interval),
        (Register::Yes, Some(line)) => {
            Err(Error::at(line, format!("the values fall here; {remedy}")))
        }
        (Register::Yes, None) => Ok(Energy::Cumulative),
        (Register::Perhaps, None) if grows => Ok(Energy::Cumulative),
        (Register::Perhaps, None) if !devices.values().all(timed) => {
            Err(Error::file(format!("the values never fall; {remedy}")))
        }
        _ if grows => Err(Error::file(format!("the values keep growing; {remedy}"))),
        _ => Ok(Energy::Interval),
    }
}

/// What was seen of one device.
#[derive(Default)]
struct Series {
    previous: Option<Sample>,
    /// The first line that has a value and no duration.
    open_line: Option<u32>,
    drawn: bool,
    gaps: BTreeMap<i64, Gap>,
    all_gaps: u64,
    /// The latest gap, and how often in a row it came.
    streak: (i64, u32),
    first_value: Option<f64>,
    last_value: Option<f64>,
    rises: u64,
    falls: u64,
    first_fall: Option<u32>,
}

#[derive(Default)]
struct Gap {
    count: u64,
    longest_streak: u32,
    /// The first line that it leads to from a value, if that has a value too.
    line: Option<u32>,
}

impl Series {
    const MAX_GAPS: usize = 128;

    fn add(&mut self, sample: Sample) {
        if let Some(previous) = self.previous.replace(sample) {
            let length = nominal(sample.time - previous.time);
            self.streak = (length, if self.streak.0 == length { self.streak.1 + 1 } else { 1 });
            self.all_gaps += 1;
            let gap = self.gaps.entry(length).or_default();
            gap.count += 1;
            gap.longest_streak = gap.longest_streak.max(self.streak.1);
            gap.line =
                gap.line.or((!sample.is_blank() && !previous.is_blank()).then_some(sample.line));
            // Only the shortest gaps can be the interval.
            if self.gaps.len() > Self::MAX_GAPS {
                self.gaps.pop_last();
            }
        }
        if sample.duration.is_none() && !sample.is_blank() {
            self.open_line.get_or_insert(sample.line);
        }
        self.drawn |= sample.value.is_some();
        let Some(value) = sample.value.or(sample.export.filter(|_| !self.drawn)) else { return };
        self.first_value.get_or_insert(value);
        match self.last_value.replace(value) {
            Some(last) if value > last => self.rises += 1,
            Some(last) if value < last => {
                self.falls += 1;
                self.first_fall.get_or_insert(sample.line);
            }
            _ => {}
        }
    }

    /// Whether the values look like a running total, perhaps one that is reset now and then.
    fn grows(&self, timed: bool) -> bool {
        let (Some(first), Some(last)) = (self.first_value, self.last_value) else { return false };
        let far_from_zero = first >= 10.0 && first * self.rises as f64 > 10.0 * (last - first);
        let idle = !timed && first >= 100.0 && self.rises == 0 && self.all_gaps > 0;
        let long = if timed { self.falls == 0 && self.rises >= 100 } else { self.rises >= 12 };
        self.falls * 10 <= self.rises && (long || far_from_zero || idle)
    }

    fn commonest(&self) -> Option<(i64, u64)> {
        self.gaps
            .iter()
            .rev()
            .map(|(&length, gap)| (length, gap.count))
            .max_by_key(|&(_, count)| count)
    }

    /// Power has a duration only if the rows keep a steady beat.
    fn regular_step(&self) -> Option<i64> {
        let (step, count) = self.commonest()?;
        (count >= 2 && count * 3 >= self.all_gaps * 2).then_some(step)
    }

    /// Energy is divided by this, so every gap must agree with it.
    fn energy_step(&self, stated: Option<i64>) -> Result<i64, Error> {
        let step =
            stated.or(self.commonest().map(|(step, _)| step)).ok_or_else(|| self.unknown_step())?;
        for (&length, gap) in &self.gaps {
            let Some(line) = gap.line else { continue };
            let (apart, usual) = (span(length), span(step));
            if stated.is_some() && length * 10 < nominal(step) * 9 {
                return Err(Error::at(
                    line,
                    format!("rows are {apart} apart, less than their --interval of {usual}"),
                ));
            }
            let off_beat = length < step || (length < DAY && length % step != 0);
            if stated.is_none() && length != step && (off_beat || gap.longest_streak >= 3) {
                let message = format!(
                    "rows are {apart} apart here but mostly {usual}, so the interval of their energy is unclear; \
                     give it with --interval, or split the file where it changes"
                );
                return Err(Error::at(line, message));
            }
        }
        Ok(step)
    }

    fn unknown_step(&self) -> Error {
        Error::at(
            self.open_line.unwrap_or(1),
            "one row does not show its interval; give it, as in --interval 30m",
        )
    }
}

pub(super) fn span(seconds: i64) -> String {
    format!("{:#}", SignedDuration::from_secs(seconds))
}
