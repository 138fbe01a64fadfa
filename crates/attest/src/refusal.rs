use standby_proto::Digest;

use crate::TcbStatus;

/// Why evidence is not accepted, and what would have to change.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    #[error("the {0} cannot be read")]
    Malformed(&'static str),
    #[error("the collateral is not the JSON expected: {0}")]
    BadCollateral(String),
    #[error(
        "the quote has certification data of type {0}, and not its platform's certificates (type 5): \
         on that machine, give AESM a quote provider library such as libsgx-dcap-default-qpl, name \
         a PCCS that knows the machine in /etc/sgx_default_qcnl.conf, and restart AESM"
    )]
    Uncertified(u16),
    #[error("this is a TDX quote, and only SGX enclaves are accepted")]
    NotSgx,
    #[error(
        "the quote comes from a simulated platform, which a policy with `platform = \"sgx\"` never \
         accepts: run on SGX hardware, or use a separate deployment with `platform = \"simulated\"`"
    )]
    Simulated,
    #[error(
        "the collateral is not valid at this time, being too old or too new: get current collateral"
    )]
    Stale,
    #[error("the quote is not genuine, or this is not its platform's collateral: {0}")]
    NotGenuine(String),
    #[error("the quote vouches for a different key, so its sender may have copied it")]
    WrongKey,
    #[error(
        "this is a debug enclave, open to its host: sign it without debug, or set `debug = true`"
    )]
    Debug,
    #[error("no entry in `enclaves` names this code: to accept it, add `mrenclave = \"{0}\"`")]
    Measurement(Digest),
    #[error("no entry in `enclaves` names this signer: to accept it, set `mrsigner = \"{0}\"`")]
    Signer(Digest),
    #[error("the enclave is of another product: to accept it, set `product = {0}`")]
    Product(u16),
    #[error("the enclave's security version is too low: rebuild it, or lower `min_svn` to {0}")]
    SecurityVersion(u16),
    #[error("the platform's status is not accepted: update it, or add \"{0}\" to `statuses`")]
    Status(TcbStatus),
    #[error(
        "the platform has advisories that are not accepted: update it, or add {0:?} to `advisories`"
    )]
    Advisories(Vec<String>),
}
