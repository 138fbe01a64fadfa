//! HTTPS to a caching service, whose certificate may be one that no root could vouch for.
//!
//! A stock PCCS signs its own, of X.509 version 1 and with no name that a client could check. So a
//! certificate is also accepted if it is, byte for byte, one that the owner gave.

use std::{
    io::{Read, Write},
    path::Path,
    sync::Arc,
    time::Duration,
};

use rustls::{
    CertificateError, ClientConfig, ClientConnection, DigitallySignedStruct, RootCertStore,
    SignatureScheme, StreamOwned,
    client::{
        WebPkiServerVerifier,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    },
    crypto::verify_tls13_signature_with_raw_key,
    pki_types::{CertificateDer, ServerName, UnixTime},
};
use ureq::{
    Agent,
    config::{Config, ConfigBuilder},
    tls::TlsConfig,
    typestate::AgentScope,
    unversioned::{
        resolver::DefaultResolver,
        transport::{
            Buffers, ConnectionDetails, Connector, Either, LazyBuffers, NextTimeout, TcpConnector,
            Transport, TransportAdapter,
        },
    },
};

use crate::Error;

const TIMEOUT: Duration = Duration::from_secs(5);

pub(super) fn with_public_roots() -> Agent {
    let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(standby_pki::provider());
    settings().tls_config(tls.build()).build().into()
}

/// Accepts the certificates in this file, and those that they have signed.
pub(super) fn trusting(file: &Path) -> Result<Agent, Error> {
    let (given, mut roots) = (standby_pki::read_chain(file)?, RootCertStore::empty());
    roots.add_parsable_certificates(given.iter().cloned());
    let signed = WebPkiServerVerifier::builder_with_provider(roots.into(), standby_pki::provider());
    let signed = signed.build().map_err(standby_pki::Error::in_file(file))?;
    let tls = ClientConfig::builder_with_provider(standby_pki::provider())
        .with_safe_default_protocol_versions()
        .expect("ring supports both versions")
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(Given { given, signed }))
        .with_no_client_auth();
    let connector = TcpConnector::default().chain(Tls(tls.into()));
    Ok(Agent::with_parts(settings().build(), connector, DefaultResolver::default()))
}

/// Whether the service's certificate was refused.
pub(super) fn is_untrusted(error: &ureq::Error) -> bool {
    let ureq::Error::Io(error) = error else { return false };
    let cause = error.get_ref().and_then(|cause| cause.downcast_ref());
    matches!(cause, Some(rustls::Error::InvalidCertificate(_)))
}

fn settings() -> ConfigBuilder<AgentScope> {
    Config::builder().timeout_global(Some(TIMEOUT)).max_redirects(0).proxy(None)
}

#[derive(Debug)]
struct Given {
    given: Vec<CertificateDer<'static>>,
    signed: Arc<WebPkiServerVerifier>,
}

impl ServerCertVerifier for Given {
    fn verify_server_cert(
        &self,
        cert: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.given.contains(cert) {
            return Ok(ServerCertVerified::assertion());
        }
        self.signed.verify_server_cert(cert, intermediates, name, ocsp, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        cert: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.signed.verify_tls12_signature(message, cert, signature)
    }

    /// By the bare key, since webpki would not read it from a certificate of version 1.
    fn verify_tls13_signature(
        &self,
        message: &[u8],
        cert: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let (_, cert) =
            x509_parser::parse_x509_certificate(cert).map_err(|_| CertificateError::BadEncoding)?;
        let algorithms = standby_pki::provider().signature_verification_algorithms;
        let key = cert.public_key().raw.into();
        verify_tls13_signature_with_raw_key(message, &key, signature, &algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.signed.supported_verify_schemes()
    }
}

/// ureq's own TLS takes no verifier.
#[derive(Debug)]
struct Tls(Arc<ClientConfig>);

struct Encrypted(StreamOwned<ClientConnection, TransportAdapter>, LazyBuffers);

impl<Plain: Transport> Connector<Plain> for Tls {
    type Out = Either<Plain, Encrypted>;

    fn connect(
        &self,
        to: &ConnectionDetails,
        plain: Option<Plain>,
    ) -> Result<Option<Self::Out>, ureq::Error> {
        let plain = match plain {
            Some(plain) if to.needs_tls() => plain,
            other => return Ok(other.map(Either::A)),
        };
        let host = to.uri.host().unwrap_or_default().trim_matches(['[', ']']).to_owned();
        let name = host.try_into().map_err(|_| ureq::Error::HostNotFound)?;
        let tls = ClientConnection::new(self.0.clone(), name)?;
        let stream =
            StreamOwned::new(tls, TransportAdapter::new(plain.boxed(), to.current_time.clone()));
        let sizes = (to.config.input_buffer_size(), to.config.output_buffer_size());
        Ok(Some(Either::B(Encrypted(stream, LazyBuffers::new(sizes.0, sizes.1)))))
    }
}

impl Transport for Encrypted {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.1
    }

    fn transmit_output(&mut self, len: usize, timeout: NextTimeout) -> Result<(), ureq::Error> {
        self.0.sock.set_timeout(timeout);
        Ok(self.0.write_all(&self.1.output()[..len])?)
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, ureq::Error> {
        self.0.sock.set_timeout(timeout);
        let len = self.0.read(self.1.input_append_buf())?;
        self.1.input_appended(len);
        Ok(len > 0)
    }

    fn is_open(&mut self) -> bool {
        self.0.sock.get_mut().is_open()
    }

    fn is_tls(&self) -> bool {
        true
    }
}

impl std::fmt::Debug for Encrypted {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.conn.fmt(f)
    }
}
