//! Why a statement failed.

use std::{io, time::Duration};

use standby_enclave_runtime::{ApiError, ErrorCode, MAX_SCHEMA_BYTES, clipped};

use crate::{
    heap,
    limits::{MAX_RESULT_BYTES, MAX_VALUE_BYTES},
};

pub(crate) enum Fault {
    Refused(String),
    Sqlite(rusqlite::Error),
    /// With the time that it had.
    Late(Duration),
    LongResult,
    FullSchema,
}

impl Fault {
    pub(crate) fn refused<T>(why: impl Into<String>) -> Result<T, Self> {
        Err(Self::Refused(why.into()))
    }

    pub(crate) fn at(self, index: usize) -> ApiError {
        let ApiError { code, message, .. } = self.explain();
        code.because(format!("statements[{index}]: {message}"))
    }

    /// None is `internal`, which a client would retry. If storage failed, the vault reports that.
    pub(crate) fn explain(self) -> ApiError {
        use ErrorCode::{BadRequest, TooLarge};
        let over = |what: &str, bytes: i64, remedy: &str| {
            (TooLarge, format!("{what} over the limit of {} MiB{remedy}", bytes >> 20))
        };
        let (code, cause) = match self {
            Self::Refused(cause) => (BadRequest, cause),
            Self::Late(limit) => {
                (BadRequest, format!("the request ran over the time limit of {limit:?}"))
            }
            Self::LongResult => over(
                "the results are",
                MAX_RESULT_BYTES as i64,
                ": fetch fewer rows with LIMIT, or a part of a long value with substr",
            ),
            Self::FullSchema => {
                over("the schema's memory is", MAX_SCHEMA_BYTES as i64, ": drop some views first")
            }
            Self::Sqlite(error) => match error.sqlite_error_code() {
                Some(rusqlite::ErrorCode::OutOfMemory) => over(
                    "it needs memory",
                    heap::limit(),
                    ": use fewer large values at once, or a smaller schema",
                ),
                Some(rusqlite::ErrorCode::TooBig) => {
                    over("a value or a row is", MAX_VALUE_BYTES.into(), "")
                }
                _ => (BadRequest, describe(error)),
            },
        };
        code.because(clipped(cause))
    }
}

fn describe(error: rusqlite::Error) -> String {
    let message = match error {
        rusqlite::Error::SqlInputError { msg, .. } => msg,
        other => other.to_string(),
    };
    if message.starts_with("not authorized") {
        format!("{message}: extensions, most pragmas and Standby's own tables are not allowed")
    } else if message.starts_with("unrecognized token: \"'") {
        format!("a quote is never closed, so the text may be cut short: {message}")
    } else {
        message
    }
}

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Self {
        Self::Sqlite(error)
    }
}

impl From<io::Error> for Fault {
    fn from(_: io::Error) -> Self {
        Self::LongResult
    }
}
