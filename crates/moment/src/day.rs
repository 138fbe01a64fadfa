//! The date with which a text starts.

use jiff::civil::Date;

use crate::{digits, read};

/// With a month's name, which `words` has made an English one.
const NAMED: [&str; 6] = ["%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y", "%y %b %d"];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Day {
    Known(Date),
    /// Three numbers whose order the file or the user must settle.
    Open {
        /// What they mean with the day, the month or the year first.
        dates: [Option<Date>; 3],
        /// What stands between them.
        mark: u8,
        has_century: bool,
    },
}

pub(crate) fn leading(text: &str) -> Option<(Day, &str)> {
    numeric(text).or_else(|| {
        text.contains(char::is_alphabetic).then_some(())?;
        // jiff would also find a day and a year in `Mar 2024`.
        let has_three =
            |(_, rest): &(_, &str)| text[..text.len() - rest.len()].split_whitespace().count() == 3;
        let (date, rest) =
            NAMED.into_iter().find_map(|format| date(format.as_bytes(), text).filter(has_three))?;
        Some((Day::Known(date), rest))
    })
}

fn numeric(text: &str) -> Option<(Day, &str)> {
    if digits(text) == 8 {
        let (date, rest) = date(b"%Y%m%d", text)?;
        return (1970..2200).contains(&date.year()).then_some((Day::Known(date), rest));
    }
    let mark = text.as_bytes().get(digits(text)).copied().filter(|mark| b"-/. ".contains(mark))?;
    let by = |[a, b, c]: [u8; 3]| date(&[b'%', a, mark, b'%', b, mark, b'%', c], text);
    let last = text.splitn(3, char::from(mark)).nth(2)?;
    let found = match (digits(text), digits(last)) {
        (4, _) => return by(*b"Ymd").map(|(date, rest)| (Day::Known(date), rest)),
        (1 | 2, 4) => [by(*b"dmY"), by(*b"mdY"), None],
        (1 | 2, 2) if mark != b' ' => [by(*b"dmy"), by(*b"mdy"), by(*b"ymd")],
        _ => return None,
    };
    let (_, rest) = found.iter().flatten().next()?;
    let dates = found.map(|found| found.map(|(date, _)| date));
    Some((Day::Open { dates, mark, has_century: digits(last) == 4 }, rest))
}

/// In `31 Jan 13:30`, 13 is no year.
fn date<'a>(format: &[u8], text: &'a str) -> Option<(Date, &'a str)> {
    let (time, rest) = read(format, text).filter(|(_, rest)| !rest.starts_with(':'))?;
    Some((time.to_date().ok().filter(|date| date.year() >= 100)?, rest))
}
