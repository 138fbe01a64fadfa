//! Reads what each row of a table measured, in kW, kWh, volts and ohms.

use csv::StringRecord;

use super::columns::Columns;
use super::number::{self, Evidence, MARK_REMEDY};
use super::preamble::Preamble;
use super::rows::{Heading, Row};
use super::words::Words;
use crate::import::error::{Error, quote};
use crate::import::options::{Decimal, Options, Unit};
use crate::import::sample::{Quantity, Register, Sample};

/// Under the API's bare name `power`, more than a house can draw suggests watts.
const MAX_ASSUMED_KW: f64 = 50.0;
const MAX_OTHER_LABELS: usize = 16;

pub(super) struct Values<'a> {
    heading: &'a Heading,
    columns: &'a Columns,
    option: Option<Unit>,
    /// The user named the decimal mark, so the other one is sure to group thousands.
    decimal_given: bool,
    /// For each column of values: the unit that the header or the preamble gives it, and whether it is an export.
    stated: Vec<(Option<Unit>, bool)>,
    /// The columns have the API's names, so power is in kW unless something says otherwise.
    pub(super) api_names: bool,
    /// The unit of the first power or energy, which all others must be like.
    pub(super) first_unit: Option<Unit>,
    /// The kind cell and the unit cell of the latest row, with what they say.
    labels: [Label; 2],
    /// Labels seen before, since rows of import and export take turns.
    other_labels: Vec<Label>,
    register: Register,
}

struct Label {
    text: String,
    unit: Option<Unit>,
    export: bool,
    foreign: bool,
}

impl<'a> Values<'a> {
    pub(super) fn new(
        heading: &'a Heading,
        columns: &'a Columns,
        preamble: &Preamble,
        options: &Options,
    ) -> Self {
        let words = |at: usize| &columns.words[at];
        let stated = |&at: &usize| {
            (words(at).unit.or(preamble.unit), words(at).is_export() || preamble.export)
        };
        let api = |at: usize| {
            ["timestamp", "duration", "power", "impedance", "tension", "device"]
                .contains(&&*words(at).joined())
        };
        let is_state = |at: usize| {
            words(at).has("state") && columns.device.is_some_and(|at| words(at).has("entity"))
        };
        // Home Assistant's energy sensors are always totals.
        let said = |&at: &usize| if is_state(at) { Register::Yes } else { words(at).register() };
        Self {
            heading,
            columns,
            option: options.unit,
            decimal_given: options.decimal.is_some(),
            stated: columns.values.iter().map(stated).collect(),
            api_names: columns.time.iter().chain(&columns.values).all(|&at| api(at))
                && (heading.separator.is_none()
                    || (0..heading.names.len()).all(|at| api(at) || heading.names[at].is_empty())),
            first_unit: None,
            other_labels: Vec::new(),
            labels: [Label::of(""), Label::of("")],
            register: columns.values.first().map_or(Register::Unsaid, said),
        }
    }

    /// The unit as far as it shows before the numbers are read.
    pub(super) fn likely_unit(&self, first_rows: &[StringRecord]) -> Option<Unit> {
        let labelled =
            first_rows.iter().find_map(|row| Words::of(row.get(self.columns.unit?)?).unit);
        labelled.or(self.stated.first().and_then(|&(unit, _)| unit)).or(self.option)
    }

    pub(super) fn quantity(&self) -> Quantity {
        if self.first_unit.is_some_and(Unit::is_energy) {
            Quantity::Energy(self.register)
        } else {
            Quantity::Power
        }
    }

