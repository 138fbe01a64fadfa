//! `standby enclave`.

use std::path::PathBuf;

use anyhow::Result;

use crate::serve::LaunchArgs;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Print the entry in the policy's `enclaves` for a wrapper in simulation mode
    Measure {
        /// The `trust` directory that the wrapper is given
        #[arg(long, value_name = "DIR")]
        trust: PathBuf,
        #[command(flatten)]
        launch: LaunchArgs,
    },
}

pub(super) fn run(command: Command) -> Result<()> {
    match command {
        Command::Measure { trust, launch } => {
            say!("{{ mrenclave = \"{}\" }}", launch.prepare(&trust)?.simulated_measurement()?);
        }
    }
    Ok(())
}
