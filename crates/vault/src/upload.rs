//! A plain SQLite file as a user's new database: what it must be, and what is done to it.

use rusqlite::Connection;

use crate::{
    blob::{PAGE, Page},
    error::Error,
    guests,
    memory::{MAX_SCHEMA_BYTES, schema_is_over},
    sql::{APPLICATIONS_PREFIX, Sql, is_reserved},
};

/// What a download has beside its user's data.
const OURS: [&str; 4] =
    [guests::TABLE, "_standby_history", "_standby_replies", "_standby_replies_kept"];

/// Checks the first page, and returns how many pages it says that there are, if it says.
pub(crate) fn accept_header(page: &mut Page) -> Result<Option<u32>, Error> {
    if !page.starts_with(b"SQLite format 3\0") {
        return Err(refuse("is not a SQLite database"));
    }
    if page[16..18] != (PAGE as u16).to_be_bytes() || page[20] != 0 || page[52..56] != [0; 4] {
        return Err(refuse(
            "needs pages of 4096 bytes, with none reserved and no auto_vacuum: `standby account \
             upload` converts it",
        ));
    }
    // A vault has no write-ahead log.
    page[18..20].fill(1);
    Ok((page[24..28] == page[92..96]).then(|| u32::from_be_bytes(page.as_chunks().0[7])))
}

/// In the upload's transaction: checks the file, drops another vault's tables, and brings the
/// application's up to date.
pub(crate) fn adopt(sql: &Sql, migrations: &[&str]) -> Result<(), Error> {
    let db = sql.unconfined();
    let verdict: String = db.query_row("PRAGMA main.quick_check(1)", [], |row| row.get(0))?;
    if verdict != "ok" {
        return Err(refuse(&format!("is damaged: {verdict}")));
    }
    if schema_is_over(db, MAX_SCHEMA_BYTES) {
        return Err(refuse("has a schema that takes too much memory: drop some of its views"));
    }
    for [kind, name, _] in schema(db)?.into_iter().filter(|[_, name, _]| is_reserved(name)) {
        if !OURS.contains(&&*name) && !name.starts_with(APPLICATIONS_PREFIX) {
            return Err(refuse(&format!(
                "has {name}, and names that start so are Standby's own: rename it"
            )));
        }
        db.execute_batch(&format!("DROP {kind} IF EXISTS main.\"{}\"", name.replace('"', "\"\"")))?;
    }
    if migrations.is_empty() {
        return Ok(());
    }
    let had: i32 = db.pragma_query_value(None, "user_version", |row| row.get(0))?;
    let Some(pending) =
        usize::try_from(had).ok().filter(|had| *had > 0).and_then(|had| migrations.get(had..))
    else {
        return Err(refuse(
            "is not a download of this application, or is one of a later version of it",
        ));
    };
    sql.migrate(pending, migrations.len() as u32)?;

    let (model, found) = (Connection::open_in_memory()?, schema(db)?);
    migrations.iter().try_for_each(|script| model.execute_batch(script))?;
    match schema(&model)?.into_iter().find(|wanted| !found.contains(wanted)) {
        Some([kind, name, _]) => {
            Err(refuse(&format!("lacks this application's {kind} {name}, or has changed it")))
        }
        None => Ok(()),
    }
}

pub(crate) fn refuse(fault: &str) -> Error {
    Error::Refused(format!("the file {fault}"))
}

/// The kind, the name and the definition of each object.
fn schema(db: &Connection) -> rusqlite::Result<Vec<[String; 3]>> {
    let mut objects = db.prepare(
        "SELECT type, name, sql FROM main.sqlite_schema
         WHERE sql NOT NULL AND type IN ('table', 'index', 'view', 'trigger')",
    )?;
    objects.query_map([], |row| Ok([row.get(0)?, row.get(1)?, row.get(2)?]))?.collect()
}
