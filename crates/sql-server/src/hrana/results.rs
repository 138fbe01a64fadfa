//! A statement's values on their way in, and its rows on their way out.

use std::io::{self, Write};

use base64::{display::Base64Display, prelude::BASE64_STANDARD_NO_PAD};
use rusqlite::{Statement, types::ValueRef};
use serde::Serialize;
use serde_json::json;

use super::wire::Stmt;
use crate::{
    fault::Fault,
    limits::{Output, within_size},
    statement::Prepared,
};

/// Where one statement's result goes.
pub(super) struct Sink<'a> {
    pub(super) out: &'a mut Output,
    /// Its number in a cursor, which has an entry on each line.
    pub(super) step: Option<usize>,
}

#[derive(Serialize)]
struct Column<'a> {
    name: &'a str,
    decltype: Option<&'a str>,
}

impl Sink<'_> {
    /// Runs the statement, and writes all but the [`end`](Self::end).
    pub(super) fn rows(&mut self, prepared: Option<Prepared>, stmt: &Stmt) -> Result<(), Fault> {
        let (start, columns) = match self.step {
            Some(step) => (format!(r#"{{"type":"step_begin","step":{step},"cols":"#), "}\n"),
            None => (r#"{"cols":"#.into(), r#","rows":["#),
        };
        self.out.write_all(start.as_bytes())?;
        write_columns(self.out, prepared.as_ref().map(|it| &it.statement))?;
        self.out.write_all(columns.as_bytes())?;
        let Some(mut prepared) = prepared else { return Ok(()) };
        bind(&mut prepared.statement, stmt)?;
        let (width, mut is_first) = (prepared.statement.column_count(), true);
        prepared.each_row(|row| {
            if stmt.want_rows == Some(false) {
                return Ok(());
            }
            let (open, close) = match self.step {
                Some(_) => (r#"{"type":"row","row":["#, "]}\n"),
                None => (if std::mem::take(&mut is_first) { "[" } else { ",[" }, "]"),
            };
            self.out.write_all(open.as_bytes())?;
            for column in 0..width {
                self.out.write_all(if column > 0 { b"," } else { b"" })?;
                write_value(self.out, row.get_ref(column)?)?;
            }
            Ok(self.out.write_all(close.as_bytes())?)
        })
    }

    /// The result of a statement that SQLite does not run. It has had its effect, so this cannot fail.
    pub(super) fn nothing(&mut self) {
        let start = match self.step {
            Some(step) => {
                format!("{}\n", json!({ "type": "step_begin", "step": step, "cols": [] }))
            }
            None => r#"{"cols":[],"rows":["#.into(),
        };
        self.out.push(start.as_bytes());
        self.end(0, None);
    }

    pub(super) fn end(&mut self, changes: i64, last_row: Option<i64>) {
        let (start, end) =
            if self.step.is_some() { (r#"{"type":"step_end""#, "\n") } else { ("]", "") };
        let row = json!(last_row.map(|row| row.to_string()));
        let text =
            format!(r#"{start},"affected_row_count":{changes},"last_insert_rowid":{row}}}{end}"#);
        self.out.push(text.as_bytes());
    }
}

pub(super) fn write_columns(out: &mut Output, prepared: Option<&Statement>) -> io::Result<()> {
    let columns = Vec::from_iter(prepared.into_iter().flat_map(Statement::columns));
    let columns = columns.iter().map(|it| Column { name: it.name(), decltype: it.decl_type() });
    Ok(serde_json::to_writer(out, &Vec::from_iter(columns))?)
}

fn write_value(out: &mut Output, value: ValueRef) -> io::Result<()> {
    match value {
        ValueRef::Null => write!(out, r#"{{"type":"null""#)?,
        ValueRef::Integer(integer) => write!(out, r#"{{"type":"integer","value":"{integer}""#)?,
        // JSON has no word for it, and JavaScript reads this so.
        ValueRef::Real(real) if real.is_infinite() => {
            write!(out, r#"{{"type":"float","value":{}e999"#, real.signum())?
        }
        ValueRef::Real(real) => write!(out, r#"{{"type":"float","value":{}"#, json!(real))?,
        ValueRef::Text(bytes) => {
            let Ok(text) = str::from_utf8(bytes) else {
                return write_value(out, ValueRef::Blob(bytes));
            };
            out.write_all(br#"{"type":"text","value":"#)?;
            serde_json::to_writer(&mut *out, text)?;
        }
        ValueRef::Blob(bytes) => {
            let text = Base64Display::new(bytes, &BASE64_STANDARD_NO_PAD);
            write!(out, r#"{{"type":"blob","base64":"{text}""#)?;
        }
    }
    out.write_all(b"}")
}

/// SQLite would take a missing value for NULL.
fn bind(prepared: &mut Statement, stmt: &Stmt) -> Result<(), Fault> {
    let mut values = Vec::from_iter(stmt.args.iter().map(Some));
    let (wanted, given) = (prepared.parameter_count(), values.len());
    let miscounted =
        || Fault::Refused(format!("its placeholders take {wanted} values, not {given}"));
    if given > wanted {
        return Err(miscounted());
    }
    values.resize(wanted, None);
    for named in stmt.named_args.iter() {
        let place = |prefix| prepared.parameter_index(&format!("{prefix}{}", named.name)).ok()?;
        let places = Vec::from_iter(["", ":", "@", "$"].into_iter().filter_map(place));
        if places.is_empty() {
            return Err(Fault::Refused(format!("no placeholder takes `{}`", named.name)));
        }
        places.into_iter().for_each(|place| values[place - 1] = Some(&named.value));
    }
    for (place, value) in (1..).zip(values) {
        let lacking = || {
            let name = prepared.parameter_name(place).filter(|_| given == 0);
            name.map_or_else(miscounted, |name| {
                Fault::Refused(format!("no value is given for {name}"))
            })
        };
        let value = value.ok_or_else(lacking)?;
        within_size((&value.0).into())?;
        prepared.raw_bind_parameter::<usize, _>(place, &value.0)?;
    }
    Ok(())
}
