//! From lines of standard input to readings in the spool.

use std::io::{self, BufRead, BufReader, Read};

use anyhow::{Context, Result, ensure};
use jiff::{Timestamp, ZonedDateTime, tz::TimeZone};
use serde::Deserialize;
use standby_meter_client::Reading;

use super::spool::Spool;
use crate::{output::printable, user::typed_time};

const MAX_LINE_BYTES: u64 = 4096;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Line {
    timestamp: Option<i64>,
    duration: Option<u32>,
    power: Option<f64>,
    impedance: Option<f64>,
    tension: Option<f64>,
    device: Option<String>,
}

/// Blocks until the input ends. Fails if it held bad lines and nothing else.
pub(super) fn read(spool: &Spool, device: &str, zone: &TimeZone) -> Result<()> {
    let (mut input, mut line) = (BufReader::with_capacity(64 << 10, io::stdin()), Vec::new());
    let (mut good, mut bad) = (0u64, 0u64);
    for number in 1u64.. {
        if !input.buffer().contains(&b'\n') {
            spool.sync()?;
        }
        line.clear();
        let length = input.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line);
        let parsed = match length.context("cannot read standard input")? as u64 {
            0 => break,
            MAX_LINE_BYTES if !line.ends_with(b"\n") => {
                input.skip_until(b'\n')?;
                Err(format!("it is over {MAX_LINE_BYTES} bytes"))
            }
            _ => match String::from_utf8_lossy(&line).trim_start_matches('\u{feff}').trim() {
                "" => continue,
                text => parse(text, device, &Timestamp::now().to_zoned_datetime(zone.clone())),
            },
        };
        match parsed {
            Ok(reading) => {
                spool.add(&reading)?;
                good += 1;
            }
            Err(why) => {
                note!("Skipped line {number}: {}", printable(&why));
                bad += 1;
            }
        }
    }
    ensure!(good > 0 || bad == 0, "no line was a reading: see `standby meter --help`");
    Ok(())
}

/// No cause quotes a value, since these go to a log.
fn parse(text: &str, default_device: &str, now: &ZonedDateTime) -> Result<Reading, String> {
    let line = if text.starts_with('{') {
        serde_json::from_str(text).map_err(|error| {
            let cause = error.to_string();
            match cause.split_once(" at line") {
                Some((cause, _)) if cause.starts_with("unknown field") => cause.to_owned(),
                _ => {
                    format!("bad JSON, or a value of the wrong type, at column {}", error.column())
                }
            }
        })?
    } else {
        let (time, power) = text.rsplit_once(',').unwrap_or(("now", text));
        let power = power.trim().parse().map_err(|_| "the power is not a number")?;
        // Or `0,5` would be 5 kW in 1970, and `2000,5` in the year 2000.
        if time.parse::<i32>().is_ok_and(|number| number < 10_000) {
            return Err("write decimals with a point".into());
        }
        let timestamp = typed_time::parse(time, now).map_err(|why| format!("its start {why}"))?;
        Line { timestamp: Some(timestamp), power: Some(power), ..Line::default() }
    };
    let Line { timestamp, duration, power, impedance, tension, device } = line;
    if power.or(impedance).or(tension).is_none() {
        return Err("it has no power, tension or impedance".into());
    }
    let timestamp = timestamp.unwrap_or(now.timestamp().as_second());
    let device = device.unwrap_or_else(|| default_device.to_owned());
    let reading = Reading::at(timestamp)
        .with_duration(duration)
        .with_power(power)
        .with_impedance(impedance)
        .with_tension(tension)
        .with_device(device);
    reading.fault().map_or(Ok(reading), |fault| Err(fault.into()))
}
