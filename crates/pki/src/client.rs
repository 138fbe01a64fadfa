//! Who a client certificate says that its holder is.

use std::{sync::Arc, time::Duration};

use rustls::{
    CertificateError,
    pki_types::{CertificateDer, UnixTime},
    server::{WebPkiClientVerifier, danger::ClientCertVerifier},
};
use standby_proto::{Role, UserName};

use crate::{
    Error, Roots, provider,
    subject::{COMMON_NAME, ORGANISATION, ORGANISATIONAL_UNIT, Subject},
};

const MAX_CHAIN: usize = 4;

/// A serial number is the enrolment's 12 bytes and then 8 that differ for each certificate.
pub(crate) const ENROLMENT_BYTES: usize = 12;

/// The subject of a client certificate: CN is the user and OU the role.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Client {
    pub user: UserName,
    pub role: Role,
    /// The same in every renewal, so that renewing does not escape a revocation. Its high bits are
    /// the time of enrolment.
    pub enrolment: u128,
    /// O, which no enrolment has. For a guest it is the role that invited them, and for an instance
    /// that calls a service it is `APP/USER`.
    pub sponsor: Option<String>,
}

impl Client {
    /// A client who is enrolled `now`, a time since the Unix epoch.
    pub fn enrolled(user: UserName, role: Role, now: Duration) -> Self {
        // The top bit is clear and the next is set, so DER neither pads nor trims the serial.
        let micros = now.as_micros() | 1 << 62;
        let unique = u32::from_be_bytes(standby_proto::random_bytes());
        Self { user, role, enrolment: micros << 32 | u128::from(unique), sponsor: None }
    }

    pub fn enrolled_at(&self) -> Duration {
        Duration::from_micros((self.enrolment >> 32) as u64 & !(1 << 62))
    }

    /// Reads the subject without checking who signed it.
    pub fn named_by(cert: &CertificateDer<'_>) -> Result<Self, rustls::Error> {
        let read = || {
            let cert = webpki::EndEntityCert::try_from(cert).ok()?;
            let subject = Subject::of(&cert)?;
            let serial = cert.serial().iter().take(ENROLMENT_BYTES);
            Some(Self {
                user: subject.only(COMMON_NAME)?.parse().ok()?,
                role: subject.only(ORGANISATIONAL_UNIT)?.parse().ok()?,
                enrolment: serial.fold(0, |number, byte| number << 8 | u128::from(*byte)),
                sponsor: subject.only(ORGANISATION).map(str::to_owned),
            })
        };
        read().ok_or(CertificateError::BadEncoding.into())
    }
}

/// Checks client chains against one set of roots.
#[derive(Debug, Clone)]
pub struct ClientVerifier(pub(crate) Arc<dyn ClientCertVerifier>);

impl ClientVerifier {
    pub fn new(roots: &Roots) -> Result<Self, Error> {
        let verifier = WebPkiClientVerifier::builder_with_provider(roots.0.clone(), provider());
        verifier.build().map(Self).map_err(|error| Error::Invalid(error.to_string()))
    }

    /// The client whom `cert` names, if it leads to a root and is valid at `now`.
    pub fn verify(
        &self,
        cert: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<Client, rustls::Error> {
        if intermediates.len() >= MAX_CHAIN {
            return Err(CertificateError::UnknownIssuer.into());
        }
        self.0.verify_client_cert(cert, intermediates, now)?;
        Client::named_by(cert)
    }
}
