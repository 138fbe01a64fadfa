//! `standby alarm`.

use anyhow::{Result, bail, ensure};
use standby_client::{Client, Session};
use standby_meter_client::{Alarm, Crossing, Direction, MeterSession, Metric, StoredAlarm};
use standby_terminal::{output, session::in_session};

use crate::times::ZoneArg;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Add an alarm, as in `add power above 5` or `add tension below 210`
    #[command(allow_negative_numbers = true)]
    Add {
        /// power (kW), tension (V) or impedance (ohms)
        metric: Metric,
        /// `above` (the default) or `below`, then a number
        #[arg(required = true, num_args = 1..=2)]
        threshold: Vec<String>,
    },
    /// List the alarms. This is the default
    List,
    /// Remove alarms. Their crossings stay
    Remove {
        /// As `list` shows them
        #[arg(required = true, value_name = "ID")]
        ids: Vec<u64>,
    },
    /// List the crossings that are stored
    Crossings {
        /// How many of the last
        #[arg(long, value_name = "N", default_value = "100")]
        #[arg(value_parser = clap::value_parser!(u32).range(1..=10_000))]
        last: u32,
        #[command(flatten)]
        zone: ZoneArg,
    },
}

pub async fn run(Args { action, json }: Args, client: Client) -> Result<()> {
    let alarms = match action.unwrap_or(Action::List) {
        Action::Add { metric, threshold } => {
            let alarm = parse(metric, &threshold)?;
            in_session(&client, async |session| add(session, alarm).await).await?
        }
        Action::List => in_session(&client, async |session| Ok(session.alarms().await?)).await?,
        Action::Remove { ids } => {
            let removed = in_session(&client, async |session| remove(session, &ids).await).await?;
            match json {
                true => output::json(&removed),
                false => removed.iter().for_each(|gone| say!("Removed {}", gone.alarm)),
            }
            return Ok(());
        }
        Action::Crossings { last, zone } => {
            let crossings =
                in_session(&client, async |session| Ok(session.crossings(last).await?)).await?;
            match json {
                true => output::json(&crossings),
                false if crossings.is_empty() => note!("No alarm has been crossed."),
                false => crossings.iter().for_each(|each| say!("{}", describe(each, &zone))),
            }
            return Ok(());
        }
    };
    let row = |stored: &StoredAlarm| [stored.id.to_string(), stored.alarm.to_string()];
    match json {
        true => output::json(&alarms),
        false if alarms.is_empty() => note!("No alarms. Try `standby alarm add power above 5`."),
        false => output::table(["ID", "ALARM"], alarms.iter().map(row)),
    }
    Ok(())
}

pub fn describe(crossing: &Crossing, zone: &ZoneArg) -> String {
    let Crossing { alarm, value, device, timestamp, .. } = crossing;
    let time = zone.show(*timestamp, "%Y-%m-%d %H:%M:%S %Z");
    let device = if device.is_empty() { String::new() } else { format!(" on {device}") };
    let user = crossing.user.as_ref().map(|user| format!("{user}: ")).unwrap_or_default();
    output::printable(&format!("{time}  {user}{alarm}: {value} {}{device}", alarm.metric.unit()))
}

fn parse(metric: Metric, words: &[String]) -> Result<Alarm> {
    let (direction, number) = match words {
        [number] => (Direction::Above, number),
        [word, number] if word == "above" => (Direction::Above, number),
        [word, number] if word == "below" => (Direction::Below, number),
        _ => bail!("write the threshold like `above 5` or `below 210`, without a unit"),
    };
    match number.parse::<f64>() {
        Ok(threshold) if threshold.is_finite() => Ok(Alarm::new(metric, direction, threshold)),
        _ => {
            bail!("{number:?} is not a threshold: give a number of {}, such as 2.5", metric.unit())
        }
    }
}

async fn add(session: &mut Session, alarm: Alarm) -> Result<Vec<StoredAlarm>> {
    session.write_alarms(&[alarm]).await?;
    Ok(session.alarms().await?.into_iter().filter(|stored| stored.alarm == alarm).collect())
}

async fn remove(session: &mut Session, ids: &[u64]) -> Result<Vec<StoredAlarm>> {
    let mut alarms = session.alarms().await?;
    alarms.retain(|stored| ids.contains(&stored.id));
    for id in ids {
        let exists = alarms.iter().any(|stored| stored.id == *id);
        ensure!(exists, "there is no alarm {id}, so none was removed: see `standby alarm list`");
    }
    for stored in &alarms {
        session.remove_alarm(stored.id).await?;
    }
    Ok(alarms)
}
