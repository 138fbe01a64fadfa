//! `GET /v1/metrics/average`.

use serde::{Deserialize, Serialize};
use standby_enclave_runtime::{Error, Reply, Request};

use crate::{
    coarse::Coarse,
    devices,
    fields::{self, Device, Timestamp},
    rollups,
    totals::Spread,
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
    let mut range = fields::range(from, to)?;
    let totals = request.read(|db| {
        if let Some(coarse) = Coarse::of(request, db, device.as_ref())? {
            range = coarse.edge(range.start)?..coarse.edge(range.end)?;
        }
        Ok(rollups::together(db, &devices::chosen(db, device.as_ref())?, range)?)
    })?;
    let [power, impedance, tension] = totals.metrics.map(Spread::mean);
    let [impedance, tension] =
        [impedance, tension].map(|it| it.filter(|_| request.guest_scope().is_none()));
    Ok(Reply::json(&Average { count: totals.count, power, impedance, tension }))
}
