//! Why a backup, a restore, a recovery or an erasure failed.

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error(transparent)]
    Authority(#[from] standby_authority::Error),
    #[error("{location}: {cause}")]
    Store { location: String, cause: String },
    #[error(
        "the pause of deletion ran out or was lost, so blobs may have gone meanwhile: run this again"
    )]
    PauseLapsed,
    #[error("a restore or a recovery ran meanwhile: run this again")]
    Overlapped,
    #[error("the account is erased, but its blobs are not deleted, so run this again: {0}")]
    Unfinished(Box<Self>),
    /// What was found does not allow it. No head has changed.
    #[error("{0}")]
    Refused(String),
}
