//! A statement's error as a client gets it, or one that ends the whole request.

use rusqlite::ErrorCode as Sqlite;
use serde::Serialize;
use standby_enclave_runtime::{Error, ErrorCode};

use super::baton::MAX_IDLE;
use crate::fault::Fault;

pub(super) enum Failure {
    Statement(Refusal),
    Request(Error),
}

#[derive(Serialize)]
pub(super) struct Refusal {
    pub(super) message: String,
    pub(super) code: &'static str,
}

pub(super) const CONSTRAINT: &str = "SQLITE_CONSTRAINT";

impl Failure {
    pub(super) fn new(code: &'static str, message: impl Into<String>) -> Self {
        Self::Statement(Refusal { message: message.into(), code })
    }

    pub(super) fn aborted() -> Self {
        let message = format!(
            "the transaction has been rolled back, since it was idle for {MAX_IDLE:?}, passed a \
             limit, was a guest's and spanned two requests, or its instance ended: send ROLLBACK, \
             and begin again"
        );
        Self::new("TRANSACTION_TIMEOUT", message)
    }

    pub(super) fn has_code(&self, code: &str) -> bool {
        matches!(self, Self::Statement(refusal) if refusal.code == code)
    }

    /// The outer error is for the request, and the inner one for its result.
    pub(super) fn split(result: Result<(), Self>) -> Result<Result<(), Refusal>, Error> {
        match result {
            Ok(()) => Ok(Ok(())),
            Err(Self::Statement(refusal)) => Ok(Err(refusal)),
            Err(Self::Request(error)) => Err(error),
        }
    }
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        let code = match &fault {
            Fault::Refused(_) => "SQLITE_ERROR",
            Fault::Late(_) => "SQLITE_INTERRUPT",
            Fault::FullSchema => "SQLITE_FULL",
            Fault::LongResult => "RESPONSE_TOO_LARGE",
            Fault::Sqlite(error) => match error.sqlite_error_code() {
                Some(Sqlite::AuthorizationForStatementDenied) => "SQLITE_AUTH",
                Some(Sqlite::ConstraintViolation) => CONSTRAINT,
                Some(Sqlite::DatabaseCorrupt) => "SQLITE_CORRUPT",
                Some(Sqlite::DatabaseLocked) => "SQLITE_LOCKED",
                Some(Sqlite::DiskFull) => "SQLITE_FULL",
                Some(Sqlite::OperationInterrupted) => "SQLITE_INTERRUPT",
                Some(Sqlite::OutOfMemory) => "SQLITE_NOMEM",
                Some(Sqlite::ParameterOutOfRange) => "SQLITE_RANGE",
                Some(Sqlite::ReadOnly) => "SQLITE_READONLY",
                Some(Sqlite::TooBig) => "SQLITE_TOOBIG",
                Some(Sqlite::TypeMismatch) => "SQLITE_MISMATCH",
                _ => "SQLITE_ERROR",
            },
        };
        Self::new(code, fault.explain().message)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error.api().code {
            ErrorCode::TooLarge => Self::new("SQLITE_FULL", &error.api().message),
            ErrorCode::BadRequest => Self::new("SQLITE_ABORT", &error.api().message),
            _ => Self::Request(error),
        }
    }
}
