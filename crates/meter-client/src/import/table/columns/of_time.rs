//! Which columns say when a row starts and ends.

use super::Chooser;
use crate::import::error::{Error, quote};
use crate::import::table::number;
use crate::import::table::vocabulary::{HOUR, SLOT};
use crate::import::table::words::Role;

#[derive(Default)]
pub(in crate::import::table) struct TimeColumns {
    /// Those that together make a row's time: a date and perhaps a time of day.
    pub(in crate::import::table) start: Vec<usize>,
    /// The same for its end, which may lack the date.
    pub(in crate::import::table) end: Vec<usize>,
    /// One that numbers the hours or intervals of the date.
    pub(in crate::import::table) slot: Option<usize>,
    /// The only time is named as an end.
    pub(in crate::import::table) is_end: bool,
}

impl TimeColumns {
    pub(super) fn starting(start: Vec<usize>) -> Self {
        Self { start, ..Self::default() }
    }

    fn ending(start: Vec<usize>) -> Self {
        Self { start, is_end: true, ..Self::default() }
    }

    pub(in crate::import::table) fn all(&self) -> impl Iterator<Item = usize> {
        self.start.iter().chain(&self.end).copied().chain(self.slot)
    }
}

/// The first column with a date and a time of day, the first with a date alone, and the first with a time alone.
#[derive(Clone, Copy)]
struct Parts {
    whole: Option<usize>,
    date: Option<usize>,
    clock: Option<usize>,
}

