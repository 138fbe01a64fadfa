//! Times as people type them.

use anyhow::{Context, Result};
use jiff::{Timestamp, civil::DateTime, tz::TimeZone};
use standby_meter_client::Selection;

/// Which readings a command is about.
#[derive(clap::Args)]
pub(super) struct SelectionArgs {
    /// The start, inclusive: 2024-03-01, "2024-03-01 18:00", RFC 3339 or Unix seconds
    #[arg(long, value_name = "T")]
    from: Option<String>,
    /// The end, exclusive
    #[arg(long, value_name = "T")]
    to: Option<String>,
    /// The zone of times that name none, such as Europe/Paris [default: UTC]
    #[arg(long, value_name = "ZONE", value_parser = zone)]
    timezone: Option<TimeZone>,
    /// Only this device's readings
    #[arg(long, value_name = "NAME")]
    device: Option<String>,
}

impl SelectionArgs {
    pub(super) fn selection(&self) -> Result<Selection> {
        let zone = self.timezone.clone().unwrap_or(TimeZone::UTC);
        let parse = |text: &Option<String>, option: &str| {
            let hint = |text| {
                format!(
                    "{option} {text:?} is not a time: write it like 2024-03-01 or 2024-03-01T18:00"
                )
            };
            text.as_deref()
                .map(|text| time(text.trim(), &zone).with_context(|| hint(text)))
                .transpose()
        };
        Ok(Selection {
            from: parse(&self.from, "--from")?,
            to: parse(&self.to, "--to")?,
            device: self.device.clone(),
        })
    }
}

pub(super) fn zone(name: &str) -> Result<TimeZone> {
    TimeZone::get(name).ok().context("not a time zone: use a name such as Europe/Paris or UTC")
}

fn time(text: &str, zone: &TimeZone) -> Option<i64> {
    let local = || zone.to_timestamp(text.parse::<DateTime>().ok()?).ok();
    text.parse()
        .ok()
        .or_else(|| text.parse::<Timestamp>().ok().or_else(local).map(Timestamp::as_second))
}
