//! Why a vault refused or failed.

use standby_proto::storage::BlobId;

use crate::backend::Unavailable;

/// After `Erased`, `Superseded` or `InDoubt` a vault gives that answer to everything. After any
/// other error nothing has changed, and it can be used again.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("this key does not open the database in this role")]
    WrongKey,
    /// It fits no slot that could be tried, and some could not be.
    #[error("this key is wrong for this role, or {0}")]
    WrongKeyOrSecret(String),
    #[error("the account was erased")]
    Erased,
    /// The head has moved: open the vault again.
    #[error("another instance has written since this one opened the database")]
    Superseded,
    /// The store or the authority holds an older state than one that was acknowledged.
    #[error("stored data was rolled back: {0}")]
    Rollback(String),
    /// Names the blob that is missing or altered.
    #[error("stored data is corrupt: {0}")]
    Corrupt(String),
    #[error("storage is unavailable: {0}")]
    Unavailable(String),
    /// A swap was not answered, and may still land.
    #[error("the authority did not answer: the last write may or may not have been committed")]
    InDoubt,
    #[error("{0}")]
    TooLarge(String),
    #[error("{0}")]
    Refused(String),
    /// The database was written by a newer program, or under a newer policy.
    #[error("{0}")]
    Newer(String),
    #[error(transparent)]
    Sql(#[from] rusqlite::Error),
}

impl Error {
    pub(crate) fn corrupt(blob: BlobId, fault: &str) -> Self {
        Self::Corrupt(format!("blob {blob} {fault}"))
    }
}

impl From<Unavailable> for Error {
    fn from(Unavailable(cause): Unavailable) -> Self {
        Self::Unavailable(cause)
    }
}
