//! Logs of the P1 port of Dutch and Belgian meters (DSMR 4 and 5): a telegram of OBIS codes for each reading.

use std::io::BufRead;

use crc::{CRC_16_ARC, Crc};
use jiff::civil::DateTime;

use super::collector::Collector;
use super::error::{Error, quote};
use super::local_time::{self, Instant};
use super::options::{Options, Unit};
use super::sample::{Content, Sample};
use super::source::{Position, Progress, Source};

const CRC: Crc<u16> = Crc::<u16>::new(&CRC_16_ARC);

pub(super) fn read(
    source: &Source,
    options: &Options,
    collector: &mut Collector<'_>,
    progress: Progress<'_>,
) -> Result<Content, Error> {
    let position = Position::default();
    let mut progress = |bytes| progress(bytes);
    let mut input = source.text(&position, &mut progress);
    let (mut open, mut line, mut left_out, mut started) =
        (None::<Telegram>, String::new(), 0, false);
    let damaged = |line: u32, cause: &str| match options.skip_damaged {
        true => Ok(1),
        false => Err(Error::at(
            line,
            format!("{cause}; pass --skip-damaged to leave such telegrams out"),
        )),
    };
    while input.read_line(&mut line).map_err(Error::from_text)? > 0 {
        let text = line.trim_matches(['\n', '\0', '\u{feff}']);
        if text.starts_with('/') {
            position.start_record();
            started = true;
            if let Some(unfinished) =
                open.replace(Telegram { line: position.line(), text: String::new() })
            {
                left_out +=
                    damaged(unfinished.line, "the telegram breaks off before its checksum")?;
            }
        }
        match (text.strip_prefix('!'), &mut open) {
            // The checksum covers the line ends that the meter sent, whatever the log has made of them.
            (None, Some(telegram)) => telegram.text.extend([text, "\r\n"]),
            (None, None) => position.start_record(),
            (Some(checksum), Some(telegram)) => {
                telegram.text.push('!');
                if u16::from_str_radix(checksum.trim(), 16)
                    .is_ok_and(|checksum| telegram.matches(checksum))
                {
                    telegram.collect(options, collector)?;
                } else {
                    // An old meter sends neither checksum nor time, and the time is what cannot be done without.
                    if checksum.trim().is_empty() {
                        telegram.time(options)?;
                    }
                    left_out += damaged(position.line(), "the telegram's checksum is wrong")?;
                }
                open = None;
            }
            (Some(_), None) if started => {
                left_out += damaged(position.line(), "the telegram has lost its first line")?
            }
            // A capture starts and stops wherever the meter happens to be.
            (Some(_), None) => left_out += 1,
        }
        line.clear();
    }
    left_out += u64::from(open.is_some());

    let zone = if options.timezone.is_some() { "the zone given" } else { "Central European time" };
    let mut notes = vec![format!(
        "Checksums are right. Power is drawn less returned, volts are phase 1's, times are in {zone}."
    )];
    notes.extend(
        (left_out > 0).then(|| format!("Telegrams left out as cut short or damaged: {left_out}.")),
    );
    Ok(Content { format: "DSMR P1 telegrams", instants: true, notes, ..Content::default() })
}

struct Telegram {
    line: u32,
    text: String,
}

impl Telegram {
    /// Spaces at the ends of lines may be the meter's or an editor's.
    fn matches(&self, checksum: u16) -> bool {
        let trimmed = || self.text.lines().map(str::trim_end).collect::<Vec<_>>().join("\r\n");
        CRC.checksum(self.text.as_bytes()) == checksum
            || CRC.checksum(trimmed().as_bytes()) == checksum
    }

    fn collect(&self, options: &Options, collector: &mut Collector<'_>) -> Result<(), Error> {
        let id = self.field("0-0:96.1.1").unwrap_or_default();
        let Some(device) =
            collector.device(&spelled(id).unwrap_or_else(|| id.into()), self.line)?
        else {
            return Ok(());
        };
        let sample = Sample {
            value: self.measure("1-0:1.7.0", Unit::Watt)?,
            export: self.measure("1-0:2.7.0", Unit::Watt)?.filter(|&export| export != 0.0),
            tension: self.measure("1-0:32.7.0", Unit::Volt)?,
            device,
            line: self.line,
            ..Sample::default()
        };
        collector.push(Instant::Exact(self.time(options)?), sample)
    }

    /// The clock is local, and ends in S for summer or W for winter.
    fn time(&self, options: &Options) -> Result<i64, Error> {
        let text = self.field("0-0:1.0.0").ok_or_else(|| {
            Error::at(
                self.line,
                "the telegram has no time (0-0:1.0.0); meters before DSMR 4 send none",
            )
        })?;
        let wrong =
            || Error::at(self.line, format!("the telegram's time {} is wrong", quote(text)));
        let clock = text.strip_suffix(['S', 'W']).ok_or_else(wrong)?;
        let clock = DateTime::strptime("%y%m%d%H%M%S", clock).map_err(|_| wrong())?;
        let summer = text.ends_with('S');
        Ok(match options.timezone.as_ref().map(|zone| Instant::of(clock, zone)) {
            None => local_time::seconds(clock) - if summer { 7200 } else { 3600 },
            Some(Instant::Repeated { first, shift }) if !summer => first + shift,
            Some(instant) => instant.earliest(),
        })
    }

    fn measure(&self, code: &str, like: Unit) -> Result<Option<f64>, Error> {
        let Some(text) = self.field(code).filter(|text| !text.is_empty()) else { return Ok(None) };
        let value = text.split_once('*').and_then(|(number, unit)| {
            let unit = unit.parse::<Unit>().ok().filter(|unit| unit.is_like(like))?;
            Some(unit.normalise(number.parse().ok()?)).filter(|value| value.is_finite())
        });
        value.map(Some).ok_or_else(|| {
            Error::at(
                self.line,
                format!("the telegram's {code} has the wrong value {}", quote(text)),
            )
        })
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
