//! Times as people type them. A year, a month or a day stands for its start.

use jiff::{
    Span, Timestamp, ToSpan, ZonedDateTime,
    civil::{Date, Time},
};

const NOT_A_TIME: &str =
    "is not a time: write it like 2024-03-01, \"2024-03-01 18:00\", yesterday or \"7d ago\"";
const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// Unix seconds, or why not, in words that follow the text. `now` gives the zone.
pub(super) fn parse(text: &str, now: &ZonedDateTime) -> Result<i64, &'static str> {
    let text = text.trim().to_ascii_lowercase();
    let seconds = match (text.strip_prefix('@'), text.parse::<u64>(), text.len()) {
        (Some(seconds), ..) => seconds.parse().map_err(|_| NOT_A_TIME)?,
        (_, Ok(seconds @ 0), _) | (_, Ok(seconds), 9..=11) => seconds as i64,
        (_, Ok(_), 12..) => return Err("is too large: give Unix seconds, not milliseconds"),
        (_, Ok(1970..), 4 | 8) | (_, Err(_), _) => instant(&text, now)?.as_second(),
        (_, Ok(_), _) => {
            return Err("is ambiguous: write a date like 2024-03-01, or @ before Unix seconds");
        }
    };
    // No reading is earlier.
    Ok(seconds.max(0))
}

fn instant(text: &str, now: &ZonedDateTime) -> Result<Timestamp, &'static str> {
    if text == "now" {
        return Ok(now.timestamp());
    }
    if let Some(length) = text.strip_suffix("ago") {
        if length.split(|c: char| !c.is_alphabetic()).any(|unit| unit == "m") {
            return Err("is ambiguous: write min for minutes, or mo for months");
        }
        let then = length.trim().parse::<Span>().and_then(|span| now.checked_sub(span));
        return then.map(|then| then.timestamp()).map_err(|_| NOT_A_TIME);
    }
    if let Ok(exact) = text.parse() {
        return Ok(exact);
    }
    let (day, clock) = match text.rsplit_once([' ', 't']) {
        Some((day, clock)) if clock.contains(':') => (day, Some(time_of_day(clock)?)),
        _ => (text, None),
    };
    let local = date(day.trim(), now.date())?.to_datetime(clock.unwrap_or_default());
    let candidates = now.time_zone().to_ambiguous_timestamp(local);
    if clock.is_some() && candidates.is_ambiguous() {
        return Err("is skipped or repeated when the clocks change: add an offset, such as +01:00");
    }
    candidates.compatible().map_err(|_| NOT_A_TIME)
}

fn time_of_day(clock: &str) -> Result<Time, &'static str> {
    // jiff would accept an offset here, and ignore it.
    let plain = clock.chars().all(|c| c.is_ascii_digit() || c == ':' || c == '.');
    let padded = if clock.find(':') == Some(1) { format!("0{clock}") } else { clock.to_owned() };
    padded.parse().ok().filter(|_| plain).ok_or(NOT_A_TIME)
}

fn date(text: &str, today: Date) -> Result<Date, &'static str> {
    let words: Vec<_> = text.split([' ', ',', '-', '/', '.']).filter(|w| !w.is_empty()).collect();
    let is_year = |word: &str| word.len() == 4 && word.parse::<i16>().is_ok();
    let (year, month, day) = match words[..] {
        ["today"] => return Ok(today),
        ["yesterday"] => return Ok(today - 1.day()),
        ["tomorrow"] => return Ok(today + 1.day()),
        [year] if is_year(year) => (year, "1", "1"),
        [compact] => return compact.parse().map_err(|_| NOT_A_TIME),
        [year, month] | [month, year] if is_year(year) => (year, month, "1"),
        [year, month, day] if is_year(year) => (year, month, day),
        [first, second, year] if is_year(year) => {
            match (month_of(first), month_of(second), day_of(first), day_of(second)) {
                (Some(one), Some(other), Some(_), Some(_)) if one != other => {
                    return Err("is ambiguous: day or month first? Write it like 2024-03-01");
                }
                (Some(_), _, _, Some(_)) => (year, first, second),
                _ => (year, second, first),
            }
        }
        _ => return Err(NOT_A_TIME),
    };
    let date = || Date::new(year.parse().ok()?, month_of(month)?, day_of(day)?).ok();
    date().ok_or(NOT_A_TIME)
}

fn month_of(word: &str) -> Option<i8> {
    let named = MONTHS.iter().position(|name| word.len() >= 3 && name.starts_with(word));
    named.map(|place| place as i8 + 1).or(word.parse().ok()).filter(|month| *month <= 12)
}

fn day_of(word: &str) -> Option<i8> {
    let bare = ["st", "nd", "rd", "th"].iter().find_map(|ending| word.strip_suffix(ending));
    bare.unwrap_or(word).parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn in_paris(text: &str) -> Result<i64, &'static str> {
        parse(text, &"2024-04-02T12:00[Europe/Paris]".parse().unwrap())
    }

    #[test]
    fn every_usual_spelling_gives_its_instant() {
        let march = "2024-03|2024-03-01|2024/3/1|20240301|1 March 2024|Mar 1st, 2024|march 2024|\
                     03/2024|1709247600|@1709247600|2024-02-29T23:00Z|2024-03-01 00:00+01:00";
        for (spellings, instant) in [
            (march, "2024-02-29T23:00Z"),
            ("2024|01/01/2024", "2023-12-31T23:00Z"),
            ("25/03/2024 9:30|3/25/2024 09:30:00|2024-03-25T09:30", "2024-03-25T08:30Z"),
            ("1 August 2024|1 august 2024 0:00", "2024-07-31T22:00Z"),
            ("yesterday|36h ago", "2024-03-31T22:00Z"),
            ("now|today 12:00", "2024-04-02T10:00Z"),
            ("7d ago|1 week ago", "2024-03-26T11:00Z"),
            ("0|1970", "1970-01-01T00:00Z"),
        ] {
            for text in spellings.split('|') {
                let expected = instant.parse::<Timestamp>().unwrap().as_second();
                assert_eq!(in_paris(text), Ok(expected), "{text}");
            }
        }
    }

    #[test]
    fn what_has_two_meanings_or_none_is_refused_with_the_cause() {
        for (spellings, cause) in [
            ("01/03/2024|1.3.2024|202403|100|1m ago", "ambiguous"),
            ("2024-10-27 02:30|2024-03-31 02:30", "clocks change"),
            ("1709247600000", "milliseconds"),
            ("|soon|1 March|2024-02-30|1/3/24|1 March 2024 18:00+05:00|é 1:é", "not a time"),
        ] {
            for text in spellings.split('|') {
                assert!(in_paris(text).is_err_and(|why| why.contains(cause)), "{text}");
            }
        }
    }
}
