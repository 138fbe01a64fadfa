//! The telegrams of a Dutch or Belgian meter's P1 port, line by line, from a log or as they come.

use crc::{CRC_16_ARC, Crc};
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::local_time::{self, Instant};
use super::options::Unit;
use crate::Reading;

const CRC: Crc<u16> = Crc::<u16>::new(&CRC_16_ARC);
/// A real one has about 1 KiB.
const MAX_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Telegrams {
    open: Option<String>,
    has_started: bool,
}

/// One that has come whole. No cause that it gives quotes a value.
pub struct Telegram {
    text: String,
}

impl Telegrams {
    /// Whether a line is part of a telegram, or looks like part of one whose start was missed.
    pub fn takes(&self, line: &str) -> bool {
        self.is_open()
            || line.starts_with(['/', '!', '('])
            || (line.contains(':') && line.ends_with(')'))
    }

    pub fn is_open(&self) -> bool {
        self.open.is_some()
    }

    pub(super) fn has_started(&self) -> bool {
        self.has_started
    }

    /// Takes a line without its end. Returns the telegram that it ends, or why that is damaged.
    pub fn feed(&mut self, line: &str) -> Option<Result<Telegram, &'static str>> {
        if line.starts_with('/') {
            self.has_started = true;
            let unfinished = self.open.replace(format!("{line}\r\n"));
            return unfinished.map(|_| Err("the telegram breaks off before its checksum"));
        }
        let Some(checksum) = line.strip_prefix('!').map(str::trim) else {
            // The checksum covers the line ends that the meter sent, whatever a log has made of them.
            self.open.as_mut()?.extend([line, "\r\n"]);
            return self
                .open
                .take_if(|it| it.len() > MAX_BYTES)
                .map(|_| Err("the telegram is over 1 MiB"));
        };
        let Some(text) = self.open.take() else {
            return Some(Err("the telegram has lost its first line"));
        };
        let telegram = Telegram { text: text + "!" };
        let is_whole = match checksum {
            // Meters before DSMR 4 send neither a checksum nor a time.
            "" => !telegram.has_time(),
            _ => u16::from_str_radix(checksum, 16).is_ok_and(|it| telegram.matches(it)),
        };
        Some(if is_whole { Ok(telegram) } else { Err("the telegram's checksum is wrong") })
    }
}

impl Telegram {
    /// Power drawn less power returned, and phase 1's volts. `now` is for a telegram with no time.
    pub fn reading(&self, zone: Option<&TimeZone>, now: Option<i64>) -> Result<Reading, String> {
        let time = now.filter(|_| !self.has_time()).map_or_else(|| self.time(zone), Ok)?;
        let drawn = self.measure("1-0:1.7.0", Unit::Watt)?;
        let returned = self.measure("1-0:2.7.0", Unit::Watt)?.filter(|&it| it != 0.0);
        let id = self.field("0-0:96.1.1").unwrap_or_default();
        Ok(Reading::at(time)
            .with_power(returned.map_or(drawn, |it| Some(drawn.unwrap_or(0.0) - it)))
            .with_tension(self.measure("1-0:32.7.0", Unit::Volt)?)
            .with_device(spelled(id).unwrap_or_else(|| id.into())))
    }

    fn has_time(&self) -> bool {
        self.field("0-0:1.0.0").is_some()
    }

    /// Spaces at the ends of lines may be the meter's or an editor's.
    fn matches(&self, checksum: u16) -> bool {
        let trimmed = || self.text.lines().map(str::trim_end).collect::<Vec<_>>().join("\r\n");
        CRC.checksum(self.text.as_bytes()) == checksum
            || CRC.checksum(trimmed().as_bytes()) == checksum
    }

    /// The clock is local, and ends in S for summer or W for winter.
    fn time(&self, zone: Option<&TimeZone>) -> Result<i64, &'static str> {
        let text = self
            .field("0-0:1.0.0")
            .ok_or("the telegram has no time (0-0:1.0.0); meters before DSMR 4 send none")?;
        let clock = text
            .strip_suffix(['S', 'W'])
            .and_then(|it| DateTime::strptime("%y%m%d%H%M%S", it).ok());
        let (clock, summer) = (clock.ok_or("the telegram's time is wrong")?, text.ends_with('S'));
        Ok(match zone.map(|zone| Instant::of(clock, zone)) {
            None => local_time::seconds(clock) - if summer { 7200 } else { 3600 },
            Some(Instant::Repeated { first, shift }) if !summer => first + shift,
            Some(instant) => instant.earliest(),
        })
    }

    fn measure(&self, code: &str, like: Unit) -> Result<Option<f64>, String> {
        let Some(text) = self.field(code).filter(|text| !text.is_empty()) else { return Ok(None) };
        let value = text.split_once('*').and_then(|(number, unit)| {
            let unit = unit.parse::<Unit>().ok().filter(|unit| unit.is_like(like))?;
            Some(unit.normalise(number.parse().ok()?)).filter(|value| value.is_finite())
        });
        value.map(Some).ok_or_else(|| format!("the telegram's {code} has a wrong value"))
    }

    fn field(&self, code: &str) -> Option<&str> {
        self.text.lines().find_map(|line| {
            line.trim_end().strip_prefix(code)?.strip_prefix('(')?.strip_suffix(')')
        })
    }
}

/// The text on the meter's label, which a telegram gives in hexadecimal.
fn spelled(id: &str) -> Option<String> {
    let text = String::from_utf8(hex::decode(id).ok()?).ok()?;
    text.chars().all(|c| c.is_ascii_graphic() || c == ' ').then(|| text.trim().into())
}
