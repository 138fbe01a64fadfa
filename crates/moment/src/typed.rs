//! Times as people type them. A year, a month or a day stands for its start.

use jiff::{
    SignedDuration, Span, Timestamp, ToSpan, ZonedDateTime,
    civil::{Date, DateTime},
    tz::TimeZone,
};

use crate::{
    Day, Moment, leading, read,
    words::{WEEKDAYS, plain},
};

const NOT_A_TIME: &str =
    "is not a time: write it like 2024-03-01, \"2024-03-01 18:00\", yesterday or \"7d ago\"";
const NO_CENTURY: &str = "is ambiguous: give the year, in four digits";
/// Of a year or a month, with spaces for their marks.
const PERIODS: [&str; 5] = ["%Y", "%Y %m", "%m %Y", "%b %Y", "%Y %b"];

/// Unix seconds, or why not, in words that follow the text. `now` gives the zone.
pub fn parse(text: &str, now: &ZonedDateTime) -> Result<i64, &'static str> {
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
        return now
            .checked_sub(span(length.trim())?)
            .map(|then| then.timestamp())
            .map_err(|_| NOT_A_TIME);
    }
    if let Some(length) = text.strip_prefix("in ") {
        return now
            .checked_add(span(length.trim())?)
            .map(|then| then.timestamp())
            .map_err(|_| NOT_A_TIME);
    }
    if let Ok(exact) = text.parse() {
        return Ok(exact);
    }
    let (day, clock, zone) = local(text, now.date())?;
    let local =
        DateTime::from(day).saturating_add(SignedDuration::from_secs(clock.unwrap_or(0).into()));
    if !zone.is_empty() {
        return in_named_zone(local, &zone, now.time_zone());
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

fn span(length: &str) -> Result<Span, &'static str> {
    let has_unit = |name| length.split(|c: char| !c.is_alphabetic()).any(|unit| unit == name);
    if has_unit("m") && !has_unit("h") {
        return Err("is ambiguous: write min for minutes, or mo for months");
    }
    let length = match length.split_once(' ') {
        Some(("a" | "an" | "one", unit)) => format!("1 {unit}"),
        None if length.chars().all(char::is_alphabetic) => format!("1 {length}"),
        _ => length.to_owned(),
    };
    length.parse().map_err(|_| NOT_A_TIME)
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
        [weekday] | ["last", weekday] => latest(today - back.days(), weekday_of(weekday)?),
        _ => return None,
    })
}

fn weekday_of(word: &str) -> Option<i8> {
    WEEKDAYS.iter().position(|name| word.starts_with(name)).map(|place| place as i8)
}

/// The day, the seconds into it if they are given, and the zone that follows them.
fn local(text: &str, today: Date) -> Result<(Date, Option<i32>, String), &'static str> {
    let words = Vec::from_iter(text.split([' ', ',']).filter(|word| !word.is_empty()));
    let named = [2, 1]
        .into_iter()
        .find_map(|count| Some((nearby(words.get(..count)?, today)?, words[count..].join(" "))));
    let text = plain(named.as_ref().map_or(text, |(_, rest)| rest)).into_owned();
    let named = named.map(|(day, _)| day);
    if let Some(start) = named.filter(|_| text.is_empty()).or_else(|| period(&text)) {
        return Ok((start, None, String::new()));
    }
    let lacks_year = text.split(' ').any(|word| read(b"%b", word).is_some());
    let Some((Moment { day, clock, .. }, zone)) = leading(&text) else {
        return Err(if lacks_year { NO_CENTURY } else { NOT_A_TIME });
    };
    let day = match day {
        None => named.unwrap_or(today),
        Some(Day::Known(day)) if text.contains(&day.year().to_string()) => day,
        Some(Day::Open { dates: [Some(one), Some(other), _], has_century: true, .. })
            if one != other =>
        {
            return Err("is ambiguous: day or month first? Write it like 2024-03-01");
        }
        Some(Day::Open {
            dates: [Some(day), ..] | [_, Some(day), _], has_century: true, ..
        }) => day,
        Some(_) => return Err(NO_CENTURY),
    };
    let is_zone = clock.is_some() || zone.is_empty();
    is_zone.then(|| (day, clock, zone.trim().to_owned())).ok_or(NOT_A_TIME)
}

fn period(text: &str) -> Option<Date> {
    let text = text.replace(['-', '/', '.'], " ");
    let read = |format: &str| read(format.as_bytes(), &text).filter(|(_, rest)| rest.is_empty());
    let has_year = text.split(' ').any(|word| word.len() == 4);
    let (time, _) = PERIODS.into_iter().filter_map(read).find(|(it, _)| it.year() >= Some(1000))?;
    Date::new(time.year()?, time.month().unwrap_or(1), 1).ok().filter(|_| has_year)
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
            ("1 March 2024 18:00+05:00", "2024-03-01T13:00Z"),
            (
                "last week|25 March 2024 midnight|25.3.2024|25-mar-2024|2024 03 25|24 March 2024 24:00",
                "2024-03-24T23:00Z",
            ),
            ("in 7d|in a week|In 168 hours", "2024-04-09T10:00Z"),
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
            ("|soon|13pm|pm|last|-|at|2024-02-30|2024-13|é 1:é", "not a time"),
        ] {
            for text in spellings.split('|') {
                assert!(in_paris(text).is_err_and(|why| why.contains(cause)), "{text}");
            }
        }
    }
}
