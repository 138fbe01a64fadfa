//! The commands of someone who has a profile.

mod account;
mod alarm;
mod average;
mod connect;
mod dashboard;
mod export;
mod import;
mod key;
mod meter;
mod profile;
mod series;
mod sql;
mod times;
pub(crate) mod typed_time;
mod upload;
mod watch;
mod whole_file;

use anyhow::{Result, anyhow};
pub(crate) use average::describe as describe_average;
use standby_client::{Error, ErrorCode};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Check a file of meter readings, then store them
    Import(import::Args),
    /// Write out your readings as CSV, JSON or JSON Lines
    Export(export::Args),
    /// Print the mean of your readings, or their figures by hour, day or month
    Average(average::Args),
    /// Add, list and remove alarms, and list their crossings
    Alarm(alarm::Args),
    /// Show the crossings since you last looked, then each new one
    Watch(watch::Args),
    /// Serve a page with your chart and alarms, on this machine only
    Dashboard(dashboard::Args),
    /// Push the readings on standard input at intervals, and keep them while the service is away
    Meter(meter::Args),
    /// Run statements on your database in the SQL application, as one transaction
    Sql(sql::Args),
    /// Let a program that knows nothing of Standby use your instance, such as a libSQL client
    Connect(connect::Args),
    /// Rotate, add, list and revoke the keys that open your data
    Key(key::Args),
    /// Download, upload or erase your data, see its size, or renew your certificate
    Account(account::Args),
}

pub(crate) fn run(command: Command) -> Result<()> {
    let is_meters = !matches!(
        command,
        Command::Sql(_) | Command::Connect(_) | Command::Key(_) | Command::Account(_)
    );
    let outcome =
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            match command {
                Command::Import(args) => import::run(args).await,
                Command::Average(args) => average::run(args).await,
                Command::Export(args) => export::run(args).await,
                Command::Alarm(args) => alarm::run(args).await,
                Command::Watch(args) => watch::run(args).await,
                Command::Dashboard(args) => dashboard::run(args).await,
                Command::Meter(args) => meter::run(args).await,
                Command::Sql(args) => sql::run(args).await,
                Command::Connect(args) => connect::run(args).await,
                Command::Key(args) => key::run(args).await,
                Command::Account(args) => account::run(args).await,
            }
        });
    outcome.map_err(|error| {
        let mut codes = error.chain().filter_map(|cause| cause.downcast_ref::<Error>()?.code());
        match is_meters && codes.any(|code| code == ErrorCode::NotFound) {
            true => anyhow!(
                "that is a command of the smart meter, and this profile's service runs another \
                 application ({error:#}): see `standby sql` and `standby connect`"
            ),
            false => error,
        }
    })
}
