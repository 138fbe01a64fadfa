//! Fails the handshake with every server but an admitted instance of one application.

use std::sync::Arc;

use rustls::{
    CertificateError, DigitallySignedStruct, Error, SignatureScheme,
    client::{
        WebPkiServerVerifier,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    },
    pki_types::{CertificateDer, ServerName, UnixTime},
};
use standby_proto::AppName;
use webpki::EndEntityCert;

use crate::subject::{ORGANISATIONAL_UNIT, Subject};

#[derive(Debug)]
pub(super) struct OneApp {
    pub(super) instances: Arc<WebPkiServerVerifier>,
    pub(super) app: AppName,
    /// In place of the host's clock, which could revive the certificate of code that is dropped.
    pub(super) now: UnixTime,
}

impl ServerCertVerifier for OneApp {
    fn verify_server_cert(
        &self,
        cert: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let verified =
            self.instances.verify_server_cert(cert, intermediates, name, ocsp, self.now)?;
        let subject = EndEntityCert::try_from(cert).ok().and_then(|cert| Subject::of(&cert));
        match subject.is_some_and(|it| it.only(ORGANISATIONAL_UNIT) == Some(self.app.as_str())) {
            true => Ok(verified),
            false => Err(CertificateError::ApplicationVerificationFailure.into()),
        }
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Err(rustls::PeerIncompatible::Tls12NotOffered.into())
    }

    fn verify_tls13_signature(
        &self,
        signed: &[u8],
        by: &CertificateDer<'_>,
        with: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.instances.verify_tls13_signature(signed, by, with)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.instances.supported_verify_schemes()
    }
}
