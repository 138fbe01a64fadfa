//! The `standby` command: arguments, output, and wiring the parts together.

#[macro_use]
mod output;

mod dev;
mod owner;
mod serve;
mod user;

mod application;
mod gramine;
mod listen;
mod load;
mod logging;
mod shutdown;
mod status;
mod store;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

/// A process, an enclave and an encrypted database for each user, from a pool that waits ready.
///
/// With no command, it runs `standby dev`.
#[derive(Parser)]
#[command(name = "standby", version, args_conflicts_with_subcommands = true, after_help = EXAMPLES)]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten, next_help_heading = "Options of dev")]
    dev: dev::Args,
}

const EXAMPLES: &str = "\
Examples:
  standby dev                      Run everything here, in simulation mode
  standby user add bob             Enrol a user of that
  standby import readings.csv --profile .standby/users/bob/customer
  standby average --from 2024-01-01 --profile .standby/users/bob/customer";

#[derive(Subcommand)]
enum Command {
    /// Run the authority, the router and wrappers on this machine, in simulation mode
    Dev(dev::Args),
    /// Show the pools
    Status(status::Args),
    /// Drive a deployment with simulated customers or meters, and check its answers
    Load(load::Args),
    #[command(flatten)]
    User(user::Command),
    #[command(flatten)]
    Owner(owner::Command),
    #[command(flatten)]
    Serve(serve::Command),
    /// Become a simulated instance. Only a wrapper runs this
    #[command(hide = true)]
    Instance {
        #[arg(default_value = "meter")]
        app: application::BuiltIn,
    },
}

fn main() -> ExitCode {
    let Arguments { command, dev } = Arguments::parse();
    match run(command.unwrap_or(Command::Dev(dev))) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            note!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(command: Command) -> Result<()> {
    if !matches!(command, Command::Instance { .. }) {
        logging::start()?;
    }
    match command {
        Command::Instance { app } => app.run(),
        Command::Dev(args) => serve::on_every_core(dev::run(args)),
        Command::Status(args) => status::run(&args),
        Command::Load(args) => serve::on_every_core(load::run(args)),
        Command::User(command) => user::run(command),
        Command::Owner(command) => owner::run(command),
        Command::Serve(command) => serve::run(command),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_two_arguments_clash() {
        <super::Arguments as clap::CommandFactory>::command().debug_assert();
    }
}
