//! `standby service`: the owner makes one, and its utility runs it.

use anyhow::Result;

use crate::{
    owner::services,
    user::{self, utility},
};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// As the owner: make a service that users can share with. It cannot be changed afterwards
    Add(services::Args),
    /// As its utility: close the periods that are over, which releases their totals for good
    Close(utility::CloseArgs),
    /// As its utility: print its bills, its totals or its crossings
    Report(utility::ReportArgs),
}

pub(crate) fn run(command: Command) -> Result<()> {
    match command {
        Command::Add(args) => services::add(args),
        Command::Close(args) => user::on_this_thread(utility::close(args)),
        Command::Report(args) => user::on_this_thread(utility::report(args)),
    }
}
