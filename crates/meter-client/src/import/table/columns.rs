//! Chooses the columns to read, by their names and by what the first rows hold.

use csv::StringRecord;

use super::moment::{self, Moment};
use super::number;
use super::rows::{Heading, clean};
use super::words::{Role, Words, fold};
use crate::import::error::{Error, quote};
use crate::import::options::Options;

pub(super) struct Columns {
    pub(super) words: Vec<Words>,
    /// The columns that together make a row's time: a date and perhaps a time of day.
    pub(super) time: Vec<usize>,
    /// The same for its end, which may lack the date.
    pub(super) end: Vec<usize>,
    /// The only time is named as an end.
    pub(super) end_stamped: bool,
    /// These are added up, and those named as export are subtracted.
    pub(super) values: Vec<usize>,
    pub(super) zone: Option<usize>,
    pub(super) duration: Option<usize>,
    pub(super) tension: Option<usize>,
    pub(super) impedance: Option<usize>,
    pub(super) unit: Option<usize>,
    pub(super) device: Option<usize>,
    pub(super) kind: Option<usize>,
}

impl Columns {
    pub(super) fn choose(
        heading: &Heading,
        first_rows: &[StringRecord],
        options: &Options,
    ) -> Result<Self, Error> {
        let words: Vec<Words> = heading.names.iter().map(|name| Words::of(name)).collect();
        let roles = words.iter().map(Words::role).collect();
        let mut chooser = Chooser { names: &heading.names, words: &words, roles, first_rows };
        let device = options
            .device_column
            .as_ref()
            .map(|name| chooser.claim(name, "--device-column"))
            .transpose()?;
        if let Some(name) = &options.time_column {
            let at = chooser.claim(name, "--time-column")?;
            chooser.keep_time(at);
        }
        chooser.ignore_period();
        chooser.find_kinds();
        let chosen: Vec<usize> = options
            .columns
            .iter()
            .map(|name| chooser.claim(name, "--column"))
            .collect::<Result<_, _>>()?;
        let (volts, mut values): (Vec<usize>, _) =
            chosen.iter().partition(|&&at| words[at].role() == Role::Tension);
        values.sort_unstable();
        values.dedup();
        let (time, end, end_stamped) =
            if heading.verbatim { (vec![0], vec![], false) } else { chooser.times()? };
        let best = |role| {
            chooser.with(role).filter(|&at| !words[at].odd_unit).min_by_key(|&at| words[at].rank())
        };
        let (tension, impedance) =
            (volts.first().copied().or(best(Role::Tension)), best(Role::Impedance));
        if chosen.is_empty() {
            values = chooser.values(tension.or(impedance).is_some())?;
        }
        let first = |role| chooser.with(role).next();
        let [zone, duration, kind] = [Role::Zone, Role::Duration, Role::Kind].map(first);
        let unit = chooser
            .with(Role::Unit)
            .min_by_key(|&at| values.first().map(|value| at.abs_diff(value + 1)));
        let device =
            device.or(chooser.with(Role::Device).min_by_key(|&at| words[at].has("serial")));
        Ok(Self {
            words,
            time,
            end,
            end_stamped,
            values,
            zone,
            duration,
            tension,
            impedance,
            unit,
            device,
            kind,
        })
    }

    pub(super) fn numeric(&self) -> impl Iterator<Item = usize> {
        self.values.iter().copied().chain(self.tension).chain(self.impedance)
    }

    pub(super) fn used(&self) -> impl Iterator<Item = usize> {
        let single = [self.zone, self.duration, self.unit, self.device, self.kind];
        self.time
            .iter()
            .chain(&self.end)
            .copied()
            .chain(self.numeric())
            .chain(single.into_iter().flatten())
    }
}

struct Chooser<'a> {
    names: &'a [String],
    words: &'a [Words],
    roles: Vec<Role>,
    first_rows: &'a [StringRecord],
}

