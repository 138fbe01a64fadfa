//! `standby average`.

use anyhow::Result;
use standby_meter_client::{Average, MeterSession};

use super::{
    profile::{ProfileArg, in_session},
    times::SelectionArgs,
};
use crate::output;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    selection: SelectionArgs,
    /// Print the API's reply
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    profile: ProfileArg,
}

pub(super) async fn run(args: Args) -> Result<()> {
    let selection = args.selection.selection()?;
    let average = in_session(&args.profile.client()?, async |session| {
        Ok(session.average(&selection).await?)
    })
    .await?;
    if args.json {
        output::json(&average)
    } else {
        say!("{}", describe(&average))
    }
    Ok(())
}

pub(crate) fn describe(average: &Average) -> String {
    let means =
        [(average.power, 6, "kW"), (average.tension, 2, "V"), (average.impedance, 2, "ohms")];
    let means = means
        .into_iter()
        .filter_map(|(mean, digits, unit)| Some(format!(", {:.digits$} {unit}", mean?)));
    format!(
        "{} reading{}{}",
        average.count,
        if average.count == 1 { "" } else { "s" },
        means.collect::<String>()
    )
}
