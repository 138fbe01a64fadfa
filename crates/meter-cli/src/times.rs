//! Which readings a command is about, and in which time zone.

use anyhow::{Context, Result, anyhow, ensure};
use jiff::{Timestamp, tz::TimeZone};
use standby_meter_client::Selection;
use standby_moment::typed;

#[derive(clap::Args)]
pub(crate) struct SelectionArgs {
    /// The start, inclusive: 2024, 2024-03, "1 March 2024 18:00", yesterday, "7d ago", RFC 3339
    /// or Unix seconds
    #[arg(long, value_name = "T")]
    from: Option<String>,
    /// The end, exclusive
    #[arg(long, value_name = "T")]
    to: Option<String>,
    #[command(flatten)]
    pub(crate) zone: ZoneArg,
    /// Only this device's readings
    #[arg(long, value_name = "NAME")]
    device: Option<String>,
}

#[derive(clap::Args)]
pub(crate) struct ZoneArg {
    /// The zone of times that name none, such as Europe/Paris, or `local` [default: UTC]
    #[arg(long, value_name = "ZONE", value_parser = zone)]
    timezone: Option<TimeZone>,
}

impl SelectionArgs {
    pub(crate) fn selection(&self) -> Result<Selection> {
        let now = Timestamp::now().to_zoned_datetime(self.zone.get());
        let parse = |text: &Option<String>, option: &str| {
            let parse =
                |text| typed::parse(text, &now).map_err(|why| anyhow!("{option} {text:?} {why}"));
            text.as_deref().map(parse).transpose()
        };
        let (from, to) = (parse(&self.from, "--from")?, parse(&self.to, "--to")?);
        if let Some((from, to)) = from.zip(to) {
            let show = |time| self.zone.show(time, "%F %T %Z");
            ensure!(from <= to, "--from is later than --to: {} against {}", show(from), show(to));
            if from == to {
                note!("The range is empty: --to is exclusive, so name the day or month after.");
            }
        }
        let mut selection = Selection::between(from, to);
        selection.device.clone_from(&self.device);
        Ok(selection)
    }
}

impl ZoneArg {
    pub(crate) fn given(&self) -> Option<TimeZone> {
        self.timezone.clone()
    }

    pub(crate) fn get(&self) -> TimeZone {
        self.timezone.clone().unwrap_or(TimeZone::UTC)
    }

    /// `time` in this zone, by a `strftime` format.
    pub(crate) fn show(&self, time: i64, format: &str) -> String {
        let shown = |at: Timestamp| at.to_zoned_datetime(self.get()).strftime(format).to_string();
        Timestamp::from_second(time).map_or_else(|_| time.to_string(), shown)
    }
}

pub(crate) fn zone(name: &str) -> Result<TimeZone> {
    let zone = if name == "local" { TimeZone::try_system() } else { TimeZone::get(name) };
    zone.ok().context("not a time zone: use a name such as Europe/Paris or UTC")
}
