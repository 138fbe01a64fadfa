//! `standby meter`: readings from standard input or MQTT, by way of the disk.

mod input;
mod intake;
mod line;
mod message;
mod mqtt;
mod spool;

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use standby_client::{Client, ErrorCode};
use standby_meter_client::{MeterSession, import::Unit};
use standby_terminal::{
    output::counted,
    session::{Interrupted, in_session},
    shutdown::Shutdown,
};
use tokio::{
    sync::oneshot,
    time::{Instant, MissedTickBehavior, interval_at},
};

use self::{
    intake::{Intake, Settings},
    mqtt::Broker,
    spool::Spool,
};
use crate::times::ZoneArg;

const LINES: &str = "\
A line or a message is in one of these forms:
  1.5                        kW, now
  2024-03-01T18:00Z,1.5      a time and kW
  {\"timestamp\": 1709316000, \"power\": 1.5, \"tension\": 230.1}
                             the API's fields. Without a timestamp, now
It may also be a P1 telegram, or JSON as Tasmota, Shelly, HomeWizard and DSMR Reader write it.";

#[derive(clap::Args)]
#[command(after_help = LINES)]
pub struct Args {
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
    /// The unit of powers that name none: W, kW or MW [default: kW]
    #[arg(long, value_parser = unit)]
    unit: Option<Unit>,
    /// The field of another device's JSON that has the power, such as SML.Power
    #[arg(long, value_name = "NAME")]
    field: Option<String>,
    /// Read from this broker, such as mqtt://USER:PASSWORD@HOST:1883, or mqtts:// for TLS
    #[arg(
        long,
        value_name = "URL",
        env = "STANDBY_MQTT",
        hide_env_values = true,
        requires = "topic"
    )]
    mqtt: Option<String>,
    /// A topic to subscribe to. With a wildcard or several, each source becomes a device
    #[arg(long, value_name = "T", requires = "mqtt")]
    topic: Vec<String>,
    /// The certificate that vouches for an mqtts:// broker [default: the system's]
    #[arg(long, value_name = "FILE", requires = "mqtt")]
    mqtt_ca: Option<PathBuf>,
    #[command(flatten)]
    zone: ZoneArg,
}

pub async fn run(args: Args, client: Client) -> Result<()> {
    let broker =
        args.mqtt.map(|url| Broker::new(&url, args.topic, args.mqtt_ca.as_deref())).transpose()?;
    let dir = args.spool.unwrap_or_else(|| client.profile().file("spool"));
    let spool = Arc::new(Spool::open(&dir, u64::from(args.spool_limit) << 20)?);
    let kept = || format!("the readings that are not yet stored wait in {}", dir.display());
    let mut shutdown = Shutdown::listen()?;

    let (finish, mut finished) = oneshot::channel();
    let settings = Settings {
        device: args.device,
        unit: args.unit,
        field: args.field,
        zone: args.zone.given(),
    };
    let intake = Intake::new(spool.clone(), settings);
    // Not one of the runtime's threads, which it would wait for at exit.
    std::thread::spawn(move || {
        finish.send(match broker {
            Some(broker) => broker.read(intake),
            None => input::read(intake),
        })
    });

    // Meters that start together, as after a power cut, must not all push together.
    let share = f64::from(u32::from_le_bytes(standby_proto::random_bytes())) / 2f64.powi(32);
    let mut pushes = interval_at(Instant::now() + args.interval.mul_f64(share), args.interval);
    pushes.set_missed_tick_behavior(MissedTickBehavior::Skip);
    let (mut away, mut refused) = (false, 0);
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
        match push(&client, &spool, &mut refused).await {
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
            ensure!(
                refused == 0 || input.is_err(),
                "the service refused {}",
                counted(refused, "reading")
            );
            return input;
        }
    }
    if !spool.is_empty() {
        note!("Stopped: {}", kept());
    }
    Ok(())
}

/// A file goes only once it is stored, and storing it twice changes nothing.
async fn push(client: &Client, spool: &Spool, refused: &mut u64) -> Result<()> {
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
                    let path = spool.set_aside(file).context(error.to_string())?;
                    note!(
                        "The service refused {}: {error}. They are set aside in {}, which `standby import` reads.",
                        counted(readings.len() as u64, "reading"),
                        path.display()
                    );
                    *refused += readings.len() as u64;
                }
                written => {
                    written?;
                    spool.remove(file)?;
                    count += readings.len() as u64;
                }
            }
        }
        note!("Stored {}", counted(count, "reading"));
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

fn unit(text: &str) -> Result<Unit> {
    match text.parse() {
        Ok(unit @ (Unit::Watt | Unit::Kilowatt | Unit::Megawatt)) => Ok(unit),
        _ => bail!("a live meter gives power: expected W, kW or MW"),
    }
}
