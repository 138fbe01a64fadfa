//! `/v1/tariff`: a household's own prices, or those that a billing service publishes.

use serde::Serialize;
use standby_enclave_runtime::{
    Bus, Error, ErrorCode, Reply, Request, UserName,
    rusqlite::{Connection, OptionalExtension},
};
use standby_tariff::Tariff;

use crate::{devices::NoParameters, written::Written};

pub(crate) const MAX_BYTES: u64 = 64 << 10;
pub(crate) const TOPIC: &str = "tariff";
/// Made on first use: an instance of the first release would refuse one more migration. An
/// account's own has an empty `service`.
const TABLE: &str = "CREATE TABLE IF NOT EXISTS tariffs (service TEXT PRIMARY KEY, json TEXT NOT NULL) WITHOUT ROWID";

#[derive(Default, Serialize)]
struct Stored {
    tariff: Option<Tariff>,
    #[serde(skip_serializing_if = "Option::is_none")]
    service: Option<UserName>,
}

pub(crate) fn write(request: &mut Request) -> Result<Reply, Error> {
    let tariff = checked(request.json()?)?;
    replace_own(request, Some(tariff))
}

pub(crate) fn remove(request: &mut Request) -> Result<Reply, Error> {
    let NoParameters {} = request.query()?;
    replace_own(request, None)
}

pub(crate) fn read(request: &mut Request) -> Result<Reply, Error> {
    let NoParameters {} = request.query()?;
    // With one, a client would ask for the energy of each price's hours.
    let is_hidden = request.guest_scope().is_some();
    let found = request.read(|db| if is_hidden { Ok(None) } else { in_force(&request.bus(db)) })?;
    Ok(Reply::json(&found.unwrap_or_default()))
}

fn in_force(bus: &Bus) -> Result<Option<Stored>, Error> {
    let services = bus.shares()?.into_iter().map(|share| Some(share.service().name().clone()));
    for service in std::iter::once(None).chain(services) {
        if let tariff @ Some(_) = stored(bus.db(), service.as_ref())? {
            return Ok(Some(Stored { tariff, service }));
        }
    }
    Ok(None)
}

fn replace_own(request: &Request, tariff: Option<Tariff>) -> Result<Reply, Error> {
    let (written, receipt) = request.write(|db| {
        let bus = request.bus(db);
        if bus.service().is_ok() {
            bus.publish_latest(TOPIC, &tariff)?;
        }
        store(db, None, tariff.as_ref())
    })?;
    Ok(Reply::json(&Written { written, receipt }))
}

/// As that of `service`, or else as the account's own. Returns how many rows that changed.
pub(crate) fn store(
    db: &Connection,
    service: Option<&UserName>,
    tariff: Option<&Tariff>,
) -> Result<usize, Error> {
    let service = service.map_or("", UserName::as_str);
    Ok(match tariff {
        Some(tariff) => {
            db.execute_batch(TABLE)?;
            db.execute(
                "REPLACE INTO tariffs VALUES (?, ?)",
                (service, serde_json::json!(tariff).to_string()),
            )?
        }
        None if db.table_exists(None, "tariffs")? => {
            db.execute("DELETE FROM tariffs WHERE service = ?", [service])?
        }
        None => 0,
    })
}

pub(crate) fn stored(db: &Connection, service: Option<&UserName>) -> Result<Option<Tariff>, Error> {
    if !db.table_exists(None, "tariffs")? {
        return Ok(None);
    }
    let mut select = db.prepare_cached("SELECT json FROM tariffs WHERE service = ?")?;
    let json: Option<String> =
        select.query_row([service.map_or("", UserName::as_str)], |row| row.get(0)).optional()?;
    let unreadable =
        |_| ErrorCode::BadRequest.because("the stored tariff cannot be read: set it again");
    json.map(|json| checked(serde_json::from_str(&json).map_err(unreadable)?)).transpose()
}

pub(crate) fn checked(tariff: Tariff) -> Result<Tariff, Error> {
    Ok(tariff
        .checked()
        .map_err(|error| ErrorCode::BadRequest.because(format!("tariff: {error:#}")))?)
}
