//! CSV and its relatives: finds the separator and the header, and passes over rows that hold no data.

use std::io::Read;

use csv::StringRecord;

use super::rows::{Heading, MAX_COLUMNS, Row, Table, Visit, clean};
use super::words::{Role, Words};
use super::{moment, number};
use crate::export::CSV_HEADER;
use crate::import::error::Error;
use crate::import::source::{Position, Progress, Source};

const MAX_HEAD_ROWS: usize = 200;

pub(super) struct Delimited<'a> {
    source: &'a Source,
    heading: Heading,
    separator: u8,
    header: StringRecord,
    /// How many records come before the data.
    skip: usize,
}

impl<'a> Delimited<'a> {
    pub(super) fn open(source: &'a Source) -> Result<Self, Error> {
        let head = source.head()?;
        let split = |separator| {
            let records = reader(head.as_bytes(), separator).into_records();
            (separator, records.take(MAX_HEAD_ROWS).map_while(Result::ok).collect::<Vec<_>>())
        };
        let splits = [b',', b';', b'\t', b'|'].map(split);
        let best = |find: fn(&[StringRecord]) -> Option<usize>| {
            let found = splits
                .iter()
                .rev()
                .filter_map(|(separator, rows)| Some((*separator, rows, find(rows)?)));
            found.max_by_key(|&(_, rows, at)| {
                (rows.get(at + 1).is_some_and(is_data), rows[at].len())
            })
        };
        let (separator, rows, at) = best(header_by_names).or_else(|| best(header_by_data)).ok_or_else(|| {
            Error::file(
                "found no header row above rows with a time and a value; a table needs one, such as time,power_kw, \
                 with commas, semicolons, tabs or bars between the columns",
            )
        })?;
        let header = rows[at].clone();
        if header.len() > MAX_COLUMNS {
            return Err(Error::file("the table has more than 1,000 columns"));
        }
        let mut names: Vec<String> = header.iter().map(|name| clean(name).into()).collect();
        let units = rows.get(at + 1).filter(|row| is_units(row));
        for (name, unit) in
            names.iter_mut().zip(units.into_iter().flatten()).filter(|(_, unit)| !unit.is_empty())
        {
            *name = format!("{name} {}", clean(unit));
        }
        let verbatim = separator == b',' && header.iter().eq(CSV_HEADER);
        let heading =
            Heading { names, preamble: rows[..at].to_vec(), separator: Some(separator), verbatim };
        Ok(Self { source, heading, separator, header, skip: at + 1 + usize::from(units.is_some()) })
    }

    fn holds_rows(&self, cell: &str) -> bool {
        cell.lines().skip(1).any(|line| is_data(&line.split(char::from(self.separator)).collect()))
    }

    /// Blank rows, comments, a sum below the table, and the header again where files were joined.
    fn is_filler(&self, cells: &StringRecord) -> bool {
        let Some(first) = cells.iter().map(clean).find(|cell| !number::is_missing(cell)) else {
            return true;
        };
        if first.starts_with(|c: char| c.is_ascii_digit()) {
            return false;
        }
        let sum = ["total", "totals", "total:", "totaal", "sum", "summe", "gesamt", "grand total"];
        let remark =
            first.starts_with('#') || sum.iter().any(|word| first.eq_ignore_ascii_case(word));
        // A sum may well be as large as a spreadsheet's count of days.
        let dated = || {
            has_date(
                &cells
                    .iter()
                    .filter(|cell| clean(cell).split(['.', ',']).next().map(str::len) != Some(5))
                    .collect(),
            )
        };
        (remark && !dated()) || cells.iter().map(clean).eq(self.header.iter().map(clean))
    }
}

impl Table for Delimited<'_> {
    fn heading(&self) -> &Heading {
        &self.heading
    }

    fn rows(&self, progress: Progress<'_>, visit: Visit<'_>) -> Result<(), Error> {
        let position = Position::default();
        let mut progress = |bytes| progress(bytes);
        let mut reader = reader(self.source.text(&position, &mut progress), self.separator);
        let width =
            self.header.iter().enumerate().filter(|(_, name)| !clean(name).is_empty()).last();
        let width = width.map_or(0, |(at, _)| at + 1);
        let (mut cells, mut records) = (StringRecord::new(), 0);
        while reader.read_record(&mut cells).map_err(|error| failure(error, &position))? {
            position.start_record();
            records += 1;
            if records <= self.skip || self.is_filler(&cells) {
                continue;
            }
            let inner_lines = cells.as_slice().bytes().filter(|&byte| byte == b'\n').count() as u32;
            let line = position.line() - inner_lines;
            // A stray quote would otherwise swallow the rows after it into one cell that nobody reads.
            if inner_lines > 0 && cells.iter().any(|cell| self.holds_rows(cell)) {
                return Err(Error::at(
                    line + u32::from(cells.as_slice().ends_with('\n')),
                    "a quote is never closed",
                ));
            }
            if cells.iter().skip(width).any(|cell| !clean(cell).is_empty()) {
                let message = format!(
                    "the row has more cells than the header's {width}; a cell that holds the separator, \
                     such as a decimal comma, needs quotes"
                );
                return Err(Error::at(line, message));
            }
            if visit(Row { line, cells: &cells })?.is_break() {
                break;
            }
        }
        Ok(())
    }
}

fn reader<R: Read>(text: R, separator: u8) -> csv::Reader<R> {
    csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(text)
}

fn failure(error: csv::Error, position: &Position) -> Error {
    let message = error.to_string();
    match error.into_kind() {
        csv::ErrorKind::Io(error) => Error::from_text(error),
        _ => Error::at(position.line(), message),
    }
}

/// The first row that names a time and a value, unless it heads a single row of metadata above another such row.
fn header_by_names(rows: &[StringRecord]) -> Option<usize> {
    let is_header = |row: &StringRecord| {
        let roles: Vec<Role> = row.iter().map(|name| Words::of(name).role()).collect();
        let any = |wanted: &[Role]| roles.iter().any(|role| wanted.contains(role));
        any(&[Role::Time, Role::End]) && any(&[Role::Value, Role::Tension, Role::Impedance])
    };
    let mut headers = (0..rows.len())
        .filter(|&at| rows[at].len() > 1 && !has_date(&rows[at]) && is_header(&rows[at]));
    let mut best = headers.next()?;
    for next in headers {
        if rows[best..next].iter().filter(|row| is_data(row)).count() > 1
            || rows[next] == rows[best]
        {
            break;
        }
        best = next;
    }
    Some(best)
}

/// The row above the first two rows of data, whatever its names are.
fn header_by_data(rows: &[StringRecord]) -> Option<usize> {
    (0..rows.len().saturating_sub(1)).find(|&at| {
        rows[at].len() > 1
            && !has_date(&rows[at])
            && rows[at + 1..].iter().take(2).all(|row| row.len() > 1 && has_date(row))
    })
}

fn has_date(row: &StringRecord) -> bool {
    row.iter().any(|cell| moment::parse(clean(cell)).is_some_and(|moment| moment.day.is_some()))
}

fn is_data(row: &StringRecord) -> bool {
    row.len() > 1 && has_date(row)
}

/// A second header row, such as `,kW,V`.
fn is_units(row: &StringRecord) -> bool {
    let wordy = |cell: &str| {
        number::is_missing(clean(cell)) || !cell.contains(|c: char| c.is_ascii_digit())
    };
    let bracketed = |cell: &str| clean(cell).starts_with(['(', '[']);
    row.iter().all(wordy)
        && row.iter().any(|cell| bracketed(cell) || Words::of(cell).unit.is_some())
}
