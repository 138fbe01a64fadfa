//! Rows as tables or as CSV.

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::Value;

use crate::output;

#[derive(Deserialize)]
struct Reply {
    results: Vec<Rows>,
}

#[derive(Deserialize)]
struct Rows {
    columns: Vec<String>,
    rows: Vec<Vec<Value>>,
}

/// Prints each result that has columns, with an empty line between them.
pub(super) fn print(reply: Value, as_csv: bool) -> Result<()> {
    let Reply { results } = serde_json::from_value(reply).context("an unexpected reply")?;
    for (index, result) in results.iter().filter(|result| !result.columns.is_empty()).enumerate() {
        if index > 0 {
            say!("");
        }
        if as_csv {
            say!("{}", csv(result)?.strip_suffix('\n').unwrap_or_default());
        } else {
            let row = |row: &Vec<_>| row.iter().map(shown).collect();
            output::columns(result.columns.clone(), result.rows.iter().map(row));
        }
    }
    Ok(())
}

fn csv(result: &Rows) -> Result<String> {
    let mut out = csv::Writer::from_writer(Vec::new());
    out.write_record(result.columns.iter().map(|name| guarded(name)))?;
    for row in &result.rows {
        out.write_record(row.iter().map(|value| match value {
            Value::Null => String::new(),
            Value::String(text) => guarded(text),
            other => shown(other),
        }))?;
    }
    Ok(String::from_utf8(out.into_inner()?)?)
}

/// A spreadsheet runs a cell that starts with an operator, and makes a number or a date of one that
/// starts with a digit.
fn guarded(text: &str) -> String {
    let is_read = |first: char| first.is_ascii_digit() || "=+-@.'".contains(first);
    match text.starts_with(['\t', '\r']) || text.trim_start().starts_with(is_read) {
        true => format!("'{text}"),
        false => text.to_owned(),
    }
}

fn shown(value: &Value) -> String {
    match (value, value["base64"].as_str(), value["real"].as_str()) {
        (Value::Null, ..) => "NULL".to_owned(),
        (Value::String(text), ..) => text.clone(),
        (_, Some(blob), _) => format!("base64:{blob}"),
        (_, _, Some(infinity)) => infinity.to_owned(),
        _ => value.to_string(),
    }
}
