//! `standby delete`.

use anyhow::{Result, bail, ensure};
use standby_client::Client;
use standby_meter_client::MeterSession;
use standby_terminal::{output::counted, session::in_session};

use crate::times::SelectionArgs;

#[derive(clap::Args)]
#[command(mut_arg("from", |it| it.required(true)), mut_arg("to", |it| it.required(true)))]
pub struct Args {
    #[command(flatten)]
    selection: SelectionArgs,
    /// Delete them. Without this, they are only counted
    #[arg(long)]
    yes: bool,
}

pub async fn run(args: Args, client: Client) -> Result<()> {
    let selection = args.selection.selection()?;
    let [from, to] = [selection.from, selection.to]
        .map(|it| args.selection.zone.show(it.unwrap_or(0), "%F %T %Z"));
    in_session(&client, async |session| {
        if let Some(name) = &selection.device {
            let is_known = session.devices().await?.iter().any(|device| device.name == *name);
            ensure!(is_known, "no reading is of the device {name:?}, so none was deleted");
        }
        let count = session.average(&selection).await?.count;
        if !args.yes {
            bail!(
                "this would delete {} from {from} until {to} for good: add --yes to do it",
                counted(count, "reading")
            );
        }
        let deleted = session.delete_readings(&selection).await?.max(count);
        say!("Deleted {} from {from} until {to}.", counted(deleted, "reading"));
        Ok(())
    })
    .await
}
