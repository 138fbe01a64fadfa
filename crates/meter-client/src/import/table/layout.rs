//! The known layouts of `layouts.csv`, which explains its own columns.

use csv::StringRecord;
use serde::Deserialize;

use super::rows::{Heading, clean};
use super::words::fold;
use crate::import::options::{Stamp, Unit};
use crate::import::sample::Register;

#[derive(Default, Deserialize)]
pub(super) struct Layout {
    pub(super) name: String,
    signs: Patterns,
    stamp: String,
    unit: String,
    totals: String,
    pub(super) drawn: Patterns,
    pub(super) exported: Patterns,
    pub(super) rows: Patterns,
}

#[derive(Default, Deserialize)]
pub(super) struct Patterns(String);

impl Layout {
    /// One that says nothing, if none fits.
    pub(super) fn of(heading: &Heading, first_row: Option<&StringRecord>) -> Self {
        let others = heading.preamble.iter().chain(first_row).flatten();
        let cells = heading.names.iter().map(String::as_str).chain(others);
        let cells = Vec::from_iter(cells.map(|cell| fold(clean(cell))));
        let is_shown = |sign: String| cells.iter().any(|cell| is_like(cell, &sign));
        known().find(|layout| layout.signs.each().all(is_shown)).unwrap_or_default()
    }

    pub(super) fn stamp(&self) -> Option<Stamp> {
        self.stamp.parse().ok()
    }

    pub(super) fn unit(&self) -> Option<Unit> {
        self.unit.parse().ok()
    }

    pub(super) fn register(&self) -> Option<Register> {
        [("yes", Register::Yes), ("no", Register::No)]
            .into_iter()
            .find(|it| it.0 == self.totals)
            .map(|it| it.1)
    }
}

impl Patterns {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn matches(&self, text: &str) -> bool {
        self.each().any(|pattern| is_like(&fold(text), &pattern))
    }

    fn each(&self) -> impl Iterator<Item = String> {
        self.0.split_terminator('|').map(fold)
    }
}

fn known() -> impl Iterator<Item = Layout> {
    let table = include_str!("layouts.csv").as_bytes();
    let reader =
        csv::ReaderBuilder::new().comment(Some(b'#')).trim(csv::Trim::All).from_reader(table);
    reader.into_deserialize().map(|layout| layout.expect("a test reads every line"))
}

fn is_like(text: &str, pattern: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return text == pattern };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = text.strip_prefix(start).and_then(|text| text.strip_suffix(end));
    inner
        .and_then(|text| {
            middle.split('*').try_fold(text, |text, part| Some(text.split_once(part)?.1))
        })
        .is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_has_two_signs_and_only_words_that_are_understood() {
        for layout in known() {
            assert!(layout.signs.each().count() >= 2, "{}", layout.name);
            assert_eq!(layout.stamp().is_none(), layout.stamp.is_empty(), "{}", layout.name);
            assert_eq!(layout.unit().is_none(), layout.unit.is_empty(), "{}", layout.name);
            assert_eq!(layout.register().is_none(), layout.totals.is_empty(), "{}", layout.name);
        }
    }
}
