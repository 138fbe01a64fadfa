//! When a rate applies, as a person writes it.

use jiff::civil::Date;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;
use standby_moment::{Day, Moment};

const WEEKDAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
#[rustfmt::skip]
const MONTHS: [&str; 12] = [
    "january", "february", "march", "april", "may", "june", "july", "august", "september", "october", "november", "december",
];

/// A value, and the text that it was read from.
#[derive(Deserialize)]
#[serde(try_from = "Value", bound = "T: Read")]
pub(super) struct Written<T>(pub(super) T, String);

pub(super) trait Read: Sized {
    const EXPECTED: &str;

    fn read(text: &str) -> Option<Self>;
}

/// Seconds since midnight.
pub(super) struct Clock(pub(super) i32);
/// Each by its place from Monday.
pub(super) struct Weekdays(pub(super) Vec<usize>);
/// Each by its place from January.
pub(super) struct Months(pub(super) Vec<usize>);

impl<T: Read> TryFrom<Value> for Written<T> {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let text = |value: &Value| {
            // TOML's own dates and times come as a table that holds their text.
            let inner =
                value.as_object().filter(|it| it.len() == 1).and_then(|it| it.values().next());
            inner
                .unwrap_or(value)
                .as_str()
                .map_or_else(|| value.to_string(), |it| it.trim().to_owned())
        };
        let text = value
            .as_array()
            .map_or_else(|| text(&value), |all| Vec::from_iter(all.iter().map(text)).join(", "));
        Ok(Self(T::read(&text).ok_or_else(|| format!("expected {}", T::EXPECTED))?, text))
    }
}

impl<T> Serialize for Written<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.1.serialize(serializer)
    }
}

impl Read for Clock {
    const EXPECTED: &str = "a time of day, such as \"22:00\"";

    fn read(text: &str) -> Option<Self> {
        let Moment { day: None, clock, offset: None } = standby_moment::parse(text)? else {
            return None;
        };
        clock.map(Self)
    }
}

impl Read for Date {
    const EXPECTED: &str = "a date, such as 2025-02-01";

    fn read(text: &str) -> Option<Self> {
        let Moment { day: Some(Day::Known(date)), clock: None, .. } = standby_moment::parse(text)?
        else {
            return None;
        };
        Some(date)
    }
}

impl Read for Weekdays {
    const EXPECTED: &str = "days, such as \"mon-fri\" or \"sat, sun\"";

    fn read(text: &str) -> Option<Self> {
        let text =
            text.to_lowercase().replace("weekdays", "mon-fri").replace("weekends", "weekend");
        places(&text.replace("weekend", "sat-sun"), &WEEKDAYS).map(Self)
    }
}

impl Read for Months {
    const EXPECTED: &str = "months, such as \"nov-mar\" or \"jul, aug\"";

    fn read(text: &str) -> Option<Self> {
        places(&text.to_lowercase(), &MONTHS).map(Self)
    }
}

/// Names, and ranges of them that may wrap around. A name may be cut short, to three letters.
fn places(text: &str, names: &[&str]) -> Option<Vec<usize>> {
    let place = |word: &str| {
        names.iter().position(|name| word.trim().len() >= 3 && name.starts_with(word.trim()))
    };
    let mut places = Vec::new();
    for range in text.split(',') {
        let (first, last) = range
            .split_once(['-', '\u{2013}'])
            .or(range.split_once(" to "))
            .unwrap_or((range, range));
        let (first, last) = (place(first)?, place(last)?);
        places.extend(
            (first..)
                .take((last + names.len() - first) % names.len() + 1)
                .map(|it| it % names.len()),
        );
    }
    Some(places)
}
