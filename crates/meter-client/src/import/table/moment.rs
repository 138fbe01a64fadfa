//! Dates and times as people and programs spell them. This splits the text, and jiff checks the calendar.

use jiff::civil::{Date, DateTime};
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};

use super::words::fold;
use crate::import::options::DateOrder;

/// A date, a time of day or both, with the offset from UTC in seconds if one is written.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Moment {
    pub(super) day: Option<Day>,
    /// Seconds since midnight, up to 24:00.
    pub(super) clock: Option<i32>,
    pub(super) offset: Option<i32>,
    /// The end of a range such as `00:00 - 00:30`.
    pub(super) until: Option<i32>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Day {
    Known(Date),
    /// Three numbers as written, whose order the file or the user must settle.
    Open {
        numbers: [i16; 3],
        mark: u8,
    },
}

impl Day {
    pub(super) fn date(self, order: DateOrder) -> Option<Date> {
        match (self, order) {
            (Self::Known(date), _) => Some(date),
            (Self::Open { numbers: [day, month, year], .. }, DateOrder::DayFirst)
            | (Self::Open { numbers: [month, day, year], .. }, DateOrder::MonthFirst)
            | (Self::Open { numbers: [year, month, day], .. }, DateOrder::YearFirst) => {
                date(year, month, day)
            }
        }
    }
}

pub(super) fn parse(cell: &str) -> Option<Moment> {
    if let Some(moment) = from_number(cell) {
        return Some(moment);
    }
    let mut text = Text(cell.strip_prefix('\'').unwrap_or(cell));
    let day = text.attempt(Text::day);
    text.skip(&[' ', ',', 'T', 't', '_', '\u{a0}']);
    text.attempt(|text| matches!(text.word(), "at" | "um").then(|| text.skip(&[' '])));
    let clock = text.attempt(|text| text.clock(day.is_some()));
    let until = text.attempt(|text| {
        // After a date, -05:00 with no space is an offset.
        let rest = text
            .0
            .strip_prefix(" - ")
            .or(text.0.strip_prefix(['-', '\u{2013}']).filter(|_| day.is_none()))?;
        text.0 = rest;
        text.clock(false)
    });
    let offset = if text.0.trim().is_empty() { None } else { Some(offset(text.0)?) };
    (day.is_some() || clock.is_some()).then_some(Moment { day, clock, offset, until })
}

/// The seconds east of UTC of `Z`, `+01:00`, `GMT-5` or an abbreviation that has one meaning.
pub(super) fn offset(text: &str) -> Option<i32> {
    #[rustfmt::skip]
    const ZONES: [(&str, i32); 20] = [
        ("", 0), ("Z", 0), ("UTC", 0), ("GMT", 0), ("WET", 0), ("WEST", 1), ("BST", 1), ("CET", 1), ("CEST", 2),
        ("MEZ", 1), ("MESZ", 2), ("EET", 2), ("EEST", 3), ("EST", -5), ("EDT", -4), ("CDT", -5), ("MST", -7),
        ("MDT", -6), ("PST", -8), ("PDT", -7),
    ];
    let mut text = Text(text.trim());
    let name = text.word();
    let &(_, hours) = ZONES.iter().find(|(zone, _)| zone.eq_ignore_ascii_case(name))?;
    if text.0.is_empty() {
        return (!name.is_empty()).then_some(hours * 3600);
    }
    text.skip(&[' ']);
    let sign = if text.take(b"+").is_some() { 1 } else { text.take(b"-").map(|_| -1)? };
    let (hours, minutes) = match text.digits()? {
        (both, 4) => (both / 100, both % 100),
        (hours, _) => (
            hours,
            text.attempt(|text| text.take(b":").and(text.digits()))
                .map_or(0, |(minutes, _)| minutes),
        ),
    };
    let ended = text.0.is_empty()
        || text.0.trim_start().starts_with(['[', '('])
        || offset(text.0).is_some();
    (ended && hours <= 18 && minutes < 60).then(|| sign * (hours * 3600 + minutes * 60))
}

