/// Why a load cannot begin. What goes wrong after that is in its [`Report`](crate::Report).
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    Profile(#[from] standby_client::Error),
}
