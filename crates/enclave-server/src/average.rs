//! `GET /v1/metrics/average`.

use serde::{Deserialize, Serialize};
use standby_enclave_runtime::{Error, Reply, Request};

use crate::{
    devices,
    fields::{self, Device, Timestamp},
    rollups,
    totals::{Spread, Totals},
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Query {
    from: Option<Timestamp>,
    to: Option<Timestamp>,
    device: Option<Device>,
}

#[derive(Serialize)]
struct Average {
    count: i64,
    power: Option<f64>,
    impedance: Option<f64>,
    tension: Option<f64>,
}

pub(crate) fn query(request: &mut Request) -> Result<Reply, Error> {
    let Query { from, to, device } = request.query()?;
    let range = fields::range(from, to)?;
    let totals = request.read(|db| {
        let mut totals = Totals::default();
        for (id, _) in devices::chosen(db, device.as_ref())? {
            totals += rollups::totals(db, id, range.clone())?;
        }
        Ok(totals)
    })?;
    let [power, impedance, tension] = totals.metrics.map(Spread::mean);
    Ok(Reply::json(&Average { count: totals.count, power, impedance, tension }))
}
