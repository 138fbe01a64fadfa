//! `standby import`.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use standby_meter_client::{
    MeterSession,
    import::{self, DateOrder, Decimal, Energy, Options, Stamp, Unit},
};

use super::{
    profile::{ProfileArg, in_session},
    times,
};

/// Large enough that commits cost little, and small enough to send again cheaply.
const BATCH: usize = 20_000;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// CSV, JSON, JSON Lines, Green Button XML or DSMR P1 telegrams. `-` is standard input
    file: PathBuf,
    /// Check the file and say what it holds, but send nothing
    #[arg(long)]
    dry_run: bool,
    /// The zone of times that name none, such as Europe/Paris [default: UTC]
    #[arg(long, value_name = "ZONE", value_parser = times::zone)]
    timezone: Option<jiff::tz::TimeZone>,
    /// Store the readings under this device
    #[arg(long, value_name = "NAME")]
    device: Option<String>,
    #[command(flatten)]
    profile: ProfileArg,
    #[command(flatten, next_help_heading = "For a file that is ambiguous")]
    hints: Hints,
}

#[derive(clap::Args)]
struct Hints {
    /// The unit of values that name none: W, kW, MW, Wh, kWh, MWh or V
    #[arg(long)]
    unit: Option<Unit>,
    /// How to read 01/02/2024: dmy, mdy or ymd
    #[arg(long, value_name = "ORDER")]
    date_order: Option<DateOrder>,
    /// The decimal mark: point or comma
    #[arg(long, value_name = "MARK")]
    decimal: Option<Decimal>,
    /// The column of power or energy, by name or number. Several are added up
    #[arg(long, value_name = "COLUMN")]
    column: Vec<String>,
    /// The column of times
    #[arg(long, value_name = "COLUMN")]
    time_column: Option<String>,
    /// The column that tells devices apart
    #[arg(long, value_name = "COLUMN")]
    device_column: Option<String>,
    /// Read only this device, of several in the file
    #[arg(long, value_name = "NAME")]
    only: Option<String>,
    /// How long each reading lasts, such as 30m
    #[arg(long, value_name = "D", value_parser = humantime::parse_duration)]
    interval: Option<Duration>,
    /// Whether energy is for each `interval` or `cumulative`
    #[arg(long, value_name = "KIND")]
    energy: Option<Energy>,
    /// Whether a row's time is the `start` or the `end` of its interval
    #[arg(long, value_name = "END")]
    stamp: Option<Stamp>,
    /// Where most times come twice with different values, keep the later row
    #[arg(long)]
    keep_last: bool,
    /// Leave out P1 telegrams that fail their checksum
    #[arg(long)]
    skip_damaged: bool,
}

pub(super) async fn run(
    Args { file, dry_run, timezone, device, profile, hints }: Args,
) -> Result<()> {
    let client = (!dry_run).then(|| profile.client()).transpose()?;
    let mut options = Options::default();
    options.timezone = timezone;
    options.device = device;
    options.unit = hints.unit;
    options.date_order = hints.date_order;
    options.decimal = hints.decimal;
    options.columns = hints.column;
    options.time_column = hints.time_column;
    options.device_column = hints.device_column;
    options.only = hints.only;
    options.interval = hints.interval;
    options.energy = hints.energy;
    options.stamp = hints.stamp;
    options.keep_last = hints.keep_last;
    options.skip_damaged = hints.skip_damaged;
    let file = if file.as_os_str() == "-" { "/dev/stdin".into() } else { file };
    let bar = progress("checking", file.metadata().map_or(0, |file| file.len()));
    let checked = import::check(&file, &options, |read| bar.set_position(read));
    drop(bar);
    let checked =
        checked.with_context(|| format!("nothing was imported from {}", file.display()))?;
    let (summary, total) = (checked.summary().to_string(), checked.summary().readings);
    let Some(client) = client else {
        say!("{}\nNothing was sent.", summary.trim_end());
        return Ok(());
    };

    let mut readings = checked.readings();
    in_session(&client, async |session| {
        let bar = progress("sending ", total);
        loop {
            let batch = readings.by_ref().take(BATCH).collect::<Result<Vec<_>, _>>()?;
            if batch.is_empty() {
                return Ok(());
            }
            let stored = || {
                format!(
                    "{} of {total} readings are stored, and importing again is safe",
                    bar.position()
                )
            };
            session.write_readings(&batch).await.with_context(stored)?;
            bar.inc(batch.len() as u64);
        }
    })
    .await?;
    say!(
        "{}\nStored {} for {}.",
        summary.trim_end(),
        crate::output::counted(total, "reading"),
        client.profile().settings().user
    );
    Ok(())
}

/// Drawn only on a terminal.
fn progress(step: &'static str, total: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {percent:>3}% {eta}")
        .expect("a valid template");
    ProgressBar::new(total)
        .with_style(style)
        .with_message(step)
        .with_finish(ProgressFinish::AndClear)
}