/// Digits alone: a compact date, Unix time, or a spreadsheet's count of days.
fn from_number(cell: &str) -> Option<Moment> {
    let (whole, fraction) = cell.split_once(['.', ',']).unwrap_or((cell, ""));
    if !whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let number: i64 = whole.parse().ok()?;
    let at = |seconds| Some(Offset::UTC.to_datetime(Timestamp::from_second(seconds).ok()?));
    let of = |time: DateTime, offset| {
        let clock = time.duration_since(time.start_of_day()).as_secs() as i32;
        Some(Moment { day: Some(Day::Known(time.date())), clock: Some(clock), offset, until: None })
    };
    match whole.len() {
        5 if (30_000..80_000).contains(&number) => {
            let seconds = (format!("0.{fraction}0").parse::<f64>().ok()? * 86_400.0).round() as i64;
            of(at((number - 25_569) * 86_400)? + SignedDuration::from_secs(seconds), None)
        }
        // 2024013123 is an hour of 2024 far more often than it is a second of 2034.
        10 if whole.starts_with("20") && DateTime::strptime("%Y%m%d%H", whole).is_ok() => None,
        9 | 10 => of(at(number)?, Some(0)),
        12 => of(
            DateTime::strptime("%Y%m%d%H%M", whole).ok().filter(|time| time.year() < 2200)?,
            None,
        ),
        14 => of(
            DateTime::strptime("%Y%m%d%H%M%S", whole).ok().filter(|time| time.year() < 2200)?,
            None,
        ),
        length @ (13 | 16 | 19) => of(at(number / 10_i64.pow(length as u32 - 10))?, Some(0)),
        _ => None,
    }
}

fn date(year: i16, month: i16, day: i16) -> Option<Date> {
    let year = match year {
        0..70 => year + 2000,
        70..100 => year + 1900,
        _ => year,
    };
    Date::new(year, month.try_into().ok()?, day.try_into().ok()?).ok()
}

/// The month that a word starts with, in English, French, German, Dutch, Spanish or Italian.
fn month(word: &str) -> Option<i16> {
    const MONTHS: [&str; 12] = [
        "jan ene gen",
        "feb fev",
        "mar maa mrt mrz",
        "apr avr abr",
        "may mai mei mag",
        "jun juin giu",
        "jul juil lug",
        "aug aou ago",
        "sep set",
        "oct okt ott",
        "nov",
        "dec dez dic",
    ];
    let word = fold(word);
    MONTHS
        .iter()
        .position(|names| names.split(' ').any(|name| word.starts_with(name)))
        .map(|at| at as i16 + 1)
}

/// The text that is still to be read.
#[derive(Clone, Copy)]
struct Text<'a>(&'a str);

impl<'a> Text<'a> {
    const MARKS: &'static [char] = &[' ', '-', '/', '.', ','];

    fn day(&mut self) -> Option<Day> {
        self.attempt(Self::numeric_day).or_else(|| self.attempt(Self::named_day)).or_else(|| {
            let weekday = self.word().to_ascii_lowercase();
            ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
                .iter()
                .find(|name| weekday.starts_with(**name))?;
            self.skip(Self::MARKS);
            self.attempt(Self::numeric_day).or_else(|| self.named_day())
        })
    }

