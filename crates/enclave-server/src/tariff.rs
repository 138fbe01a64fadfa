//! `/v1/tariff`. The instance keeps it, and the client applies it, since that needs a calendar.

use serde::{Deserialize, Serialize};
use standby_enclave_runtime::{
    Error, ErrorCode, Reply, Request,
    rusqlite::{Connection, OptionalExtension, Result},
};

use crate::{devices::NoParameters, fields::Quantity, written::Written};

pub(crate) const MAX_BYTES: u64 = 64 << 10;
/// Made on first use: an instance of the first release would refuse one more migration.
const TABLE: &str =
    "CREATE TABLE IF NOT EXISTS tariff (id INTEGER PRIMARY KEY, json TEXT NOT NULL)";

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Tariff {
    currency: Option<String>,
    timezone: String,
    price: Quantity,
    export_price: Option<Quantity>,
    standing_charge: Option<Quantity>,
    #[serde(default)]
    rates: Vec<Rate>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Rate {
    from: Option<String>,
    to: Option<String>,
    days: Option<String>,
    months: Option<String>,
    since: Option<String>,
    until: Option<String>,
    price: Option<Quantity>,
    export_price: Option<Quantity>,
    standing_charge: Option<Quantity>,
}

#[derive(Serialize)]
struct Stored {
    tariff: Option<Tariff>,
}

pub(crate) fn write(request: &mut Request) -> Result<Reply, Error> {
    let json = serde_json::to_string(&request.json::<Tariff>()?)
        .map_err(|it| ErrorCode::Internal.because(it))?;
    let (written, receipt) = request.write(|db| {
        db.execute_batch(TABLE)?;
        Ok(db.execute("REPLACE INTO tariff VALUES (0, ?)", [json])?)
    })?;
    Ok(Reply::json(&Written { written, receipt }))
}

pub(crate) fn read(request: &mut Request) -> Result<Reply, Error> {
    let NoParameters {} = request.query()?;
    let tariff =
        request.read(|db| Ok(stored(db)?))?.map(|json| serde_json::from_str(&json)).transpose();
    let tariff = tariff.map_err(|_| {
        ErrorCode::BadRequest.because("the stored tariff cannot be read: set it again")
    })?;
    Ok(Reply::json(&Stored { tariff }))
}

pub(crate) fn remove(request: &mut Request) -> Result<Reply, Error> {
    let NoParameters {} = request.query()?;
    let (written, receipt) = request.write(|db| {
        Ok(if stored(db)?.is_some() { db.execute("DELETE FROM tariff", [])? } else { 0 })
    })?;
    Ok(Reply::json(&Written { written, receipt }))
}

fn stored(db: &Connection) -> Result<Option<String>> {
    if !db.table_exists(None, "tariff")? {
        return Ok(None);
    }
    db.query_row("SELECT json FROM tariff", [], |row| row.get(0)).optional()
}
