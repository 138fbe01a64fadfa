//! The commands of someone who has a profile.

mod account;
mod average;
mod import;
mod key;
mod profile;
mod times;

use anyhow::Result;
pub(crate) use average::describe as describe_average;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Check a file of meter readings, then store them
    Import(import::Args),
    /// Print the mean of your readings
    Average(average::Args),
    /// Rotate, add, list and revoke the keys that open your data
    Key(key::Args),
    /// Download or erase your data, or renew your certificate
    Account(account::Args),
}

pub(crate) fn run(command: Command) -> Result<()> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        match command {
            Command::Import(args) => import::run(args).await,
            Command::Average(args) => average::run(args).await,
            Command::Key(args) => key::run(args).await,
            Command::Account(args) => account::run(args).await,
        }
    })
}
