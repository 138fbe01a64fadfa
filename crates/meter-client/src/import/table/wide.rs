//! A table with a column for each time, turned into one with a row for each.
//!
//! Its rows are days, with the times of day across the top. Or they are sensors, with whole times across the top.

use std::ops::ControlFlow;

use csv::StringRecord;
use standby_moment::{Moment, parse_span};

use super::rows::{self, Heading, Row, Table, Visit, clean};
use super::vocabulary::HOUR;
use super::words::{Role, Words};
use crate::import::error::Error;
use crate::import::source::Progress;

const SLOT_WORDS: [&str; 11] =
    ["", "h", "p", "q", "hh", "period", "interval", "slot", "kwh", "value", "hour ending"];

pub(super) struct Wide<'a> {
    table: &'a dyn Table,
    heading: Heading,
    /// The columns that go with each of a row's values.
    kept: Vec<usize>,
    times: Vec<(usize, String)>,
}

/// The columns that are named by times or by numbers in a row, and the name for a column of those.
pub(super) fn times_across(names: &[&str]) -> Option<(Vec<(usize, String)>, &'static str)> {
    let bare = |name: &str| {
        let name = name.to_lowercase();
        let unit = ["(kwh)", "[kwh]", "kwh", "(wh)", "(kw)", "kw"]
            .into_iter()
            .find(|it| name.contains(it));
        unit.map_or(name.clone(), |unit| name.replace(unit, "")).trim_matches([' ', '_']).to_owned()
    };
    let names = Vec::from_iter(names.iter().map(|name| bare(name)).enumerate());
    let mut times = names.clone();
    times.retain(|(_, name)| {
        name.contains(|c: char| !c.is_ascii_digit() && !".,".contains(c))
            && rows::moment(name).is_some()
    });
    let shape = |(_, name): &(usize, String)| rows::moment(name).map(|it| it.day.is_some());
    if times.len() >= 2 && times.iter().all(|it| shape(it) == shape(&times[0])) {
        return Some((if shape(&times[0])? { times } else { with_starts(times) }, "Time"));
    }
    let numbered = |(at, name): &(usize, String)| {
        let number = name.trim_start_matches(|c: char| !c.is_ascii_digit());
        let word = name[..name.len() - number.len()].trim_matches([' ', '_', '-']);
        (SLOT_WORDS.contains(&word) || HOUR.split(' ').any(|it| it == word))
            .then_some((*at, number.parse::<u16>().ok()?))
    };
    let numbers = Vec::from_iter(names.iter().filter_map(numbered));
    let counts = numbers.len() >= 23
        && numbers.iter().zip(numbers[0].1.min(1)..).all(|(it, next)| it.1 == next);
    counts.then(|| {
        (numbers.into_iter().map(|(at, number)| (at, number.to_string())).collect(), "Period")
    })
}

/// Times of day that run from after midnight up to midnight are the ends of their intervals.
fn with_starts(mut times: Vec<(usize, String)>) -> Vec<(usize, String)> {
    let clock = |(_, name): &(usize, String)| match parse_span(name) {
        Some((Moment { clock, .. }, None)) => clock.map(|it| it % 86_400),
        _ => None,
    };
    if clock(&times[0]) > Some(0) && times.last().and_then(clock) == Some(0) {
        let mut start = "00:00".to_owned();
        for (_, name) in &mut times {
            *name = format!("{} - {name}", std::mem::replace(&mut start, name.clone()));
        }
    }
    times
}

impl<'a> Wide<'a> {
    pub(super) fn of(table: &'a dyn Table) -> Option<Self> {
        let Heading { names, preamble, separator, .. } = table.heading();
        let (times, name) = times_across(&Vec::from_iter(names.iter().map(String::as_str)))?;
        let others = (0..names.len()).filter(|at| times.iter().all(|(time, _)| time != at));
        // A day's total would be taken for the value.
        let (sums, kept): (Vec<_>, Vec<_>) = others.partition(|&at| {
            Words::of(&names[at]).role() == Role::Value
                && (at > times[0].0 || Words::of(&names[at]).has("total sum"))
        });
        let unit = [times[0].0].iter().chain(&sums).find_map(|&at| Words::of(&names[at]).unit);
        let value = unit.map_or("Value".into(), |unit| format!("Value ({unit})"));
        let names = kept.iter().map(|&at| names[at].clone()).chain([name.into(), value]).collect();
        let heading =
            Heading { names, preamble: preamble.clone(), separator: *separator, verbatim: false };
        Some(Self { table, heading, kept, times })
    }
}

impl Table for Wide<'_> {
    fn heading(&self) -> &Heading {
        &self.heading
    }

    fn rows(&self, progress: Progress<'_>, visit: Visit<'_>) -> Result<(), Error> {
        let mut cells = StringRecord::new();
        self.table.rows(progress, &mut |row| {
            cells.clear();
            cells.extend(self.kept.iter().map(|&at| row.cell(at)));
            for (at, time) in &self.times {
                cells.truncate(self.kept.len());
                cells.extend([time.as_str(), row.cells.get(*at).map_or("", clean)]);
                if visit(Row { cells: &cells, ..row })?.is_break() {
                    return Ok(ControlFlow::Break(()));
                }
            }
            Ok(ControlFlow::Continue(()))
        })
    }
}
