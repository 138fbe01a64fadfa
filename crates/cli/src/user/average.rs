//! `standby average`.

use anyhow::Result;
use standby_meter_client::{Average, MeterSession, Metric, Period};

use super::{
    profile::{ProfileArg, in_session},
    series,
    times::SelectionArgs,
};
use crate::output;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    selection: SelectionArgs,
    /// A row of mean, minimum, maximum and energy for each hour, day, month or year
    #[arg(long, value_name = "PERIOD")]
    by: Option<Period>,
    /// What the table of --by shows: power, tension or impedance [default: power]
    #[arg(long, requires = "by", conflicts_with_all = ["csv", "json"])]
    metric: Option<Metric>,
    /// Print the rows of --by as CSV
    #[arg(long, requires = "by", conflicts_with = "json")]
    csv: bool,
    /// Print the API's reply, or the rows of --by
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    profile: ProfileArg,
}

pub(super) async fn run(args: Args) -> Result<()> {
    let selection = args.selection.selection()?;
    if let Some(period) = args.by {
        let zone = &args.selection.zone;
        let buckets = in_session(&args.profile.client()?, async |session| {
            Ok(standby_meter_client::series(session, &selection, period, &zone.get()).await?)
        })
        .await?;
        match (args.csv, args.json) {
            (true, _) => series::csv(&buckets, zone),
            (_, true) => series::json(&buckets, zone),
            _ => series::table(&buckets, period, args.metric.unwrap_or(Metric::Power), zone),
        }
        return Ok(());
    }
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
