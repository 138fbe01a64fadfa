//! A table, whichever syntax it was written in.

use std::ops::ControlFlow;

use csv::StringRecord;
use standby_moment::Moment;

use crate::import::error::Error;
use crate::import::source::Progress;

pub(super) const MAX_COLUMNS: usize = 1_000;

pub(super) struct Row<'a> {
    pub(super) line: u32,
    pub(super) cells: &'a StringRecord,
    /// In a later section of the file: whether what stands above that says that it is of export.
    pub(super) is_export: Option<bool>,
}

pub(super) type Visit<'a> = &'a mut dyn FnMut(Row<'_>) -> Result<ControlFlow<()>, Error>;

pub(super) trait Table {
    fn heading(&self) -> &Heading;

    /// Goes through the rows of data, from the first, until `visit` breaks off.
    fn rows(&self, progress: Progress<'_>, visit: Visit<'_>) -> Result<(), Error>;
}

#[derive(Default)]
pub(super) struct Heading {
    pub(super) names: Vec<String>,
    /// The rows above the names.
    pub(super) preamble: Vec<StringRecord>,
    /// None in JSON.
    pub(super) separator: Option<u8>,
    /// The table has the exact form that the service writes.
    pub(super) verbatim: bool,
}

impl Row<'_> {
    pub(super) fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", clean)
    }
}

/// Strips padding, and quotes that padding or Excel's `="..."` hid from the CSV parser.
pub(in crate::import) fn clean(cell: &str) -> &str {
    let cell = cell.trim_matches(|c: char| {
        c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}' | '\0' | '\x1a')
    });
    let quoted =
        cell.strip_suffix('"').and_then(|rest| rest.strip_prefix('"').or(rest.strip_prefix("=\"")));
    quoted.map_or(cell, str::trim)
}

/// The date or time with which a cell starts.
pub(super) fn moment(cell: &str) -> Option<Moment> {
    standby_moment::parse_span(clean(cell)).map(|(start, _)| start)
}
