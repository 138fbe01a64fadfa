#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Pki(#[from] standby_pki::Error),
    #[error("{0}")]
    Invalid(String),
}
