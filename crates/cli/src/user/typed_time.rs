//! Times as people type them. A year, a month or a day stands for its start.

mod clock;

use jiff::{
    Span, Timestamp, ToSpan, ZonedDateTime,
    civil::{Date, DateTime},
    tz::TimeZone,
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
const WEEKDAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

/// Unix seconds, or why not, in words that follow the text. `now` gives the zone.
pub(crate) fn parse(text: &str, now: &ZonedDateTime) -> Result<i64, &'static str> {
    let text = text.trim().to_ascii_lowercase();
    let seconds = match (text.strip_prefix('@'), text.parse::<u64>(), text.len()) {
        (Some(seconds), ..) => seconds.parse().map_err(|_| NOT_A_TIME)?,
        (_, Ok(_), 10 | 12 | 14) if text.starts_with("20") && text[..8].parse::<Date>().is_ok() => {
            return Err(
                "is ambiguous: write it like \"2024-03-01 18:00\", or @ before Unix seconds",
            );
        }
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
    if text.is_empty() {
        return Err(NOT_A_TIME);
    }
    if text == "now" {
        return Ok(now.timestamp());
    }
    if let Some(length) = length_back(text) {
        return before(now, length.trim());
    }
    if let Ok(exact) = text.parse() {
        return Ok(exact);
    }
    let (text, zone) = clock::split_zone(text);
    let (day, clock) = clock::split(text).ok_or(NOT_A_TIME)?;
    let local = date(day, now.date())?.to_datetime(clock.unwrap_or_default());
    if let Some(zone) = zone {
        return in_named_zone(local, zone, now.time_zone());
    }
    let candidates = now.time_zone().to_ambiguous_timestamp(local);
    if clock.is_some() && candidates.is_ambiguous() {
        return Err("is skipped or repeated when the clocks change: add an offset, such as +01:00");
    }
    candidates.compatible().map_err(|_| NOT_A_TIME)
}

/// An abbreviation has several meanings in the world, so only that of the chosen zone is taken.
fn in_named_zone(
    local: DateTime,
    name: &str,
    chosen: &TimeZone,
) -> Result<Timestamp, &'static str> {
    let offset = if ["utc", "gmt", "z"].contains(&name) { "z" } else { name };
    if let Ok(exact) = format!("{local}{offset}").parse() {
        return Ok(exact);
    }
    let candidates = chosen.to_ambiguous_timestamp(local);
    let is_named =
        |at: &Timestamp| chosen.to_offset_info(*at).abbreviation().eq_ignore_ascii_case(name);
    let mut found = [candidates.earlier(), candidates.later()].into_iter().flatten();
    found.find(is_named).ok_or("names another zone than --timezone does: pass that, or an offset")
}

/// `last week` is not one: it is a week of the calendar.
fn length_back(text: &str) -> Option<&str> {
    let is_length =
        |rest: &&str| rest.starts_with(char::is_numeric) || ["hour", "day"].contains(rest);
    let last = text.strip_prefix("last ").filter(is_length);
    text.strip_suffix("ago").or(text.strip_prefix("past ")).or(last)
}

fn before(now: &ZonedDateTime, length: &str) -> Result<Timestamp, &'static str> {
    let has_unit = |name| length.split(|c: char| !c.is_alphabetic()).any(|unit| unit == name);
    if has_unit("m") && !has_unit("h") {
        return Err("is ambiguous: write min for minutes, or mo for months");
    }
    let length = match length.split_once(' ') {
        Some(("a" | "an" | "one", unit)) => format!("1 {unit}"),
        None if length.chars().all(char::is_alphabetic) => format!("1 {length}"),
        _ => length.to_owned(),
    };
    let then = length.parse::<Span>().and_then(|span| now.checked_sub(span));
    then.map(|then| then.timestamp()).map_err(|_| NOT_A_TIME)
}

