//! A reading in one of Standby's own forms.

use serde::Deserialize;
use standby_meter_client::Reading;
use standby_moment::typed;

use super::intake::Settings;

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

/// No cause quotes a value, since these go to a log.
pub(super) fn parse(text: &str, settings: &Settings) -> Result<Reading, String> {
    let now = &settings.now();
    let line = if text.starts_with('{') {
        serde_json::from_str(text).map_err(|error| {
            let cause = error.to_string();
            match cause.split_once(" at line") {
                Some((cause, _)) if cause.starts_with("unknown field") => {
                    format!("{cause}. For another device's JSON, name its power with --field")
                }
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
        let timestamp = typed::parse(time, now).map_err(|why| format!("its start {why}"))?;
        Line { timestamp: Some(timestamp), power: Some(power), ..Line::default() }
    };
    let Line { timestamp, duration, power, impedance, tension, device } = line;
    if power.or(impedance).or(tension).is_none() {
        return Err("it has no power, tension or impedance".into());
    }
    let timestamp = timestamp.unwrap_or(now.timestamp().as_second());
    let device = device.unwrap_or_else(|| settings.device().to_owned());
    Ok(Reading::at(timestamp)
        .with_duration(duration)
        .with_power(power.map(|it| settings.unit().normalise(it)))
        .with_impedance(impedance)
        .with_tension(tension)
        .with_device(device))
}
