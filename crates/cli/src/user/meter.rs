//! `standby meter`: readings from standard input, by way of the disk.

mod input;
mod spool;

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use standby_client::{Client, ErrorCode};
use standby_meter_client::MeterSession;
use tokio::{
    sync::oneshot,
    time::{Instant, MissedTickBehavior, interval_at},
};

use self::spool::Spool;
use super::{
    profile::{Interrupted, ProfileArg, in_session},
    times::ZoneArg,
};
use crate::shutdown::Shutdown;

const LINES: &str = "\
Each line is one reading, in one of these forms:
  1.5                        kW, now
  2024-03-01T18:00Z,1.5      a time and kW
  {\"timestamp\": 1709316000, \"power\": 1.5, \"tension\": 230.1}
                             the API's fields. Without a timestamp, now";

#[derive(clap::Args)]
#[command(after_help = LINES)]
pub(crate) struct Args {
    /// How often to push. The first push comes at a random point of the first interval
    #[arg(long, value_name = "D", default_value = "15m", value_parser = interval)]
    interval: Duration,
    /// Where readings wait [default: `spool` in the profile]
    #[arg(long, value_name = "DIR")]
    spool: Option<PathBuf>,
    /// The most that may wait. Beyond it, input is not read until a push succeeds
    #[arg(long, value_name = "MIB", default_value = "256")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    spool_limit: u32,
    /// The device of readings that name none
    #[arg(long, value_name = "NAME")]
    device: Option<String>,
    #[command(flatten)]
    zone: ZoneArg,
    #[command(flatten)]
    profile: ProfileArg,
}

pub(super) async fn run(args: Args) -> Result<()> {
    let client = args.profile.client()?;
    let dir = args.spool.unwrap_or_else(|| client.profile().file("spool"));
    let spool = Arc::new(Spool::open(&dir, u64::from(args.spool_limit) << 20)?);
    let kept = || format!("the readings that are not yet stored wait in {}", dir.display());
    let mut shutdown = Shutdown::listen()?;

    let (finish, mut finished) = oneshot::channel();
    let (filled, device, zone) = (spool.clone(), args.device.unwrap_or_default(), args.zone.get());
    // Not one of the runtime's threads, which it would wait for at exit.
    std::thread::spawn(move || finish.send(input::read(&filled, &device, &zone)));

    // Meters that start together, as after a power cut, must not all push together.
    let share = f64::from(u32::from_le_bytes(standby_proto::random_bytes())) / 2f64.powi(32);
    let mut pushes = interval_at(Instant::now() + args.interval.mul_f64(share), args.interval);
    pushes.set_missed_tick_behavior(MissedTickBehavior::Skip);
    let mut away = false;
    loop {
        let input = tokio::select! {
            biased;
            () = shutdown.requested() => break,
            input = &mut finished => Some(input?),
            () = spool.full.notified(), if !away => None,
            _ = pushes.tick() => None,
        };
        let is_transient = |error: &anyhow::Error| {
            error.downcast_ref().is_some_and(standby_client::Error::is_transient)
        };
        match push(&client, &spool).await {
            Ok(()) => away = false,
            Err(error) if error.is::<Interrupted>() => break,
            Err(error) if input.is_none() && is_transient(&error) => {
                if !std::mem::replace(&mut away, true) {
                    note!("The service is away, so {}: {error}", kept());
                }
            }
            Err(error) => return Err(error).with_context(kept),
        }
        if let Some(input) = input {
            return input;
        }
    }
    if !spool.is_empty() {
        note!("Stopped: {}", kept());
    }
    Ok(())
}

/// A file goes only once it is stored, and storing it twice changes nothing.
async fn push(client: &Client, spool: &Spool) -> Result<()> {
    if spool.is_empty() {
        return Ok(());
    }
    in_session(client, async |session| {
        let mut count = 0;
        for file in spool.seal() {
            let readings = spool.read(file)?;
            match session.write_readings(&readings).await {
                Err(error)
                    if matches!(
                        error.code(),
                        Some(ErrorCode::BadRequest | ErrorCode::TooLarge)
                    ) =>
                {
                    let path = spool.path(file);
                    bail!("{error}. To go on, mend {} or move it out of the spool", path.display())
                }
                written => written?,
            }
            spool.remove(file)?;
            count += readings.len();
        }
        note!("Stored {count} reading{}", if count == 1 { "" } else { "s" });
        Ok(())
    })
    .await
}

fn interval(text: &str) -> Result<Duration> {
    let interval = humantime::parse_duration(text)?;
    let allowed = Duration::from_millis(100)..=Duration::from_secs(31 * 86_400);
    ensure!(allowed.contains(&interval), "an interval is from 100ms to 31d");
    Ok(interval)
}