/// A day that is named from today. Weeks begin on Monday.
fn nearby(words: &[&str], today: Date) -> Option<Date> {
    let latest = |from: Date, weekday: i8| {
        from - (from.weekday().to_monday_zero_offset() - weekday).rem_euclid(7).days()
    };
    let back = i8::from(words.first() == Some(&"last"));
    Some(match *words {
        ["today"] => today,
        ["yesterday"] => today - 1.day(),
        ["tomorrow"] => today + 1.day(),
        ["this" | "last", "week"] => latest(today, 0) - back.weeks(),
        ["this" | "last", "month"] => today.first_of_month() - back.months(),
        ["this" | "last", "year"] => today.first_of_year() - back.years(),
        [weekday] | ["last", weekday] => latest(today - back.days(), place_in(&WEEKDAYS, weekday)?),
        _ => return None,
    })
}

fn date(text: &str, today: Date) -> Result<Date, &'static str> {
    let words = text.split([' ', ',', '-', '/', '.']).filter(|word| !["", "of"].contains(word));
    let mut words: Vec<_> = words.collect();
    if words.len() == 4 && place_in(&WEEKDAYS, words[0]).is_some() {
        words.remove(0);
    }
    let is_year = |word: &str| word.len() == 4 && word.parse::<i16>().is_ok();
    if let Some(day) = nearby(&words, today) {
        return Ok(day);
    }
    let names_month = words.iter().any(|word| place_in(&MONTHS, word).is_some());
    let has_three_numbers = words.len() == 3 && words.iter().all(|word| day_of(word).is_some());
    if (names_month || has_three_numbers) && !words.iter().copied().any(is_year) {
        return Err("is ambiguous: give the year, in four digits");
    }
    let (year, month, day) = match words[..] {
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
    place_in(&MONTHS, word)
        .map(|place| place + 1)
        .or(word.parse().ok())
        .filter(|month| *month <= 12)
}

/// A name may be cut short, to three letters.
fn place_in(names: &[&str], word: &str) -> Option<i8> {
    names.iter().position(|name| word.len() >= 3 && name.starts_with(word)).map(|place| place as i8)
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
                     last month|03/2024|1709247600|@1709247600|2024-02-29T23:00Z|2024-03-01 00:00+01:00";
        for (spellings, instant) in [
            (march, "2024-02-29T23:00Z"),
            ("2024|01/01/2024", "2023-12-31T23:00Z"),
            (
                "25/03/2024 9:30|2024-03-25 08:30:00 UTC|2024-03-25 09:30 CET|2024-03-25 09:30 +0100|Mon, 25 Mar 2024 08:30:00 GMT|25th of March 2024 9:30|3/25/2024 09:30:00|2024-03-25T09:30",
                "2024-03-25T08:30Z",
            ),
            ("1 August 2024|1 august 2024 0:00", "2024-07-31T22:00Z"),
            (
                "yesterday|36h ago|Monday|last mon|this week|this month|yesterday 12am",
                "2024-03-31T22:00Z",
            ),
            ("now|today 12:00|noon|12pm|12:00|tuesday at noon", "2024-04-02T10:00Z"),
            ("6pm|6 PM|18:00|today at 6:00 p.m.|2 April 2024, 6pm", "2024-04-02T16:00Z"),
            ("last week|25 March 2024 midnight", "2024-03-24T23:00Z"),
            ("last tuesday", "2024-03-25T23:00Z"),
            ("last hour|past hour|0h60m ago", "2024-04-02T09:00Z"),
            ("2024-10-27 02:30 CET", "2024-10-27T01:30Z"),
            ("2024-10-27 02:30 CEST", "2024-10-27T00:30Z"),
            ("last year", "2022-12-31T23:00Z"),
            ("7d ago|1 week ago|a week ago|last 7 days|past week", "2024-03-26T11:00Z"),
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
            (
                "01/03/2024|1.3.2024|202403|100|1m ago|1 March|march|1/3/24|1-Mar-24|2024030118|202403011800",
                "ambiguous",
            ),
            ("2024-10-27 02:30|2024-03-31 02:30", "clocks change"),
            ("2024-03-01 18:00 EST", "another zone"),
            ("1709247600000", "milliseconds"),
            ("|soon|13pm|0am|pm|last|-|at|2024-02-30|1 March 2024 18:00+05:00|é 1:é", "not a time"),
        ] {
            for text in spellings.split('|') {
                assert!(in_paris(text).is_err_and(|why| why.contains(cause)), "{text}");
            }
        }
    }
}
