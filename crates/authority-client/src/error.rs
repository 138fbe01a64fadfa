use standby_proto::authority::Refusal;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The request may have taken effect, or may yet.
    #[error("cannot reach the authority at {addresses}: {cause}")]
    Unreachable { addresses: String, cause: standby_channel::Error },
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("the authority's answer does not fit the question")]
    Unexpected,
}
