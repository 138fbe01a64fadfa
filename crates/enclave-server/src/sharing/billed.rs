//! Which readings a household's bills have covered, so that a later share does not cut one in two.
//! The service could not keep part of a bill, and would have to drop it whole.

use std::ops::Range;

use jiff::Timestamp;
use standby_enclave_runtime::{
    Error, ErrorCode, Share,
    rusqlite::{Connection, OptionalExtension, Result},
};

/// Made on first use: an instance of the first release would refuse one more migration.
const TABLE: &str = "CREATE TABLE IF NOT EXISTS billed (
    service TEXT, first INTEGER, last INTEGER NOT NULL, PRIMARY KEY (service, first)) WITHOUT ROWID";

/// The bill of `month` now runs from the reading at `first` to that at `last`.
pub(super) fn note(
    db: &Connection,
    share: &Share,
    month: &Range<i64>,
    (first, last): (i64, i64),
) -> Result<()> {
    let service = share.service().name().as_str();
    db.execute(
        "DELETE FROM billed WHERE service = ? AND last >= ? AND first < ?",
        (service, month.start, month.end),
    )?;
    db.execute("INSERT INTO billed VALUES (?, ?, ?)", (service, first, last)).map(drop)
}

/// Refuses a share that begins or ends among the readings of one bill.
pub(super) fn check(db: &Connection, share: &Share) -> Result<(), Error> {
    db.execute_batch(TABLE)?;
    let (service, span) = (share.service().name(), share.span());
    let cut = db.query_row(
        "SELECT first, last + 1 FROM billed
         WHERE service = ?1 AND (first < ?2 AND ?2 <= last OR first < ?3 AND ?3 <= last)",
        (service.as_str(), span.start, span.end),
        |row| Ok([row.get(0)?, row.get(1)?]),
    );
    let Some([from, to]) =
        cut.optional()?.map(|times| times.map(|it| Timestamp::from_second(it).unwrap_or_default()))
    else {
        return Ok(());
    };
    let cause = format!(
        "{service} has one bill for the readings from {from} until {to}, so a share cannot begin or \
         end between those times: choose one of them, or an earlier or a later one"
    );
    Err(ErrorCode::BadRequest.because(cause).into())
}
