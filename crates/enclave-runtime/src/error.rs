//! Why a request failed, and whether the instance can go on.

use standby_proto::{
    api::{ApiError, ErrorCode},
    authority::{Reason, Refusal},
};
use standby_vault::rusqlite;

/// Make one with [`ErrorCode::because`] and `?`. Its message goes to the client and to no log.
#[derive(Debug)]
pub struct Error {
    pub(crate) api: ApiError,
    pub(crate) ends_instance: bool,
}

impl Error {
    #[doc(hidden)]
    pub fn api(&self) -> &ApiError {
        &self.api
    }

    /// A panic may have left the application's own state half changed.
    pub(crate) fn of_panic() -> Self {
        Self::ending(ErrorCode::Internal.because("the application failed"))
    }

    fn ending(api: ApiError) -> Self {
        Self { api, ends_instance: true }
    }
}

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.api.fmt(f)
    }
}

impl std::error::Error for Error {}

impl From<ApiError> for Error {
    fn from(api: ApiError) -> Self {
        Self { api, ends_instance: false }
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        ErrorCode::Internal.because(error).into()
    }
}

#[doc(hidden)]
impl From<standby_vault::Error> for Error {
    fn from(error: standby_vault::Error) -> Self {
        use standby_vault::Error as Vault;
        let code = match error {
            Vault::Superseded => return Self::ending(ErrorCode::Superseded.because(error)),
            // During an upgrade, the next instance is likely to be new enough.
            Vault::InDoubt | Vault::Newer(_) => {
                return Self::ending(ErrorCode::Unavailable.because(error));
            }
            Vault::Erased => return Self::ending(ErrorCode::Forbidden.because(error)),
            Vault::WrongKey | Vault::WrongKeyOrSecret(_) => ErrorCode::WrongKey,
            Vault::Rollback(_) => ErrorCode::Rollback,
            Vault::Corrupt(_) => ErrorCode::Corrupt,
            Vault::Unavailable(_) => ErrorCode::Unavailable,
            Vault::TooLarge(_) => ErrorCode::TooLarge,
            Vault::Refused(_) => ErrorCode::BadRequest,
            Vault::Sql(_) => ErrorCode::Internal,
        };
        code.because(error).into()
    }
}

#[doc(hidden)]
impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        match refusal.reason {
            Reason::NoLease => Self::ending(ErrorCode::Unavailable.because(refusal)),
            Reason::NotNow | Reason::Failed => ErrorCode::Unavailable.because(refusal).into(),
            Reason::Denied => ErrorCode::Forbidden.because(refusal).into(),
            Reason::Invalid => ErrorCode::BadRequest.because(refusal).into(),
        }
    }
}
