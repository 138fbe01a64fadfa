//! Connections to one member of the authority's group. Both sides prove a bare key, so that no
//! clock and no change of roots can part the members.

use std::sync::Arc;

use rustls::{
    ClientConfig, DigitallySignedStruct, RootCertStore, ServerConfig, SignatureScheme,
    client::{
        WebPkiServerVerifier,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    },
    pki_types::{CertificateDer, ServerName, UnixTime},
    server::{AlwaysResolvesServerRawPublicKeys, danger::ClientCertVerifier},
    time_provider::TimeProvider,
    version::TLS13,
};

use super::{any_key::AnyKey, authority_name, bare, checked, server, to_authority};
use crate::{
    Error, Key, Roots,
    issue::{Identity, START},
    provider,
};

/// A hello with this name asks for the member's own key, and not for the authority's certificate.
pub const MEMBER: &str = "member.standby.invalid";

pub fn member_name() -> ServerName<'static> {
    ServerName::try_from(MEMBER).expect("a valid DNS name")
}

pub fn member(key: &Key) -> Arc<ServerConfig> {
    let mut config = server(&[&TLS13], &[], Arc::new(AnyKey), key.with_chain(Vec::new()));
    config.cert_resolver = Arc::new(AlwaysResolvesServerRawPublicKeys::new(bare(key)));
    Arc::new(config)
}

/// Any key finishes the handshake. The caller must check whose it is before sending a secret.
pub fn to_member(key: &Key) -> Arc<ClientConfig> {
    let none = Roots(Arc::new(RootCertStore::empty()));
    let mut config = Arc::unwrap_or_clone(to_authority(key, &none));
    config.dangerous().set_certificate_verifier(Arc::new(AnyKey));
    Arc::new(config)
}

/// A newcomer calling the group, which it knows by the authority's certificate. Its clock is its
/// host's, so it lets that have expired: a group that is due for renewal must not lose members too.
pub fn to_group(key: &Key, roots: &Roots) -> Arc<ClientConfig> {
    let mut config = Arc::unwrap_or_clone(to_authority(key, roots));
    config.time_provider = Arc::new(AtTheStart);
    Arc::new(config)
}

/// Fails unless `identity` is the authority's under one of `roots`, whether or not it has expired.
pub fn check_identity(identity: &Identity, roots: &Roots) -> Result<(), Error> {
    checked(&identity.key, identity.chain.clone())?;
    let verifier = WebPkiServerVerifier::builder_with_provider(roots.0.clone(), provider());
    let verifier = verifier.build().map_err(|error| Error::Invalid(error.to_string()))?;
    let (name, time) = (authority_name(), UnixTime::since_unix_epoch(START));
    verifier.verify_server_cert(&identity.chain[0], &identity.chain[1..], &name, &[], time)?;
    Ok(())
}

#[derive(Debug)]
struct AtTheStart;

impl TimeProvider for AtTheStart {
    fn current_time(&self) -> Option<UnixTime> {
        Some(UnixTime::since_unix_epoch(START))
    }
}

impl ServerCertVerifier for AnyKey {
    fn requires_raw_public_keys(&self) -> bool {
        true
    }

    fn verify_server_cert(
        &self,
        _key: &CertificateDer<'_>,
        _intermediates: &[CertificateDer<'_>],
        _name: &ServerName<'_>,
        _ocsp: &[u8],
        _now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        key: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        ClientCertVerifier::verify_tls12_signature(self, message, key, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        key: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        ClientCertVerifier::verify_tls13_signature(self, message, key, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        ClientCertVerifier::supported_verify_schemes(self)
    }
}
