//! Writes readings in forms that `import` reads back exactly.

mod copy;

use std::fmt::Display;
use std::io::{self, BufWriter, Write};
use std::str::FromStr;

#[doc(hidden)]
pub use copy::copy;

use crate::Reading;

/// Writes readings one at a time, through a buffer of its own. The output is whole only after [`Writer::finish`].
#[derive(Debug)]
pub struct Writer<W: Write> {
    output: BufWriter<W>,
    format: Format,
    empty: bool,
}

/// The form of an export.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
#[non_exhaustive]
pub enum Format {
    /// A header, then a row for each reading with its time in RFC 3339.
    #[default]
    Csv,
    /// An array of the API's readings.
    Json,
    /// One of the API's readings on each line.
    JsonLines,
}

pub(crate) const CSV_HEADER: [&str; 6] =
    ["time", "duration_s", "power_kw", "impedance_ohm", "tension_v", "device"];

/// A spreadsheet runs a cell that starts with an operator, and makes a number or a date of one that
/// starts with a digit. An apostrophe guards those, and so itself.
pub(crate) fn is_guarded(first: char) -> bool {
    first.is_ascii_digit() || "=+-@.'".contains(first)
}

impl<W: Write> Writer<W> {
    /// Starts an export.
    pub fn new(output: W, format: Format) -> io::Result<Self> {
        let mut output = BufWriter::new(output);
        match format {
            Format::Csv => writeln!(output, "{}", CSV_HEADER.join(","))?,
            Format::Json => output.write_all(b"[")?,
            Format::JsonLines => {}
        }
        Ok(Self { output, format, empty: true })
    }

    /// Adds a reading.
    pub fn write(&mut self, reading: &Reading) -> io::Result<()> {
        let first = std::mem::replace(&mut self.empty, false);
        match self.format {
            Format::Csv => self.write_row(reading),
            Format::Json => {
                self.output.write_all(if first { b"\n" } else { b",\n" })?;
                Ok(serde_json::to_writer(&mut self.output, reading)?)
            }
            Format::JsonLines => {
                serde_json::to_writer(&mut self.output, reading)?;
                self.output.write_all(b"\n")
            }
        }
    }

    /// Ends the export, flushes it and returns the output.
    pub fn finish(mut self) -> io::Result<W> {
        if self.format == Format::Json {
            self.output.write_all(b"\n]\n")?;
        }
        self.output.flush()?;
        self.output.into_inner().map_err(io::IntoInnerError::into_error)
    }

    fn write_row(&mut self, reading: &Reading) -> io::Result<()> {
        let time = jiff::Timestamp::from_second(reading.timestamp).map_err(io::Error::other)?;
        write!(self.output, "{time},")?;
        self.write_cell(reading.duration)?;
        for value in [reading.power, reading.impedance, reading.tension] {
            self.write_cell(value)?;
        }
        let device = &reading.device;
        let guard = if device.starts_with(is_guarded) { "'" } else { "" };
        // Semicolons and spaces are quoted too: where a spreadsheet splits at them, a formula could follow.
        if device.contains(|c: char| matches!(c, ',' | ';' | '"' | ' ') || c.is_control()) {
            writeln!(self.output, "\"{guard}{}\"", device.replace('"', "\"\""))
        } else {
            writeln!(self.output, "{guard}{device}")
        }
    }

    fn write_cell(&mut self, value: Option<impl Display>) -> io::Result<()> {
        match value {
            Some(value) => write!(self.output, "{value},"),
            None => self.output.write_all(b","),
        }
    }
}

impl FromStr for Format {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.to_ascii_lowercase().as_str() {
            "csv" => Ok(Self::Csv),
            "json" => Ok(Self::Json),
            "jsonl" | "ndjson" => Ok(Self::JsonLines),
            _ => Err("expected csv, json or jsonl".into()),
        }
    }
}
