//! The time of day at the end of a typed time.

use jiff::civil::Time;

const HALVES: [(&str, i8); 4] = [("am", 0), ("a.m.", 0), ("pm", 12), ("p.m.", 12)];

/// The rest, and the zone or offset that follows a time such as `18:00`.
pub(super) fn split_zone(text: &str) -> (&str, Option<&str>) {
    let follows_clock = |rest: &str| rest.rsplit(' ').next().is_some_and(|word| word.contains(':'));
    match text.rsplit_once(' ') {
        Some((rest, zone))
            if follows_clock(rest) && HALVES.iter().all(|(half, _)| zone != *half) =>
        {
            (rest, Some(zone))
        }
        _ => (text, None),
    }
}

/// The day, and the time if there is one. `None` if the time is not a valid one.
pub(super) fn split(text: &str) -> Option<(&str, Option<Time>)> {
    let half = HALVES.into_iter().find_map(|(name, hours)| Some((text.strip_suffix(name)?, hours)));
    let rest = half.map_or(text, |(rest, _)| rest.trim_end());
    let (day, clock) = match rest.rsplit_once(' ') {
        Some(parts) => parts,
        None if rest.contains(':') => rest.rsplit_once('t').unwrap_or(("today", rest)),
        None => ("today", rest),
    };
    let time = match (clock, half) {
        (_, Some((_, hours))) => {
            let time = digits(clock).filter(|time| (1..=12).contains(&time.hour()))?;
            time.with().hour(time.hour() % 12 + hours).build().ok()?
        }
        ("noon", _) => Time::constant(12, 0, 0, 0),
        ("midnight", _) => Time::midnight(),
        _ if clock.contains(':') => digits(clock)?,
        _ => return Some((text, None)),
    };
    Some((day.strip_suffix(" at").unwrap_or(day).trim(), Some(time)))
}

fn digits(clock: &str) -> Option<Time> {
    // jiff would accept an offset here, and ignore it.
    let plain = clock.chars().all(|c| c.is_ascii_digit() || c == ':' || c == '.');
    let hour = clock.split(':').next()?;
    let padded = if hour.len() == 1 { format!("0{clock}") } else { clock.to_owned() };
    padded.parse().ok().filter(|_| plain && hour.len() <= 2)
}
