//! What the routes of the services have in common.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use standby_enclave_runtime::{ApiError, Error, Reply, Request};

use crate::fields::{self, Timestamp};

pub(super) const PATH: &str = "/v1/report";
pub(super) const PAGE: usize = 2_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Query {
    from: Option<Timestamp>,
    to: Option<Timestamp>,
    cursor: Option<String>,
}

#[derive(Serialize)]
struct Page<'a, T> {
    kind: &'a str,
    rows: Vec<T>,
    next: Option<String>,
}

/// The periods that are asked for, by their starts, and where the last page ended.
pub(super) fn asked(request: &Request) -> Result<(Range<i64>, Option<String>), Error> {
    let Query { from, to, cursor } = request.query()?;
    Ok((fields::range(from, to)?, cursor.filter(|cursor| !cursor.is_empty())))
}

/// Each row comes with the cursor that goes on after it.
pub(super) fn page<T: Serialize>(kind: &str, rows: Vec<(String, T)>) -> Reply {
    let next = rows.get(PAGE - 1).map(|(cursor, _)| cursor.clone());
    Reply::json(&Page { kind, rows: rows.into_iter().map(|(_, row)| row).collect(), next })
}

pub(super) fn bad_cursor() -> ApiError {
    standby_enclave_runtime::ErrorCode::BadRequest
        .because("cursor: give the `next` of the page before")
}
