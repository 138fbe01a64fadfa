//! The time of day with which a text starts, and an offset from UTC.

use crate::{digits, read};

const ALONE: [&str; 3] = ["%H:%M:%S", "%H:%M", "%Hh%M"];
/// Without a date before them, these would be numbers.
const AFTER_DAY: [&str; 2] = ["%H.%M.%S", "%H.%M"];
/// Abbreviations that have one meaning, and their hours east of UTC.
#[rustfmt::skip]
const ZONES: [(&str, i32); 20] = [
    ("", 0), ("Z", 0), ("UTC", 0), ("GMT", 0), ("WET", 0), ("WEST", 1), ("BST", 1), ("CET", 1), ("CEST", 2),
    ("MEZ", 1), ("MESZ", 2), ("EET", 2), ("EEST", 3), ("EST", -5), ("EDT", -4), ("CDT", -5), ("MST", -7),
    ("MDT", -6), ("PST", -8), ("PDT", -7),
];

/// In seconds since midnight.
pub(crate) fn leading(text: &str, is_after_day: bool) -> Option<(i32, &str)> {
    // No clock shows 24:00, so it is read as 23:00 and an hour.
    if text.starts_with("24") && digits(text).is_multiple_of(2) {
        let earlier = format!("23{}", &text[2..]);
        let (_, rest) = leading(&earlier, is_after_day).filter(|(it, _)| *it == 23 * 3600)?;
        return Some((86_400, &text[text.len() - rest.len()..]));
    }
    let formats: &[&str] = match digits(text) {
        1 | 2 => &ALONE,
        4 if is_after_day => &["%H%M"],
        6 if is_after_day => &["%H%M%S"],
        _ => return None,
    };
    let mut formats =
        formats.iter().chain(AFTER_DAY.iter().filter(|_| is_after_day)).chain(&["%H"]);
    let (time, mut rest) = formats.find_map(|format| read(format.as_bytes(), text))?;
    if let Some(fraction) = rest.strip_prefix(['.', ',']).filter(|_| time.second().is_some()) {
        rest = &fraction[digits(fraction)..];
    }
    let mut hour = time.hour()?;
    match read(b" %p", rest) {
        Some((half, after)) if hour <= 12 => {
            let is_afternoon = half.meridiem() == Some(jiff::fmt::strtime::Meridiem::PM);
            (hour, rest) = (hour % 12 + 12 * i8::from(is_afternoon), after);
        }
        None if time.minute().is_some() => {}
        _ => return None,
    }
    let [minute, second] = [time.minute(), time.second()].map(|it| i32::from(it.unwrap_or(0)));
    Some((i32::from(hour) * 3600 + minute * 60 + second, rest))
}

/// The seconds east of UTC of `Z`, `+01:00`, `GMT-5` or `CET`.
pub fn offset(text: &str) -> Option<i32> {
    let text = text.trim();
    let (name, rest) = text.split_at(text.find(|c: char| !c.is_alphabetic()).unwrap_or(text.len()));
    let &(_, hours) = ZONES.iter().find(|(zone, _)| zone.eq_ignore_ascii_case(name))?;
    if rest.is_empty() {
        return (!name.is_empty()).then_some(hours * 3600);
    }
    let rest = rest.trim_start();
    let (sign, size) =
        rest.strip_prefix('+').map_or((-1, rest.strip_prefix('-')), |it| (1, Some(it)));
    let (time, rest) =
        ["%H:%M", "%H", "%H%M"].into_iter().find_map(|format| read(format.as_bytes(), size?))?;
    let seconds = i32::from(time.hour()?) * 3600 + i32::from(time.minute().unwrap_or(0)) * 60;
    let has_ended =
        rest.is_empty() || rest.trim_start().starts_with(['[', '(']) || offset(rest).is_some();
    has_ended.then_some(sign * seconds)
}
