//! The TLS settings of each kind of connection. None of them resumes sessions or takes early data,
//! so every peer proves its key in every handshake.

mod any_key;
#[cfg(feature = "issue")]
pub mod members;
mod one_app;
mod one_user;

use std::{sync::Arc, time::Duration};

use rustls::{
    ClientConfig, NamedGroup, ServerConfig, SupportedProtocolVersion,
    client::{
        AlwaysResolvesClientRawPublicKeys, ResolvesClientCert, Resumption, WebPkiServerVerifier,
    },
    crypto::CryptoProvider,
    pki_types::{ServerName, UnixTime},
    server::{NoServerSessionStorage, danger::ClientCertVerifier},
    sign::{CertifiedKey, SingleCertAndKey},
    version::{TLS12, TLS13},
};
use standby_proto::{AppName, UserName, sharing::Pass};

use crate::{Chain, ClientVerifier, Error, Key, Roots, provider};

/// The name in the authority's certificate, whatever its address.
pub(crate) const AUTHORITY: &str = "authority.standby.invalid";

const HTTP1: &[u8] = b"http/1.1";

pub fn authority_name() -> ServerName<'static> {
    ServerName::try_from(AUTHORITY).expect("a valid DNS name")
}

/// The authority's side. A peer proves a bare key (RFC 7250), which then appears as its only
/// certificate; what that key may do is decided afterwards.
pub fn authority(key: &Key, chain: Chain) -> Result<Arc<ServerConfig>, Error> {
    let identity = checked(key, chain)?;
    Ok(Arc::new(server(&[&TLS13], &[], Arc::new(any_key::AnyKey), identity)))
}

/// An instance, a wrapper or an operator calling the authority.
pub fn to_authority(key: &Key, roots: &Roots) -> Arc<ClientConfig> {
    Arc::new(client(&[&TLS13], roots, Arc::new(AlwaysResolvesClientRawPublicKeys::new(bare(key)))))
}

fn bare(key: &Key) -> Arc<CertifiedKey> {
    Arc::new(key.with_chain(vec![key.public().to_vec().into()]))
}

/// An instance's side, on which only `user` can finish a handshake. `groups` are those of the hello.
pub fn instance(
    key: &Key,
    chain: Chain,
    clients: ClientVerifier,
    user: UserName,
    groups: &[NamedGroup],
) -> Arc<ServerConfig> {
    let verifier = Arc::new(one_user::OneUser { clients, user });
    let mut config = server(&[&TLS13, &TLS12], groups, verifier, key.with_chain(chain));
    config.alpn_protocols = vec![HTTP1.to_vec(), b"http/1.0".to_vec()];
    Arc::new(config)
}

/// A client calling its instance.
pub fn to_instance(key: &Key, chain: Chain, roots: &Roots) -> Result<Arc<ClientConfig>, Error> {
    let identity = Arc::new(SingleCertAndKey::from(checked(key, chain)?));
    let mut config = client(&[&TLS13], roots, identity);
    config.alpn_protocols = vec![HTTP1.to_vec()];
    Ok(Arc::new(config))
}

/// An instance of `app` calling a service, which only another such instance can answer.
pub fn to_service(key: &Key, pass: &Pass, app: &AppName) -> Result<Arc<ClientConfig>, Error> {
    let roots = Roots::from_pem(&pass.roots)?;
    let instances = WebPkiServerVerifier::builder_with_provider(roots.0.clone(), provider());
    let instances = instances.build().map_err(|error| Error::Invalid(error.to_string()))?;
    let now = UnixTime::since_unix_epoch(Duration::from_secs(pass.now));
    let chain = pass.chain.iter().map(|cert| cert.to_vec().into()).collect();
    let mut config = Arc::unwrap_or_clone(to_instance(key, chain, &roots)?);
    let verifier = one_app::OneApp { instances, app: app.clone(), now };
    config.dangerous().set_certificate_verifier(Arc::new(verifier));
    Ok(Arc::new(config))
}

fn checked(key: &Key, chain: Chain) -> Result<CertifiedKey, Error> {
    let identity = key.with_chain(chain);
    let mismatch = |_| Error::Invalid("the certificate is not for this private key".into());
    identity.keys_match().map_err(mismatch)?;
    Ok(identity)
}

fn server(
    versions: &[&'static SupportedProtocolVersion],
    groups: &[NamedGroup],
    verifier: Arc<dyn ClientCertVerifier>,
    identity: CertifiedKey,
) -> ServerConfig {
    let mut config = ServerConfig::builder_with_provider(provider_for(groups))
        .with_protocol_versions(versions)
        .expect("ring supports both versions")
        .with_client_cert_verifier(verifier)
        .with_cert_resolver(Arc::new(SingleCertAndKey::from(identity)));
    config.session_storage = Arc::new(NoServerSessionStorage {});
    config.send_tls13_tickets = 0;
    config
}

fn client(
    versions: &[&'static SupportedProtocolVersion],
    roots: &Roots,
    identity: Arc<dyn ResolvesClientCert>,
) -> ClientConfig {
    let mut config = ClientConfig::builder_with_provider(provider_for(&[]))
        .with_protocol_versions(versions)
        .expect("ring supports both versions")
        .with_root_certificates(roots.0.clone())
        .with_client_cert_resolver(identity);
    config.resumption = Resumption::disabled();
    config
}

/// Has P-384 only for a peer that prefers it. It costs a handshake 2 ms, and adds nothing where every
/// signature is P-256. But a rustls server insists on it whenever both sides have it, and a client
/// whose first choice is refused must send a second hello.
fn provider_for(peers_groups: &[NamedGroup]) -> Arc<CryptoProvider> {
    let mut provider = Arc::unwrap_or_clone(provider());
    let is_ours = |name: &&NamedGroup| provider.kx_groups.iter().any(|it| it.name() == **name);
    if peers_groups.iter().find(is_ours) != Some(&NamedGroup::secp384r1) {
        provider.kx_groups.retain(|group| group.name() != NamedGroup::secp384r1);
    }
    Arc::new(provider)
}
