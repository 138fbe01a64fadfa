//! A user's consents, as their vault keeps them.

use standby_proto::{UserName, api::ErrorCode};
use standby_vault::rusqlite::{self, Connection, Row, types::Type};

use super::{Service, Share, outbox, sent, topics, wire::Stream};
use crate::error::Error;

/// That have not ended.
const MAX_SHARES: usize = 16;
/// No account has this epoch, so a share of it waits to be confirmed.
const NO_EPOCH: u64 = 0;

/// An upload drops every table that is named so, and a quota does not count them.
const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS _standby_app_shares(
        service TEXT PRIMARY KEY, charter TEXT NOT NULL, since INTEGER NOT NULL, until INTEGER,
        epoch INTEGER NOT NULL, version INTEGER NOT NULL, has_ended INTEGER NOT NULL,
        service_epoch INTEGER, delivered INTEGER NOT NULL, listed INTEGER NOT NULL
    ) WITHOUT ROWID";

pub(crate) struct Stored {
    pub(crate) share: Share,
    pub(super) stream: Stream,
    pub(crate) has_ended: bool,
    /// As its last answer gave it.
    pub(super) service_epoch: Option<u64>,
    /// How many messages it has confirmed.
    pub(crate) delivered: i64,
}

impl Stored {
    /// A consent counts only in the epoch in which it was given, since a restore also brings back
    /// those that were ended.
    pub(crate) fn is_active(&self, epoch: u64) -> bool {
        !self.has_ended && self.stream.0 == epoch
    }
}

/// Whether the user has ever shared.
pub(crate) fn exist(db: &Connection) -> rusqlite::Result<bool> {
    db.table_exists(Some("main"), "_standby_app_shares")
}

pub(crate) fn all(db: &Connection) -> Result<Vec<Stored>, Error> {
    select(db, None)
}

pub(crate) fn find(db: &Connection, service: &UserName) -> Result<Option<Stored>, Error> {
    Ok(select(db, Some(service))?.pop())
}

/// Begins a stream, in place of any earlier one to that service.
pub(crate) fn add(db: &Connection, share: &Share, stream: Stream) -> Result<(), Error> {
    let name = share.service.name();
    if all(db)?.iter().filter(|it| !it.has_ended && it.share.service.name() != name).count()
        >= MAX_SHARES
    {
        let cause = format!("a user shares with at most {MAX_SHARES} services: revoke one first");
        return Err(ErrorCode::TooLarge.because(cause).into());
    }
    insert(db, share, stream, false)?;
    topics::unsubscribe(db, name)?;
    outbox::withdraw(db, name)
}

pub(crate) fn end(db: &Connection, service: &UserName) -> Result<(), Error> {
    db.execute(
        "UPDATE _standby_app_shares SET has_ended = 1 WHERE service = ?",
        [service.as_str()],
    )?;
    outbox::withdraw(db, service)
}

/// Puts the shares of the database that an upload has replaced into the new one, to be confirmed.
pub(crate) fn carry_over(db: &Connection, shares: &[Stored]) -> Result<(), Error> {
    shares.iter().try_for_each(|it| insert(db, &it.share, (NO_EPOCH, 0), it.has_ended))
}

pub(super) fn note_epoch(db: &Connection, service: &UserName, epoch: u64) -> Result<(), Error> {
    let update = "UPDATE _standby_app_shares SET service_epoch = ? WHERE service = ?";
    Ok(db.execute(update, (epoch.cast_signed(), service.as_str())).map(drop)?)
}

fn insert(
    db: &Connection,
    share: &Share,
    (epoch, version): Stream,
    has_ended: bool,
) -> Result<(), Error> {
    // On first use, since an instance of the first release would refuse one more migration.
    for schema in [SCHEMA, outbox::SCHEMA, sent::SCHEMA, topics::SUBSCRIPTIONS] {
        db.execute_batch(schema)?;
    }
    let (name, charter) =
        (share.service.name().as_str(), serde_json::json!(share.service.charter).to_string());
    db.execute(
        "INSERT INTO _standby_app_shares VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, NULL, 0, 0)
         ON CONFLICT DO UPDATE SET (charter, since, until, epoch, version, has_ended, service_epoch)
             = (?2, ?3, ?4, ?5, ?6, ?7, NULL)",
        (
            name,
            charter,
            share.from,
            share.until,
            epoch.cast_signed(),
            version.cast_signed(),
            has_ended,
        ),
    )?;
    Ok(())
}

fn select(db: &Connection, only: Option<&UserName>) -> Result<Vec<Stored>, Error> {
    if !exist(db)? {
        return Ok(Vec::new());
    }
    let mut select =
        db.prepare_cached("SELECT * FROM _standby_app_shares WHERE ?1 IS NULL OR service = ?1")?;
    let rows = select.query_map([only.map(UserName::as_str)], read)?;
    Ok(rows.collect::<Result<_, _>>()?)
}

fn read(row: &Row) -> rusqlite::Result<Stored> {
    let damaged = |cause| rusqlite::Error::FromSqlConversionFailure(0, Type::Text, cause);
    let name = row.get_ref(0)?.as_str()?.parse::<UserName>().map_err(|it| damaged(it.into()))?;
    let charter =
        serde_json::from_str(row.get_ref(1)?.as_str()?).map_err(|it| damaged(it.into()))?;
    let unsigned = |at| row.get(at).map(i64::cast_unsigned);
    Ok(Stored {
        share: Share {
            service: Service::new(name, charter),
            from: row.get(2)?,
            until: row.get(3)?,
        },
        stream: (unsigned(4)?, unsigned(5)?),
        has_ended: row.get(6)?,
        service_epoch: row.get::<_, Option<i64>>(7)?.map(i64::cast_unsigned),
        delivered: row.get(8)?,
    })
}