impl Chooser<'_> {
    /// The column that the user named, which then has no other role.
    fn claim(&mut self, wanted: &str, flag: &str) -> Result<usize, Error> {
        let named = self.names.iter().position(|name| fold(name) == fold(wanted.trim()));
        let numbered = wanted
            .parse::<usize>()
            .ok()
            .filter(|at| (1..=self.names.len()).contains(at))
            .map(|at| at - 1);
        let at = named.or(numbered).ok_or_else(|| {
            Error::file(format!(
                "{flag} {} is none of the columns {}",
                quote(wanted),
                self.list(0..self.names.len())
            ))
        })?;
        self.roles[at] = Role::Other;
        Ok(at)
    }

    /// Makes this the only column with a date.
    fn keep_time(&mut self, chosen: usize) {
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

    /// A register or channel that is named in words, such as `Export`, says what the row measures.
    fn find_kinds(&mut self) {
        for at in 0..self.roles.len() {
            if self.words[at].has("register channel")
                && self.words[at].unit.is_none()
                && self.is_wordy(at)
            {
                self.roles[at] = Role::Kind;
            }
        }
    }

    /// Some exports repeat the period that was asked for on every row, beside the row's own time.
    fn ignore_period(&mut self) {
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

    fn times(&self) -> Result<(Vec<usize>, Vec<usize>, bool), Error> {
        let mut starts: Vec<usize> = self.with(Role::Time).collect();
        starts.sort_by_key(|&at| (!self.words[at].is_start(), !self.words[at].has("utc gmt")));
        let mut ends: Vec<usize> = self.with(Role::End).collect();
        ends.sort_by_key(|&at| !self.words[at].has("utc gmt"));
        // Under a name that says nothing, a plain number is not taken for a time.
        let spelled = |at: &usize| {
            self.cells(*at).any(|cell| cell.contains(['-', '/', ':']) || cell.len() >= 10)
        };
        let unnamed: Vec<usize> = self.with(Role::Other).filter(spelled).collect();
        let (start, end) = (self.parts(&starts), self.parts(&ends));
        let both = |a: Option<usize>, b: Option<usize>| a.into_iter().chain(b).collect::<Vec<_>>();
        let end_columns = end.whole.map_or(both(end.date, end.clock), |whole| vec![whole]);
        for parts in [start, self.parts(&unnamed)] {
            match (parts.whole, parts.date, parts.clock) {
                // A spreadsheet adds 00:00 to a column of dates.
                (Some(whole), _, Some(clock))
                    if self.moments(whole).all(|moment| moment.clock.unwrap_or(0) == 0) =>
                {
                    return Ok((vec![whole, clock], end_columns, false));
                }
                (Some(whole), ..) => return Ok((vec![whole], end_columns, false)),
                (None, Some(date), Some(clock)) => {
                    return Ok((vec![date, clock], end_columns, false));
                }
                (None, Some(_), None) if end.whole.is_some() => {
                    return Ok((end_columns, vec![], true));
                }
                (None, Some(date), None) if end.clock.is_some() => {
                    return Ok((both(Some(date), end.clock), vec![], true));
                }
                (None, Some(date), None) => {
                    return self.daily(date, &starts).map(|()| (vec![date], end_columns, false));
                }
                _ if end.whole.or(end.date).is_some() => return Ok((end_columns, vec![], true)),
                _ => {}
            }
        }
        // Reading the rows then names the first line whose time is wrong.
        starts.iter().chain(&ends).next().map(|&at| (vec![at], vec![], false)).ok_or_else(|| {
            Error::file(format!(
                "none of the columns {} holds a date; choose one with --time-column",
                self.list(0..self.names.len())
            ))
        })
    }

    /// Refuses to take rows for days when another column counts the hours in a way that has no one meaning.
    fn daily(&self, date: usize, starts: &[usize]) -> Result<(), Error> {
        let counts = |&&at: &&usize| {
            at != date && self.words[at].has("time hour hora ora heure period interval")
        };
        match starts.iter().filter(counts).find_map(|&at| Some((at, self.cells(at).next()?))) {
            Some((at, cell)) => Err(Error::file(format!(
                "{} in column {} is no time of day; write it as 13:30",
                quote(cell),
                self.list([at])
            ))),
            None => Ok(()),
        }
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

    fn values(&self, optional: bool) -> Result<Vec<usize>, Error> {
        let mut found: Vec<usize> = self.with(Role::Value).collect();
        if found.iter().any(|&at| !self.is_wordy(at)) {
            found.retain(|&at| !self.is_wordy(at));
        }
        let (exports, drawn): (Vec<usize>, Vec<usize>) =
            found.iter().partition(|&&at| self.words[at].is_export());
        let mut values = Vec::from_iter(self.single(&drawn)?);
        match values.first() {
            Some(&value) if self.words[value].has("net") => {}
            Some(&value) => {
                let energy = |at: usize| self.words[at].unit.map(|unit| unit.is_energy());
                let alike: Vec<usize> =
                    exports.into_iter().filter(|&at| energy(at) == energy(value)).collect();
                values.extend(self.single(&alike)?);
            }
            None => values.extend(self.single(&exports)?),
        }
        if values.is_empty() && !optional {
            if let Some(odd) = (0..self.names.len()).find(|&at| self.words[at].odd_unit) {
                return Err(Error::file(format!(
                    "the column {} has a unit that cannot be read: convert it to W, kW, Wh, kWh or V",
                    quote(&self.names[odd])
                )));
            }
            let all = self.list(0..self.names.len());
            return Err(Error::file(format!(
                "none of the columns {all} is named as power, energy or voltage; choose one with --column and --unit"
            )));
        }
        Ok(values)
    }

    /// The best of the columns, if one is better than all others.
    fn single(&self, columns: &[usize]) -> Result<Option<usize>, Error> {
        let rank = |at: usize| {
            let words = &self.words[at];
            // Power needs no interval and no guess about totals, so it goes before energy.
            (words.rank(), words.unit.is_some_and(|unit| unit.is_energy()), !words.has("net"))
        };
        let best = columns.iter().map(|&at| rank(at)).min();
        match columns.iter().copied().filter(|&at| Some(rank(at)) == best).collect::<Vec<_>>()[..] {
            [] => Ok(None),
            [only] => Ok(Some(only)),
            ref tied => Err(Error::file(format!(
                "the values could be in any of {}; choose one with --column, or repeat --column to add several up",
                self.list(tied.iter().copied())
            ))),
        }
    }

    fn is_wordy(&self, column: usize) -> bool {
        let numeric =
            |cell: &str| number::split_unit(cell).0.ends_with(|c: char| c.is_ascii_digit());
        self.cells(column).next().is_some() && !self.cells(column).any(numeric)
    }

    fn with(&self, role: Role) -> impl Iterator<Item = usize> {
        (0..self.roles.len()).filter(move |&at| self.roles[at] == role)
    }

    fn cells(&self, column: usize) -> impl Iterator<Item = &str> {
        self.first_rows
            .iter()
            .filter_map(move |row| row.get(column))
            .map(clean)
            .filter(|cell| !number::is_missing(cell))
    }

    fn moments(&self, column: usize) -> impl Iterator<Item = Moment> {
        self.cells(column).filter_map(moment::parse)
    }

    fn list(&self, columns: impl IntoIterator<Item = usize>) -> String {
        list(self.names, columns)
    }
}

/// The first column with a date and a time of day, the first with a date alone, and the first with a time alone.
#[derive(Clone, Copy)]
struct Parts {
    whole: Option<usize>,
    date: Option<usize>,
    clock: Option<usize>,
}

/// The columns' names for a message.
pub(super) fn list(names: &[String], columns: impl IntoIterator<Item = usize>) -> String {
    let mut quoted: Vec<String> = columns
        .into_iter()
        .filter(|&at| !names[at].is_empty())
        .take(13)
        .map(|at| quote(&names[at]))
        .collect();
    if let Some(beyond) = quoted.get_mut(12) {
        *beyond = "and more".into();
    }
    quoted.join(", ")
}
