//! Reads rows and columns of any layout, from delimited text or from JSON objects.

mod columns;
mod delimited;
mod dialect;
mod json;
mod moment;
mod number;
mod preamble;
mod rows;
mod times;
mod values;
mod words;

use std::ops::ControlFlow;

use csv::StringRecord;
use jiff::tz::TimeZone;

use super::collector::Collector;
use super::error::{Error, quote};
use super::local_time::Instant;
use super::options::{DateOrder, Decimal, Options, Stamp, Unit};
use super::sample::{Content, Sample};
use super::source::{Progress, Source};
use crate::export::is_guarded;
use columns::Columns;
use dialect::Dialect;
use preamble::Preamble;
use rows::{Heading, Row, Table, clean};
use times::Times;
use values::Values;
use words::Words;

/// How many rows help to choose the columns.
const FIRST_ROWS: usize = 50;

pub(super) fn read_delimited(
    source: &Source,
    options: &Options,
    collector: &mut Collector<'_>,
    progress: Progress<'_>,
) -> Result<Content, Error> {
    read(&delimited::Delimited::open(source)?, options, collector, progress)
}

pub(super) fn read_json(
    source: &Source,
    options: &Options,
    collector: &mut Collector<'_>,
    progress: Progress<'_>,
) -> Result<Content, Error> {
    read(&json::Json::open(source)?, options, collector, progress)
}

fn read(
    table: &dyn Table,
    options: &Options,
    collector: &mut Collector<'_>,
    progress: Progress<'_>,
) -> Result<Content, Error> {
    let heading = table.heading();
    let first_rows = first_rows(table)?;
    let columns = Columns::choose(heading, &first_rows, options)?;
    let preamble = Preamble::read(&heading.preamble);
    if preamble.peaks {
        return Err(Error::file(
            "the file lists each day's peak, not its use; download the load curve",
        ));
    }
    let mut values = Values::new(heading, &columns, &preamble, options);
    let unit = values.likely_unit(&first_rows);
    let dialect = Dialect::settle(table, &columns, unit, options)?;
    let mut times = Times {
        heading,
        columns: &columns,
        dialect,
        zone: zone(heading, &columns, &preamble, options)?,
        duration_unit: duration_unit(&columns),
        last_day_included: !ends_meet_starts(&columns, &first_rows),
        zoneless: false,
        order_given: options.date_order.is_some(),
        previous_day: None,
    };
    // Enedis gives the mean watts of the interval before each time.
    let enedis = preamble.enedis || columns.device.is_some_and(|at| columns.words[at].has("prm"));
    let load_curve =
        enedis && columns.words[columns.time[0]].has("horodate") && unit == Some(Unit::Watt);
    let mut content = Content {
        format: if heading.separator.is_some() { "CSV" } else { "JSON" },
        verbatim: heading.verbatim,
        // Where the layout has a place for a duration, a row without one has none.
        instants: times.duration_unit.is_some()
            || (values.api_names && heading.separator.is_none()),
        end_stamped: columns.end.is_empty()
            && options.stamp.map_or(columns.end_stamped || load_curve, |stamp| stamp == Stamp::End),
        interval: columns
            .values
            .first()
            .and_then(|&at| columns.words[at].interval())
            .or(preamble.interval),
        ..Content::default()
    };

    let (width, mut devices, mut foreign) = (columns.used().max().unwrap_or(0) + 1, 0, 0);
    table.rows(progress, &mut |row| {
        if row.cells.len() < width {
            let message = format!(
                "the row ends after {} of {} columns",
                row.cells.len(),
                heading.names.len()
            );
            return Err(Error::at(row.line, message));
        }
        let name = device_name(heading, &columns, &row);
        let Some(device) = collector.device(name, row.line)? else {
            return Ok(ControlFlow::Continue(()));
        };
        if device == devices {
            devices += 1;
            check_sensor(name, row.line, options)?;
        }
        let (instant, duration) = times.read(&row)?;
        match values.read(&row, dialect.decimal)? {
            None => foreign += 1,
            // Some utilities fill the hour that the clock skips with empty rows or zeros.
            Some(sample) if matches!(instant, Instant::Skipped(_)) && !content.end_stamped => {
                if sample.values().iter().flatten().any(|&value| value != 0.0) {
                    return Err(Error::at(
                        row.line,
                        "clocks skipped this time in the zone; check --timezone",
                    ));
                }
                content.skipped += 1;
            }
            // An export leaves out what is absent, so a null there is a gap and not a reading.
            Some(sample)
                if heading.verbatim
                    && sample.is_blank()
                    && columns.numeric().any(|at| !row.cell(at).is_empty()) =>
            {
                content.skipped += 1;
            }
            Some(sample) => collector.push(instant, Sample { device, duration, ..sample })?,
        }
        Ok(ControlFlow::Continue(()))
    })?;

    content.quantity = values.quantity();
    content.assumed_utc = times.zoneless && times.zone.is_none();
    content.notes = describe(&times, &values);
    content.notes.extend(
        (foreign > 0)
            .then(|| format!("Rows of other things than electricity left out: {foreign}.")),
    );
    Ok(content)
}

