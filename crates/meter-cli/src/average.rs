//! `standby average`.

use anyhow::Result;
use serde::Serialize;
use standby_client::{Client, Session};
use standby_meter_client::{Average, MeterSession, Metric, Period, Selection};
use standby_terminal::{output, session::in_session};

use crate::{
    cost::{Bill, Cost},
    extent::Extent,
    series::{self, ROUGH, Row},
    tariff::{self, Tariff},
    times::SelectionArgs,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: SelectionArgs,
    /// A row of mean, minimum, maximum and energy for each hour, day, week, month or year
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
}

#[derive(Serialize)]
struct Overall {
    #[serde(flatten)]
    average: Average,
    #[serde(flatten)]
    cost: Option<Cost>,
}

pub async fn run(args: Args, client: Client) -> Result<()> {
    let (selection, zone) = (args.selection.selection()?, &args.selection.zone);
    in_session(&client, async |session| {
        let tariff = tariff::stored(session).await?;
        let bill = bill(session, tariff.as_ref(), &selection).await?;
        let currency = tariff.as_ref().map(|it| it.currency.as_deref().unwrap_or_default());
        let Some(period) = args.by else {
            let cost = match &bill {
                Some(bill) => Some(bill.total(session, &selection).await?),
                None => currency.map(|_| Cost::default()),
            };
            let overall = Overall { average: session.average(&selection).await?, cost };
            if args.json {
                output::json(&overall)
            } else {
                overall.print(currency)
            }
            return Ok(());
        };
        let buckets =
            standby_meter_client::series(session, &selection, period, &zone.get()).await?;
        let rows = Row::all(session, buckets, bill.as_ref()).await?;
        match (args.csv, args.json) {
            (true, _) => series::csv(&rows, zone, currency.is_some()),
            (_, true) => series::json(&rows, zone),
            _ => series::table(&rows, period, args.metric.unwrap_or(Metric::Power), zone, currency),
        }
        Ok(())
    })
    .await
}

async fn bill<'a>(
    session: &mut Session,
    tariff: Option<&'a Tariff>,
    of: &'a Selection,
) -> Result<Option<Bill<'a>>> {
    let (Some(tariff), device) = (tariff, of.device.as_deref()) else { return Ok(None) };
    Ok(Extent::of(session, device).await?.map(|extent| Bill { tariff, extent, device }))
}

impl Overall {
    fn print(&self, currency: Option<&str>) {
        let cost = self.cost.and_then(|it| it.amount).zip(currency);
        let cost = cost
            .map(|(amount, currency)| format!(", cost {amount:.2} {currency}"))
            .unwrap_or_default();
        say!("{}{}", describe(&self.average), cost.trim_end());
        if self.cost.is_some_and(|it| it.is_rough) {
            note!("{ROUGH}");
        }
    }
}

pub fn describe(average: &Average) -> String {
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