impl Chooser<'_> {
    /// Makes this the only column with a date.
    pub(super) fn keep_time(&mut self, chosen: usize) {
        for at in 0..self.roles.len() {
            if matches!(self.roles[at], Role::Time | Role::End)
                && self.moments(at).any(|moment| moment.day.is_some())
            {
                self.roles[at] = Role::Other;
            }
        }
        self.roles[chosen] =
            if self.words[chosen].role() == Role::End { Role::End } else { Role::Time };
    }

    /// Some exports repeat the period that was asked for on every row, beside the row's own time.
    pub(super) fn ignore_period(&mut self) {
        let varies = |at: usize| self.cells(at).any(|cell| Some(cell) != self.cells(at).next());
        let dated = |at: usize| self.moments(at).any(|moment| moment.day.is_some());
        let fixed_start =
            self.with(Role::Time).any(|at| self.words[at].is_start() && dated(at) && !varies(at));
        let own = self.with(Role::Time).find(|&at| {
            !self.words[at].is_start() && varies(at) && self.parts(&[at]).whole.is_some()
        });
        if let Some(own) = own.filter(|_| fixed_start) {
            self.keep_time(own);
        }
    }

    pub(super) fn times(&self) -> Result<TimeColumns, Error> {
        let mut starts: Vec<usize> = self.with(Role::Time).collect();
        starts.sort_by_key(|&at| (!self.words[at].is_start(), !self.words[at].has("utc gmt")));
        let mut ends: Vec<usize> = self.with(Role::End).collect();
        ends.sort_by_key(|&at| !self.words[at].has("utc gmt"));
        // Under a name that says nothing, a plain number is not taken for a time.
        let spelled = |at: &usize| {
            self.cells(*at).any(|cell| cell.contains(['-', '/', ':']) || cell.len() >= 8)
        };
        let unnamed: Vec<usize> = self.with(Role::Other).filter(spelled).collect();
        let (named, other, end) = (self.parts(&starts), self.parts(&unnamed), self.parts(&ends));
        let both = |a: Option<usize>, b: Option<usize>| a.into_iter().chain(b).collect::<Vec<_>>();
        let end_columns = end.whole.map_or(both(end.date, end.clock), |whole| vec![whole]);
        let span =
            |start| Ok(TimeColumns { start, end: end_columns.clone(), ..TimeColumns::default() });
        for parts in [named, Parts { clock: named.clock.or(other.clock), ..other }] {
            match (parts.whole, parts.date, parts.clock) {
                // A spreadsheet adds 00:00 to a column of dates.
                (Some(whole), _, Some(clock)) if self.is_always_midnight(whole) => {
                    return span(vec![whole, clock]);
                }
                // The other is when the row was revised, or the like.
                (Some(whole), Some(date), Some(clock))
                    if self.words[clock].is_start() && !self.words[whole].is_start() =>
                {
                    return span(vec![date, clock]);
                }
                (Some(whole), ..)
                    if self.is_always_midnight(whole)
                        && self.repeats(whole)
                        && self.slot().is_some() =>
                {
                    return self.daily(whole, &starts);
                }
                (Some(whole), ..) => return span(vec![whole]),
                (None, Some(date), Some(clock)) => return span(vec![date, clock]),
                (None, Some(_), None) if end.whole.is_some() => {
                    return Ok(TimeColumns::ending(end_columns));
                }
                (None, Some(date), None) if end.clock.is_some() => {
                    return Ok(TimeColumns::ending(both(Some(date), end.clock)));
                }
                (None, Some(date), None)
                    if self.repeats(date) && other.clock.is_some_and(|it| !self.repeats(it)) =>
                {
                    return span(both(Some(date), other.clock));
                }
                (None, Some(date), None) => {
                    return self
                        .daily(date, &starts)
                        .map(|time| TimeColumns { end: end_columns.clone(), ..time });
                }
                _ if end.whole.or(end.date).is_some() => {
                    return Ok(TimeColumns::ending(end_columns));
                }
                _ => {}
            }
        }
        // Reading the rows then names the first line whose time is wrong.
        starts.iter().chain(&ends).next().map(|&at| TimeColumns::starting(vec![at])).ok_or_else(
            || {
                Error::file(format!(
                    "none of the columns {} holds a date; choose one with --time-column",
                    self.list(0..self.names.len())
                ))
            },
        )
    }

    /// Rows are days, unless another column counts their hours.
    fn daily(&self, date: usize, starts: &[usize]) -> Result<TimeColumns, Error> {
        let slot = self.slot();
        let counts = |&&at: &&usize| {
            at != date && slot.is_none() && (self.words[at].has(HOUR) || self.words[at].has(SLOT))
        };
        match starts.iter().filter(counts).find_map(|&at| Some((at, self.cells(at).next()?))) {
            Some((at, cell)) => Err(Error::file(format!(
                "{} in column {} is no time of day; write it as 13:30",
                quote(cell),
                self.list([at])
            ))),
            None => {
                let is_end = slot.is_some_and(|at| self.words[at].has("ending end he"));
                Ok(TimeColumns { start: vec![date], end: Vec::new(), slot, is_end })
            }
        }
    }

    fn slot(&self) -> Option<usize> {
        let is_numbered = |at: usize| {
            matches!(self.roles[at], Role::Time | Role::End | Role::Other)
                && !self.is_empty(at)
                && self.cells(at).all(|cell| number::whole(cell).is_some())
        };
        let find =
            |names| (0..self.names.len()).find(|&at| self.words[at].has(names) && is_numbered(at));
        find(HOUR).or_else(|| find(SLOT))
    }

    fn is_always_midnight(&self, column: usize) -> bool {
        self.moments(column).all(|moment| moment.clock.unwrap_or(0) == 0)
    }

    /// Whether most of its first cells are the same as the one before.
    fn repeats(&self, column: usize) -> bool {
        let same = self.cells(column).zip(self.cells(column).skip(1)).filter(|(a, b)| a == b);
        same.count() * 3 >= self.first_rows.len().max(2) * 2 - 2
    }

    fn parts(&self, columns: &[usize]) -> Parts {
        let find = |day: bool, clock: bool| {
            let shape = |at: usize| {
                self.moments(at).fold((false, false), |(d, c), m| {
                    (d || m.day.is_some(), c || m.clock.is_some())
                })
            };
            columns.iter().copied().find(|&at| shape(at) == (day, clock))
        };
        Parts { whole: find(true, true), date: find(true, false), clock: find(false, true) }
    }
}
