use standby_proto::authority::Refusal;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Pki(#[from] standby_pki::Error),
    #[error("{0}")]
    Invalid(String),
    #[error("cannot reach the authority at {addresses}: {cause}")]
    Unreachable { addresses: String, cause: standby_channel::Error },
    #[error(transparent)]
    Refused(#[from] Refusal),
}
