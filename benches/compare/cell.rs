//! How a figure is written, in a table or on a plot.

/// A row of a table, from anything that can be a [`Cell`].
macro_rules! row {
    ($($cell:expr),* $(,)?) => { vec![$($crate::cell::Cell::text(&$cell)),*] };
}

pub(crate) trait Cell {
    fn text(&self) -> String;
}

/// About three significant digits.
impl Cell for f64 {
    fn text(&self) -> String {
        match self.abs() {
            size if !size.is_finite() => "n/a".into(),
            0.0 => "0".into(),
            100.0.. => format!("{self:.0}"),
            10.0.. => format!("{self:.1}"),
            0.1.. => format!("{self:.2}"),
            _ => format!("{self:.3}"),
        }
    }
}

impl Cell for usize {
    fn text(&self) -> String {
        self.to_string()
    }
}

impl Cell for &str {
    fn text(&self) -> String {
        (*self).into()
    }
}

impl Cell for String {
    fn text(&self) -> String {
        self.clone()
    }
}