    fn numeric_day(&mut self) -> Option<Day> {
        let (first, width) = self.digits()?;
        if width == 8 {
            let [year, month, day] =
                [first / 10_000, first / 100 % 100, first % 100].map(|part| part as i16);
            return date(year, month, day).filter(|_| (1970..2200).contains(&year)).map(Day::Known);
        }
        let mark = self.take(b"-/.")?;
        let (second, second_width) = self.digits()?;
        self.take(&[mark])?;
        let (third, third_width) = self.digits()?;
        let numbers = [first, second, third].map(|part| part as i16);
        match (width, second_width, third_width) {
            (4, ..=2, ..=2) if first >= 100 => {
                date(numbers[0], numbers[1], numbers[2]).map(Day::Known)
            }
            (..=2, ..=2, 2) => Some(Day::Open { numbers, mark }),
            (..=2, ..=2, 4) if third >= 100 => Some(Day::Open { numbers, mark }),
            _ => None,
        }
    }

    /// `31 Jan 2024`, `January 31st, 2024` or `2024-Jan-31`.
    fn named_day(&mut self) -> Option<Day> {
        let number = |text: &mut Self| {
            let (value, _) = text.digits().filter(|&(_, width)| width <= 4)?;
            text.attempt(|text| {
                matches!(text.word(), "st" | "nd" | "rd" | "th" | "er").then_some(())
            });
            Some(value as i16)
        };
        let before = self.attempt(number);
        self.skip(Self::MARKS);
        let month = Some(self.word()).filter(|word| word.len() >= 3).and_then(month)?;
        self.skip(Self::MARKS);
        let first = before.or_else(|| number(self))?;
        self.skip(Self::MARKS);
        let second = number(self).filter(|_| !self.0.starts_with(':'))?;
        if first > 31 { date(first, month, second) } else { date(second, month, first) }
            .map(Day::Known)
    }

    fn clock(&mut self, after_day: bool) -> Option<i32> {
        let part = |text: &mut Self| {
            text.take(if after_day { b":.h" } else { b":h" })?;
            text.digits().filter(|&(_, width)| width == 2).map(|(value, _)| value)
        };
        let (hour, minute, second) = match self.digits()? {
            (all, 6) if after_day => (all / 10_000, Some(all / 100 % 100), Some(all % 100)),
            (all, 4) if after_day => (all / 100, Some(all % 100), None),
            (hour, ..=2) => (hour, self.attempt(part), self.attempt(part)),
            _ => return None,
        };
        if second.is_some() && self.take(b".,").is_some() {
            self.0 = self.0.trim_start_matches(|c: char| c.is_ascii_digit());
        }
        let half = self.attempt(|text| {
            text.skip(&[' ', '\u{a0}', '\u{202f}']);
            let half = if text.take(b"aA").is_some() { 0 } else { text.take(b"pP").map(|_| 12)? };
            text.skip(&['.', ' ']);
            text.take(b"mM")?;
            text.skip(&['.']);
            Some(half)
        });
        let hour = match half {
            Some(half) => (hour <= 12).then_some(hour % 12 + half)?,
            None => minute.map(|_| hour)?,
        };
        let (minute, second) = (minute.unwrap_or(0), second.unwrap_or(0));
        Some(hour * 3600 + minute * 60 + second)
            .filter(|&clock| minute < 60 && second < 60 && clock <= 86_400)
    }

    /// Reads on only if `read` succeeds.
    fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut copy = *self;
        read(&mut copy).inspect(|_| *self = copy)
    }

    /// A number and its count of digits.
    fn digits(&mut self) -> Option<(i32, usize)> {
        let width = self.0.bytes().take_while(u8::is_ascii_digit).count();
        let value = self.0[..width].parse().ok()?;
        self.0 = &self.0[width..];
        Some((value, width))
    }

    fn word(&mut self) -> &'a str {
        let (word, rest) =
            self.0.split_at(self.0.find(|c: char| !c.is_alphabetic()).unwrap_or(self.0.len()));
        self.0 = rest;
        word
    }

    fn take(&mut self, any: &[u8]) -> Option<u8> {
        self.0.bytes().next().filter(|byte| any.contains(byte)).inspect(|_| self.0 = &self.0[1..])
    }

    fn skip(&mut self, any: &[char]) {
        self.0 = self.0.trim_start_matches(any);
    }
}
