//! `VACUUM`, which the vault runs as a commit of its own.

use rusqlite::limits::Limit;
use standby_enclave_runtime::{Error, Request};

use crate::{
    fault::Fault,
    functions::{self, Counters},
    heap,
    limits::Limits,
    pragma::Settings,
    statement,
    tokens::tokens,
};

pub(crate) fn is_vacuum(sql: &str) -> bool {
    match Vec::from_iter(tokens(sql).filter(|token| token.text != ";").take(3))[..] {
        [verb] => verb.is_any(&["VACUUM"]),
        [verb, schema] => verb.is_any(&["VACUUM"]) && schema.is_any(&["main", "\"main\""]),
        _ => false,
    }
}

pub(crate) fn check(settings: &Settings) -> Result<(), Fault> {
    if settings.query_only { Err(statement::read_only()) } else { Ok(()) }
}

/// The caller has the turn to write.
pub(crate) fn run(request: &Request) -> Result<(), Error> {
    request.vacuum(|db, vacuum| {
        functions::resume(db, Counters::default())?;
        let limits = Limits::impose(db, request)?;
        // A stored reply, or a row of an uploaded file, may be longer than a statement can make one.
        db.set_limit(Limit::SQLITE_LIMIT_LENGTH, i32::MAX)?;
        limits.time(|| Ok(heap::limited(vacuum)?)).map_err(|fault| fault.explain().into())
    })
}
