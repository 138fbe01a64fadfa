//! `POST /v1/metrics/series`. The client brings the buckets' edges, and with them its calendar.

use serde::{Deserialize, Serialize};
use standby_enclave_runtime::{Error, ErrorCode, Reply, Request, rusqlite::Connection};

use crate::{
    coarse::Coarse,
    devices,
    fields::{Device, Timestamp},
    rollups,
    totals::{self, Spread, Totals},
};

pub(crate) const MAX_BYTES: u64 = 64 << 10;
const MAX_BUCKETS: usize = 2_000;
/// Of buckets times devices.
const MAX_WORK: usize = 50_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Query {
    edges: Vec<Timestamp>,
    device: Option<Device>,
}

#[derive(Serialize)]
struct Series {
    buckets: Vec<Bucket>,
}

#[derive(Serialize)]
pub(crate) struct Bucket {
    from: i64,
    to: i64,
    count: i64,
    power: Option<Summary>,
    impedance: Option<Summary>,
    tension: Option<Summary>,
    energy: Option<f64>,
    exported: Option<f64>,
    untimed: i64,
}

#[derive(Serialize)]
struct Summary {
    mean: f64,
    min: f64,
    max: f64,
}

pub(crate) fn query(request: &mut Request) -> Result<Reply, Error> {
    let Query { edges, device } = request.json()?;
    let edges: Vec<i64> = edges.iter().map(|edge| edge.0).collect();
    if edges.len() < 2 || !edges.is_sorted_by(|a, b| a < b) {
        let cause = "edges: give two or more times, each later than the one before";
        return Err(ErrorCode::BadRequest.because(cause).into());
    }
    let buckets = request.read(|db| match Coarse::of(request, db, device.as_ref())? {
        Some(coarse) => only_totals(db, &edges, &coarse),
        None => buckets(db, &edges, device.as_ref()),
    })?;
    Ok(Reply::json(&Series { buckets }))
}

/// A minimum or a maximum is one reading, and no total.
fn only_totals(db: &Connection, edges: &[i64], coarse: &Coarse) -> Result<Vec<Bucket>, Error> {
    let allowed = edges.iter().map(|edge| coarse.edge(*edge)).collect::<Result<Vec<_>, _>>()?;
    let strip = |(bucket, edges): (Bucket, &[i64])| {
        let (power, impedance, tension) = Default::default();
        Bucket { from: edges[0], to: edges[1], power, impedance, tension, ..bucket }
    };
    Ok(buckets(db, &allowed, None)?.into_iter().zip(edges.windows(2)).map(strip).collect())
}

pub(crate) fn buckets(
    db: &Connection,
    edges: &[i64],
    device: Option<&Device>,
) -> Result<Vec<Bucket>, Error> {
    let devices = devices::chosen(db, device)?;
    let most = MAX_BUCKETS.min(MAX_WORK / devices.len().max(1));
    if edges.len() > most + 1 {
        let cause = format!("edges: ask for at most {most} buckets at a time");
        return Err(ErrorCode::TooLarge.because(cause).into());
    }
    let bucket = |edges: &[i64]| {
        Ok(Bucket::new(edges[0], edges[1], rollups::together(db, &devices, edges[0]..edges[1])?))
    };
    edges.windows(2).map(bucket).collect()
}

impl Bucket {
    fn new(from: i64, to: i64, totals: Totals) -> Self {
        let summary = |spread: Spread| {
            Some(Summary { mean: spread.mean()?, min: spread.min, max: spread.max })
        };
        let [power, impedance, tension] = totals.metrics.map(summary);
        let kwh = |energy: f64| (totals.timed > 0).then_some(totals::kwh(energy));
        Self {
            from,
            to,
            count: totals.count,
            power,
            impedance,
            tension,
            energy: kwh(totals.imported - totals.exported),
            exported: kwh(totals.exported),
            untimed: totals.metrics[0].count - totals.timed,
        }
    }
}
