//! The part of the HTTP API that every application shares.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Role, Secret, storage::Receipt};

/// In ALPN: HTTP/1.1 with Standby's own routes, on an instance whose other connections go to a program.
pub const OWN_PROTOCOL: &[u8] = b"standby";

/// The request header with which a write is applied at most once, on routes that say so.
pub const IDEMPOTENCY_KEY: &str = "idempotency-key";
/// The reply header that names a commit, where the body does not.
pub const RECEIPT_HEADER: &str = "standby-receipt";

/// The body of `POST /v1/login`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Login {
    pub key: Secret,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub receipt: Option<Receipt>,
}

/// The reply to a [`Login`].
#[derive(Debug, Serialize, Deserialize)]
pub struct LoggedIn {
    pub token: Secret,
    pub expires_in: u64,
    pub receipt: Receipt,
    /// The owner restored a backup that lacks the commit of the receipt shown.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub restored: bool,
    /// No hardware protects this instance.
    #[serde(default)]
    pub simulated: bool,
}

/// The body of `POST /v1/keys`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewKey {
    pub name: String,
    pub role: Role,
    pub key: Secret,
}

/// An entry in the reply to `GET /v1/keys`.
#[derive(Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct KeyInfo {
    pub name: String,
    pub role: Role,
    /// It is the key that opened this session.
    pub current: bool,
}

impl KeyInfo {
    #[doc(hidden)]
    pub fn new(name: String, role: Role, current: bool) -> Self {
        Self { name, role, current }
    }
}

/// The body of every error reply.
#[derive(Debug, Clone, Serialize, Deserialize, thiserror::Error)]
#[error("{code}: {message}")]
#[non_exhaustive]
pub struct ApiError {
    #[serde(rename = "error")]
    pub code: ErrorCode,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorCode {
    BadRequest,
    NotFound,
    MethodNotAllowed,
    TooLarge,
    NoSession,
    WrongKey,
    Forbidden,
    Superseded,
    Rollback,
    Corrupt,
    Misdirected,
    Unavailable,
    /// Also stands for a code that this version does not know, unless its status is 4xx: a client
    /// takes that for [`BadRequest`](Self::BadRequest).
    #[serde(other)]
    Internal,
}

impl ErrorCode {
    /// An error with this code.
    pub fn because(self, message: impl fmt::Display) -> ApiError {
        ApiError { code: self, message: message.to_string() }
    }

    /// The HTTP status that carries this code.
    pub fn status(self) -> u16 {
        match self {
            Self::BadRequest => 400,
            Self::NoSession => 401,
            Self::WrongKey | Self::Forbidden => 403,
            Self::NotFound => 404,
            Self::MethodNotAllowed => 405,
            Self::Superseded | Self::Rollback | Self::Corrupt => 409,
            Self::TooLarge => 413,
            Self::Misdirected => 421,
            Self::Internal => 500,
            Self::Unavailable => 503,
        }
    }
}

impl fmt::Display for ErrorCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Says what the name of a user's key must be like, if `name` is not.
pub fn check_key_name(name: &str) -> Result<(), &'static str> {
    let fits = (1..=128).contains(&name.len()) && !name.contains(char::is_control);
    fits.then_some(()).ok_or("a key's name has 1 to 128 bytes, and no control characters")
}

/// How large a user's database is, and how large it may grow.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Usage {
    /// What a delete has freed does not count.
    pub bytes: u64,
    pub quota: u64,
}

impl Usage {
    #[doc(hidden)]
    pub fn new(bytes: u64, quota: u64) -> Self {
        Self { bytes, quota }
    }
}
