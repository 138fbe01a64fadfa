//! Results go to standard output, and everything else to standard error.

use std::io::{self, Write};

use tabwriter::TabWriter;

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
    lay_out(std::iter::once(header).chain(rows)).lines().for_each(|row| say!("{}", row.trim_end()));
}

fn lay_out(rows: impl Iterator<Item = Vec<String>>) -> String {
    /// One long cell is printed whole, but does not pad every other row.
    const MAX_WIDTH: usize = 120;
    let mut table = TabWriter::new(Vec::new()).minwidth(0);
    for row in rows {
        let mut gap = "\t";
        for cell in row {
            gap = if cell.chars().count() > MAX_WIDTH { "  " } else { gap };
            write!(table, "{}{gap}", printable(&cell)).expect("it is in memory");
        }
        writeln!(table).expect("it is in memory");
    }
    String::from_utf8_lossy(&table.into_inner().expect("it is in memory")).into_owned()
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
    shlex::Quoter::new().allow_nul(true).quote(text).expect("only NUL is ever refused").into_owned()
}

#[cfg(test)]
mod tests {
    #[test]
    fn columns_line_up_on_screen_and_a_long_cell_pads_no_other_row() {
        let long = "x".repeat(121);
        let rows = [["name", "n"], ["東京都", "1"], ["a\tb", "2"], [&long, "3"]];
        let text = super::lay_out(rows.into_iter().map(|row| row.map(str::to_owned).into()));
        let lines = Vec::from_iter(text.lines().map(str::trim_end));
        assert_eq!(lines, ["name    n", "東京都  1", "a b     2", &format!("{long}  3")]);
    }
}
