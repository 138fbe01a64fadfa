//! The page's totals and its table, from the same code as `standby average`.

use std::{collections::BTreeSet, ops::Range};

use anyhow::{Context, Result, anyhow};
use serde::{Deserialize, Serialize};
use standby_client::Session;
use standby_meter_client::{Bucket, MeterSession, Period, Selection, TimeZone, between, series};

use crate::{
    cost::{Bill, Cost},
    extent::{END_OF_TIME, Extent},
    series::Row,
    tariff,
};

const MAX_ROWS: usize = 750;
/// Looked at to find those rows.
const MAX_PERIODS: usize = 4_000;

#[derive(Deserialize)]
pub(super) struct Query {
    /// A range, or else so many `days` up to the last reading's end, or else everything.
    range: Option<(i64, i64)>,
    days: Option<u16>,
    device: Option<String>,
    period: String,
    timezone: String,
}

#[derive(Serialize)]
pub(super) struct Figures {
    extent: Extent,
    whole: Bucket,
    #[serde(flatten)]
    cost: Option<Cost>,
    currency: Option<String>,
    rows: Vec<Row>,
    /// Earlier rows are left out.
    is_cut: bool,
}

/// None if there is no reading.
pub(super) async fn of(session: &mut Session, query: Query) -> Result<Option<Figures>> {
    let device = query.device.as_deref();
    let Some(extent) = Extent::of(session, device).await? else { return Ok(None) };
    let latest = |days| (extent.to - i64::from(days) * 86_400).max(extent.from);
    let (from, to) = query.range.unwrap_or((query.days.map_or(extent.from, latest), extent.to));
    let from = from.clamp(0, END_OF_TIME - 1);
    let range = from..to.clamp(from + 1, END_OF_TIME);
    let mut selection = Selection::between(range.start, range.end);
    selection.device.clone_from(&query.device);

    let zone = TimeZone::get(&query.timezone).unwrap_or_else(|_| TimeZone::system());
    let period = query.period.parse().map_err(|cause: String| anyhow!(cause))?;
    let months = series(session, &selection, Period::Month, &zone).await?;
    let (starts, edges) = periods(&months, &range, period, &zone)?;
    let mut buckets = between(session, &edges, device, extent.devices).await?;
    buckets.retain(|bucket| bucket.count > 0 && starts.contains(&bucket.from));
    let is_cut = buckets.drain(..buckets.len().saturating_sub(MAX_ROWS)).count() > 0
        || starts.len() == MAX_PERIODS;

    let tariff = tariff::stored(session).await?;
    let bill = tariff.as_ref().map(|tariff| Bill { tariff, extent, device });
    let cost = match &bill {
        Some(bill) => {
            // As for the command with no bounds, the first and the last day are charged whole.
            let mut charged = selection.clone();
            charged.from.take_if(|from| *from == extent.from);
            charged.to.take_if(|to| *to == extent.to);
            Some(bill.total(session, &charged).await?)
        }
        None => None,
    };
    let whole = session
        .buckets(&[range.start, range.end], device)
        .await?
        .pop()
        .context("an empty reply")?;
    let rows = Row::all(session, buckets, bill.as_ref()).await?;
    Ok(Some(Figures {
        extent,
        whole,
        cost,
        currency: tariff.and_then(|it| it.currency),
        rows,
        is_cut,
    }))
}

/// The starts and the edges of the last whole periods that meet the range, in those of its `months` that have readings.
fn periods(
    months: &[Bucket],
    range: &Range<i64>,
    period: Period,
    zone: &TimeZone,
) -> Result<(BTreeSet<i64>, Vec<i64>)> {
    let (mut starts, mut edges) = (BTreeSet::new(), BTreeSet::new());
    for month in months.iter().rev().filter(|month| month.count > 0) {
        let mut end = month.to.min(range.end);
        while end > month.from.max(range.start) && starts.len() < MAX_PERIODS {
            let (from, to) = period.around(end - 1, zone)?;
            end = from.max(0);
            starts.insert(end);
            edges.extend([end, to.min(END_OF_TIME)]);
        }
    }
    Ok((starts, Vec::from_iter(edges)))
}