fn first_rows(table: &dyn Table) -> Result<Vec<StringRecord>, Error> {
    let mut rows = Vec::new();
    table.rows(&mut |_| (), &mut |row| {
        rows.push(row.cells.clone());
        let enough =
            rows.len() == FIRST_ROWS || row.cells.as_slice().len() + 8 * row.cells.len() > 100_000;
        Ok(if enough { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    })?;
    Ok(rows)
}

/// What the file says goes before the option, as an offset in a cell does.
fn zone(
    heading: &Heading,
    columns: &Columns,
    preamble: &Preamble,
    options: &Options,
) -> Result<Option<TimeZone>, Error> {
    for &column in &columns.time {
        let (words, name) = (&columns.words[column], &heading.names[column]);
        let bracketed =
            name.split(['(', '[', ')', ']']).nth(1).filter(|inner| inner.contains(['+', '-']));
        if let Some(offset) = bracketed
            .and_then(moment::offset)
            .and_then(|east| jiff::tz::Offset::from_seconds(east).ok())
        {
            return Ok(Some(offset.to_time_zone()));
        }
        if words.has("utc gmt") && !words.has("bst") && !name.contains('+') {
            return Ok(Some(TimeZone::UTC));
        }
        if options.timezone.is_none()
            && words.has("utc gmt cet cest eet bst est edt cst mst pst pdt aest mez")
        {
            return Err(Error::file(format!(
                "column {} names a zone; give it with --timezone",
                quote(name)
            )));
        }
    }
    Ok(options.timezone.clone().or(preamble.zone.clone()))
}

fn duration_unit(columns: &Columns) -> Option<f64> {
    let words = &columns.words[columns.duration?];
    // Beside `timestamp`, a bare `duration` is the API's.
    let api =
        words.joined() == "duration" && columns.words[columns.time[0]].joined() == "timestamp";
    words.time_unit().or(api.then_some(1.0))
}

/// Whether a row ends on the day that another starts, which shows that an end's own day is not included.
fn ends_meet_starts(columns: &Columns, rows: &[StringRecord]) -> bool {
    let Some(&end) = columns.end.first() else { return false };
    let meet = |a: &StringRecord, b: &StringRecord| {
        a.get(end).map(clean) == b.get(columns.time[0]).map(clean)
    };
    rows.windows(2)
        .any(|pair| pair[0] != pair[1] && (meet(&pair[0], &pair[1]) || meet(&pair[1], &pair[0])))
}

fn device_name<'a>(heading: &Heading, columns: &Columns, row: &'a Row<'_>) -> &'a str {
    let Some(column) = columns.device else { return "" };
    let name = if heading.verbatim { &row.cells[column] } else { row.cell(column) };
    name.strip_prefix('\'')
        .filter(|rest| heading.separator.is_some() && rest.starts_with(is_guarded))
        .unwrap_or(name)
}

/// One history from Home Assistant can hold sensors of every kind, and --unit cannot be right for them all.
fn check_sensor(name: &str, line: u32, options: &Options) -> Result<(), Error> {
    match options.unit {
        Some(unit)
            if options.only.is_none()
                && name.starts_with("sensor.")
                && !Words::of(name).allows(unit) =>
        {
            let message = format!(
                "{} does not seem to be in {unit}; choose the sensor to read with --only",
                quote(name)
            );
            Err(Error::at(line, message))
        }
        _ => Ok(()),
    }
}

fn describe(times: &Times<'_>, values: &Values<'_>) -> Vec<String> {
    let Times { heading, columns, dialect, .. } = times;
    let list = |chosen: &[usize]| columns::list(&heading.names, chosen.iter().copied());
    let mut read = format!("Time from {}", list(&columns.time));
    if let Some(unit) = values.first_unit {
        read += &format!("; {unit} from {}", list(&columns.values));
    }
    for (what, column) in [("volts", columns.tension), ("ohms", columns.impedance)] {
        read.extend(
            column
                .filter(|_| !heading.verbatim)
                .map(|column| format!("; {what} from {}", list(&[column]))),
        );
    }
    let mut notes = vec![read + "."];
    let unused =
        |at: &usize| !heading.names[*at].is_empty() && columns.used().all(|used| used != *at);
    let unused: Vec<usize> = (0..heading.names.len()).filter(unused).collect();
    notes.extend((!unused.is_empty()).then(|| format!("Not read: {}.", list(&unused))));
    notes.extend(dialect.order.map(|order| match order {
        DateOrder::DayFirst => "Dates have the day first.".into(),
        DateOrder::MonthFirst => "Dates have the month first.".into(),
        DateOrder::YearFirst => "Dates have the year first.".into(),
    }));
    notes
        .extend((dialect.decimal == Decimal::Comma).then(|| "Numbers have decimal commas.".into()));
    notes.extend(times.zoneless.then(|| match &times.zone {
        Some(zone) => format!("Times are in {}.", zone.iana_name().unwrap_or("the zone given")),
        None => "Times name no zone and were read as UTC (--timezone if they are local).".into(),
    }));
    notes
}