    /// The row's values, or none if it says that it measures something other than electricity.
    pub(super) fn read(
        &mut self,
        row: &Row<'_>,
        decimal: Decimal,
    ) -> Result<Option<Sample>, Error> {
        for (label, column) in self.labels.iter_mut().zip([self.columns.kind, self.columns.unit]) {
            if let Some(cell) =
                column.map(|column| row.cell(column)).filter(|cell| *cell != label.text)
            {
                let known = self.other_labels.iter().position(|other| other.text == cell);
                let next =
                    known.map_or_else(|| Label::of(cell), |at| self.other_labels.swap_remove(at));
                self.other_labels.truncate(MAX_OTHER_LABELS - 1);
                self.other_labels.push(std::mem::replace(label, next));
            }
        }
        if self.labels[0].foreign {
            return Ok(None);
        }
        let mut sample =
            Sample { line: row.line, export_row: self.labels[0].export, ..Sample::default() };
        let mut incomplete = false;
        for (index, &column) in self.columns.values.iter().enumerate() {
            let (stated, export) = self.stated[index];
            let Some((value, own)) = self.number(row, column, decimal)? else {
                incomplete |= !export;
                continue;
            };
            let unit = self.unit(row, column, own.or(stated), value)?;
            self.check_mark(row, column, unit, decimal)?;
            let value = unit.normalise(value);
            let (total, value) = match (unit, export || sample.export_row) {
                (Unit::Volt, _) => (&mut sample.tension, value),
                // Some files give an export its sign, and some leave that to its name.
                (_, true) => (&mut sample.export, value.abs()),
                (_, false) => (&mut sample.value, value),
            };
            *total = Some(total.map_or(value, |total| total + value));
        }
        if incomplete {
            (sample.value, sample.export) = (None, None);
        }
        for (field, column) in [
            (&mut sample.tension, self.columns.tension),
            (&mut sample.impedance, self.columns.impedance),
        ] {
            if let Some(column) = column {
                self.check_mark(row, column, Unit::Volt, decimal)?;
                *field = self.number(row, column, decimal)?.map(|(value, _)| value);
            }
        }
        Ok(Some(sample))
    }

    fn number(
        &self,
        row: &Row<'_>,
        column: usize,
        decimal: Decimal,
    ) -> Result<Option<(f64, Option<Unit>)>, Error> {
        let cell = row.cell(column);
        let (digits, unit) = number::split_unit(cell);
        match number::parse(digits, decimal) {
            Some(value) => Ok(Some((value, unit))),
            None if number::is_missing(cell) => Ok(None),
            None => {
                let (cell, name) = (quote(cell), quote(&self.heading.names[column]));
                Err(Error::at(
                    row.line,
                    format!("{cell} in column {name} is not a number with a decimal {decimal}"),
                ))
            }
        }
    }

    /// Among numbers like 0.5, 1,250 is a fair count of watts. In kW it more likely comes from another locale.
    fn check_mark(
        &self,
        row: &Row<'_>,
        column: usize,
        unit: Unit,
        decimal: Decimal,
    ) -> Result<(), Error> {
        let (cell, _) = number::split_unit(row.cell(column));
        let other = if decimal == Decimal::Point { ',' } else { '.' };
        let plausible = self.decimal_given || matches!(unit, Unit::Watt | Unit::WattHour);
        if !plausible
            && cell.contains(other)
            && matches!(number::evidence(cell), Evidence::Either(_))
        {
            return Err(Error::at(row.line, format!("{} {MARK_REMEDY}", quote(cell))));
        }
        Ok(())
    }

    fn unit(
        &mut self,
        row: &Row<'_>,
        column: usize,
        own: Option<Unit>,
        value: f64,
    ) -> Result<Unit, Error> {
        let refuse = |cause: String| {
            Err(Error::at(
                row.line,
                format!("column {} {cause}", quote(&self.heading.names[column])),
            ))
        };
        let [kind, label] = &self.labels;
        let remedy = "pass --unit W, kW, Wh, kWh or V";
        let unit = match (own.or(label.unit).or(kind.unit), self.option) {
            (Some(stated), Some(option)) if stated != option => {
                return refuse(format!("is in {stated}, but --unit says {option}"));
            }
            _ if self.columns.words[column].odd_unit => {
                return refuse(
                    "has a unit that cannot be read: convert it to W, kW, Wh, kWh or V, or choose \
                     another with --column"
                        .into(),
                );
            }
            (Some(unit), _) => unit,
            (None, _) if !number::is_missing(&label.text) => {
                return refuse(format!(
                    "is in {}, which is no unit of electricity that can be read",
                    quote(&label.text)
                ));
            }
            (None, Some(unit)) => unit,
            (None, None)
                if self.heading.verbatim || (self.api_names && value.abs() <= MAX_ASSUMED_KW) =>
            {
                Unit::Kilowatt
            }
            (None, None) => return refuse(format!("has no unit; {remedy}")),
        };
        match self.first_unit {
            Some(first) if !first.is_like(unit) && unit != Unit::Volt && first != Unit::Volt => {
                refuse(format!(
                    "is in {unit} after values in {first}; choose one series with --only or --column"
                ))
            }
            None | Some(Unit::Volt) => Ok(*self.first_unit.insert(unit)),
            Some(_) => Ok(unit),
        }
    }
}

impl Label {
    fn of(text: &str) -> Self {
        let words = Words::of(text);
        Self {
            text: text.into(),
            unit: words.unit,
            export: words.is_export(),
            foreign: words.is_foreign(),
        }
    }
}
