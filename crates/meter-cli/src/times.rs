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

#[derive(clap::Args, Clone)]
pub struct ZoneArg {
    /// The zone of times that name none, such as Europe/Paris, or `local` [default: UTC]
    #[arg(long, value_name = "ZONE", value_parser = zone)]
    timezone: Option<TimeZone>,
}

impl SelectionArgs {
    pub(crate) fn selection(&self) -> Result<Selection> {
        let from = self.zone.read("--from", self.from.as_deref())?;
        let to = self.zone.read("--to", self.to.as_deref())?;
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
    /// The time that was typed for `option`, if any was.
    pub fn read(&self, option: &str, text: Option<&str>) -> Result<Option<i64>> {
        let now = Timestamp::now().to_zoned_datetime(self.get());
        text.map(|text| typed::parse(text, &now).map_err(|why| anyhow!("{option} {text:?} {why}")))
            .transpose()
    }

    /// With the zone of this name as its default.
    pub fn or(&self, name: Option<&String>) -> Self {
        Self { timezone: self.given().or_else(|| standby_tariff::zone(name?)) }
    }

    /// The [`name`](Self::name) of the zone that was typed.
    pub fn named(text: &str) -> Result<String> {
        Self { timezone: Some(zone(text)?) }.name()
    }

    /// One by which an instance knows it too.
    pub fn name(&self) -> Result<String> {
        let name = self.get().iana_name().map(str::to_owned);
        name.filter(|it| standby_tariff::zone(it).is_some())
            .context("the time zone needs a name, such as Europe/Paris")
    }

    pub(crate) fn given(&self) -> Option<TimeZone> {
        self.timezone.clone()
    }

    pub(crate) fn get(&self) -> TimeZone {
        self.timezone.clone().unwrap_or(TimeZone::UTC)
    }

    /// `time` in this zone, by a `strftime` format.
    pub fn show(&self, time: i64, format: &str) -> String {
        let shown = |at: Timestamp| at.to_zoned_datetime(self.get()).strftime(format).to_string();
        Timestamp::from_second(time).map_or_else(|_| time.to_string(), shown)
    }
}

pub(crate) fn zone(name: &str) -> Result<TimeZone> {
    let zone = if name == "local" { TimeZone::try_system() } else { TimeZone::get(name) };
    zone.ok().context("not a time zone: use a name such as Europe/Paris or UTC")
}
