//! Results go to standard output, and everything else to standard error.

use std::io::{self, Write};

/// Like `println!`, but a reader that has gone, as `head` does, is no failure.
#[macro_export]
macro_rules! say {
    ($($argument:tt)*) => { $crate::output::line(format_args!($($argument)*)) };
}

/// Like `eprintln!`, but never panics.
#[macro_export]
macro_rules! note {
    ($($argument:tt)*) => {{
        use std::io::Write as _;
        let _ = writeln!(std::io::stderr(), $($argument)*);
    }};
}

pub fn line(text: std::fmt::Arguments) {
    if let Err(error) = writeln!(io::stdout(), "{text}")
        && error.kind() != io::ErrorKind::BrokenPipe
    {
        note!("error: cannot write the result: {error}");
        std::process::exit(1);
    }
}

pub fn json(value: &impl serde::Serialize) {
    say!("{}", serde_json::to_string(value).expect("results are plain data"));
}

/// Prints columns as wide as their contents.
pub fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) {
    columns(header.map(str::to_owned).into(), rows.into_iter().map(Vec::from));
}

/// Like [`table`], for any number of columns.
pub fn columns(header: Vec<String>, rows: impl Iterator<Item = Vec<String>>) {
    /// One long cell is printed whole, but does not pad every other row.
    const MAX_WIDTH: usize = 120;
    let mut widths = vec![0; header.len()];
    let mut rows: Vec<_> = std::iter::once(header).chain(rows).collect();
    for (cell, column) in rows.iter_mut().flatten().zip((0..widths.len()).cycle()) {
        *cell = printable(cell);
        widths[column] = cell.chars().count().clamp(widths[column], MAX_WIDTH);
    }
    for row in &rows {
        let cells: Vec<_> =
            row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        say!("{}", cells.join("  ").trim_end());
    }
}

/// Unix seconds, in RFC 3339.
pub fn time(seconds: u64) -> String {
    jiff::Timestamp::from_second(seconds.cast_signed()).unwrap_or(jiff::Timestamp::MAX).to_string()
}

/// As in `1 reading` and `2 readings`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Text from elsewhere, with nothing in it that a terminal would obey.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// `text` as one word of a shell command.
pub fn shell_word(text: &str) -> String {
    let plain = |c: char| c.is_ascii_alphanumeric() || "_-./:".contains(c);
    match !text.is_empty() && text.chars().all(plain) {
        true => text.to_owned(),
        false => format!("'{}'", text.replace('\'', r"'\''")),
    }
}
