//! What failed, and whether trying again can help.

use std::io;

use http::StatusCode;
use rustls::AlertDescription as Alert;
use standby_proto::api::{ApiError, ErrorCode};

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file of the profile cannot be read or written.
    #[error(transparent)]
    Profile(ProfileError),
    #[error("cannot connect to {address}: {cause}. Is the service running there?")]
    #[non_exhaustive]
    Unreachable { address: String, cause: io::Error },
    /// The connection broke or the router was overloaded, for as long as the client had patience.
    #[error("the connection failed: {0}")]
    Interrupted(String),
    /// One side does not accept the other's certificate.
    #[error("{0}")]
    Untrusted(String),
    /// The instance is not one that the profile pins. No key was sent to it.
    #[error("the instance is not one that the profile pins, so no key was sent: {0}")]
    Attestation(String),
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error("{0}")]
    Invalid(String),
    /// The caller's own output failed.
    #[error("cannot write the output: {0}")]
    Output(io::Error),
}

/// What is wrong with a profile. Its message names the file.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ProfileError(standby_pki::Error);

#[doc(hidden)]
impl From<standby_pki::Error> for Error {
    fn from(error: standby_pki::Error) -> Self {
        Self::Profile(ProfileError(error))
    }
}

impl Error {
    /// The API's error code, if the instance answered with one.
    pub fn code(&self) -> Option<ErrorCode> {
        match self {
            Self::Api(error) => Some(error.code),
            _ => None,
        }
    }

    /// Whether the same request may succeed later.
    pub fn is_transient(&self) -> bool {
        use ErrorCode::{Internal, Misdirected, NoSession, Superseded, Unavailable};
        matches!(self, Self::Unreachable { .. } | Self::Interrupted(_))
            || matches!(
                self.code(),
                Some(NoSession | Superseded | Misdirected | Unavailable | Internal)
            )
    }

    /// The error in a reply. Where its code is absent or unknown, its status says whether to retry.
    pub(crate) fn answered(status: StatusCode, body: &[u8]) -> Self {
        let mut error = serde_json::from_slice(body).unwrap_or_else(|_| {
            ErrorCode::Internal.because(format!("the instance answered {status}"))
        });
        if error.code == ErrorCode::Internal && !status.is_server_error() {
            error.code = ErrorCode::BadRequest;
        }
        Self::Api(error)
    }

    /// Sorts a failure of the transport by the TLS error, if any, that lies under it.
    pub(crate) fn transport(error: &(dyn std::error::Error + 'static)) -> Self {
        let causes = || std::iter::successors(Some(error), |error| error.source());
        let tls =
            causes().find_map(|cause| cause.downcast_ref::<io::Error>()?.get_ref()?.downcast_ref());
        match tls {
            Some(rustls::Error::AlertReceived(Alert::InternalError)) => {
                Self::Interrupted("the service has no instance to spare".into())
            }
            Some(rustls::Error::AlertReceived(Alert::UnrecognisedName)) => Self::Untrusted(
                "the router does not serve this name: check `domain` in profile.toml".into(),
            ),
            Some(rustls::Error::AlertReceived(alert)) => Self::Untrusted(format!(
                "the service refused the profile's certificate ({alert:?}): it may have expired, or be \
                 from another deployment"
            )),
            Some(rustls::Error::InvalidCertificate(fault)) => Self::Untrusted(format!(
                "the profile's ca.pem does not vouch for the server ({fault}): it may be another deployment"
            )),
            Some(fault @ rustls::Error::InvalidMessage(_)) => Self::Untrusted(format!(
                "the server does not speak TLS ({fault}): check `address` in profile.toml"
            )),
            _ => Self::Interrupted(causes().last().unwrap_or(error).to_string()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_code_is_retried_only_if_its_status_blames_the_server() {
        let body = br#"{"error": "over_quota", "message": "the account is full"}"#;
        let refusal = Error::answered(StatusCode::FORBIDDEN, body);
        assert!(!refusal.is_transient());
        assert!(refusal.to_string().ends_with("the account is full"));
        assert!(Error::answered(StatusCode::INSUFFICIENT_STORAGE, body).is_transient());
    }
}
