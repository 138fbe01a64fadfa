//! Making certificates and signing requests, and reading what they carry.

use std::{path::Path, time::Duration};

use rcgen::{
    BasicConstraints, CertificateParams, CertificateSigningRequestParams, CustomExtension,
    DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair, KeyUsagePurpose,
    PublicKeyData, SubjectPublicKeyInfo,
};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use standby_proto::{AppName, Digest, Domain, Role, UserName, random_bytes};
use time::OffsetDateTime;
use x509_parser::prelude::{FromDer, X509Certificate};
use zeroize::Zeroizing;

use crate::{
    Chain, Client, Error, Key, Purpose, chain_in, client::ENROLMENT_BYTES, files, read_chain,
    tls::AUTHORITY,
};

/// The interoperable RA-TLS extension: the TCG's tagged evidence.
const EVIDENCE_OID: [u64; 6] = [2, 23, 133, 5, 4, 9];

/// Every certificate starts on 1 January 2020. A later start would protect nothing, and would lock
/// out all who were served while the issuer's clock was ahead, or whose own is behind.
pub(crate) const START: Duration = Duration::from_secs(1_577_836_800);

/// When a certificate is issued, as a time since the Unix epoch, and how long it is to last. It
/// never outlasts its issuer.
#[derive(Debug, Clone, Copy)]
pub struct Term {
    pub now: Duration,
    pub life: Duration,
}

/// A key with its certificate, kept together in one PEM file.
pub struct Identity {
    pub key: Key,
    pub chain: Chain,
}

impl Identity {
    pub fn read(path: &Path) -> Result<Self, Error> {
        Ok(Self { key: Key::read(path)?, chain: read_chain(path)? })
    }

    pub fn from_pem(pem: &str) -> Result<Self, Error> {
        Ok(Self { key: Key::from_pem(pem.as_bytes())?, chain: chain_in(pem.as_bytes())? })
    }

    pub fn to_pem(&self) -> String {
        [key_pem(&self.key).as_str(), &chain_pem(&self.chain)].concat()
    }

    pub fn write(&self, path: &Path) -> Result<(), Error> {
        files::write_private(path, self.to_pem())
    }

    /// A self-signed root, which belongs offline.
    pub fn root(purpose: Purpose, term: Term) -> Result<Self, Error> {
        let key = Key::generate();
        let params = ca_params(&format!("{} root", purpose.name()), 1, term);
        let chain = vec![params.self_signed(&key_pair(&key)?)?.into()];
        Ok(Self { key, chain })
    }
}

/// A root or an intermediate, ready to sign.
pub struct Ca {
    issuer: Issuer<'static, KeyPair>,
    cert: CertificateDer<'static>,
    expires: OffsetDateTime,
}

impl Ca {
    pub fn new(identity: &Identity) -> Result<Self, Error> {
        let cert = identity.chain[0].clone();
        let issuer = Issuer::from_ca_cert_der(&cert, key_pair(&identity.key)?)?;
        let expires = OffsetDateTime::UNIX_EPOCH + expiry(&cert)?;
        Ok(Self { issuer, cert, expires })
    }

    /// What the authority keeps online for `purpose`, signed by this root: its own server
    /// certificate, or an intermediate that signs for instances or for clients. If the authority is a
    /// `group`, it names that.
    pub fn online(
        &self,
        purpose: Purpose,
        group: Option<Digest>,
        term: Term,
    ) -> Result<Identity, Error> {
        let mut params = match purpose {
            Purpose::Authority => server_params("Standby authority", AUTHORITY, term)?,
            _ => ca_params(&format!("{} issuer", purpose.name()), 0, term),
        };
        if let Some(group) = group {
            params.distinguished_name.push(DnType::OrganizationalUnitName, group.to_string());
        }
        let key = Key::generate();
        let chain = vec![self.sign(params, &key_pair(&key)?, term)?];
        Ok(Identity { key, chain })
    }

    /// A certificate for every user of `domain`, which names the instance's application and carries
    /// its `evidence`.
    pub fn instance(
        &self,
        public_key: &[u8],
        (domain, app): (&Domain, &AppName),
        name: &str,
        evidence: &[u8],
        term: Term,
    ) -> Result<Chain, Error> {
        let mut params = server_params(name, &format!("*.{domain}"), term)?;
        params.distinguished_name.push(DnType::OrganizationalUnitName, app.as_str());
        params
            .custom_extensions
            .push(CustomExtension::from_oid_content(&EVIDENCE_OID, evidence.into()));
        Ok(vec![
            self.sign(params, &SubjectPublicKeyInfo::from_der(public_key)?, term)?,
            self.cert.clone(),
        ])
    }

    /// A certificate for `client`. Only the key is taken from the PEM signing `request`.
    pub fn client(&self, client: &Client, request: &str, term: Term) -> Result<Chain, Error> {
        self.certify(client, &parse_request(request)?.public_key, term)
    }

    /// The same, for a key whose holder has proved it in some other way.
    pub fn client_by_key(
        &self,
        client: &Client,
        public_key: &[u8],
        term: Term,
    ) -> Result<Chain, Error> {
        self.certify(client, &SubjectPublicKeyInfo::from_der(public_key)?, term)
    }

    fn certify(
        &self,
        client: &Client,
        key: &impl PublicKeyData,
        term: Term,
    ) -> Result<Chain, Error> {
        let mut params = params(client.user.as_str(), term);
        params.distinguished_name.push(DnType::OrganizationalUnitName, client.role.as_str());
        if let Some(sponsor) = &client.sponsor {
            params.distinguished_name.push(DnType::OrganizationName, sponsor.as_str());
        }
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
        let enrolment = &client.enrolment.to_be_bytes()[16 - ENROLMENT_BYTES..];
        params.serial_number = Some([enrolment, &random_bytes::<8>()].concat().into());
        Ok(vec![self.sign(params, key, term)?, self.cert.clone()])
    }

    fn sign(
        &self,
        mut params: CertificateParams,
        key: &impl PublicKeyData,
        term: Term,
    ) -> Result<CertificateDer<'static>, Error> {
        if self.expires <= OffsetDateTime::UNIX_EPOCH + term.now {
            return Err(Error::Invalid("the issuing certificate has expired".into()));
        }
        params.not_after = params.not_after.min(self.expires);
        params.use_authority_key_identifier_extension = true;
        Ok(params.signed_by(key, &self.issuer)?.into())
    }
}

/// A PEM signing request for `key`.
pub fn request(key: &Key, user: &UserName, role: &Role) -> Result<String, Error> {
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, user.as_str());
    params.distinguished_name.push(DnType::OrganizationalUnitName, role.as_str());
    Ok(params.serialize_request(&key_pair(key)?)?.pem()?)
}

/// Whom a PEM signing request asks to be.
pub fn requested_by(request: &str) -> Result<(UserName, Role), Error> {
    let subject = parse_request(request)?.params.distinguished_name;
    let text = |field| match subject.get(&field)? {
        rcgen::DnValue::Utf8String(text) => Some(text.as_str()),
        rcgen::DnValue::PrintableString(text) => Some(text.as_str()),
        _ => None,
    };
    let user = text(DnType::CommonName).and_then(|text| text.parse().ok());
    let role = text(DnType::OrganizationalUnitName).and_then(|text| text.parse().ok());
    user.zip(role).ok_or(Error::Invalid("the request's subject must be CN=USER, OU=ROLE".into()))
}

/// The evidence in an instance's certificate, and the public key that it must bind.
pub fn evidence_in<'a>(cert: &'a CertificateDer<'_>) -> Result<(&'a [u8], &'a [u8]), Error> {
    let cert = parse(cert)?.tbs_certificate;
    let extension = cert.extensions().iter().find(|extension| {
        extension.oid.iter().is_some_and(|components| components.eq(EVIDENCE_OID))
    });
    let extension = extension.ok_or(Error::Invalid("the certificate carries no quote".into()))?;
    Ok((extension.value, cert.subject_pki.raw))
}

/// The group for which one of the authority's online certificates was made.
pub fn group_in(cert: &CertificateDer<'_>) -> Option<Digest> {
    parse(cert).ok()?.subject().iter_organizational_unit().next()?.as_str().ok()?.parse().ok()
}

/// When `cert` ends, as a time since the Unix epoch.
pub fn expiry(cert: &CertificateDer<'_>) -> Result<Duration, Error> {
    let seconds = parse(cert)?.validity().not_after.timestamp();
    Ok(Duration::from_secs(seconds.try_into().unwrap_or(0)))
}

pub fn chain_pem(chain: &[CertificateDer<'_>]) -> String {
    chain.iter().map(|cert| to_pem("CERTIFICATE", cert)).collect()
}

pub fn key_pem(key: &Key) -> Zeroizing<String> {
    let label = match *key.der {
        PrivateKeyDer::Sec1(_) => "EC PRIVATE KEY",
        PrivateKeyDer::Pkcs1(_) => "RSA PRIVATE KEY",
        _ => "PRIVATE KEY",
    };
    Zeroizing::new(to_pem(label, key.der.secret_der()))
}

fn to_pem(label: &str, der: &[u8]) -> String {
    let config = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
    pem::encode_config(&pem::Pem::new(label, der), config)
}

fn parse<'a>(cert: &'a CertificateDer<'_>) -> Result<X509Certificate<'a>, Error> {
    let damaged = |_| Error::Invalid("the certificate is damaged".into());
    X509Certificate::from_der(cert).map(|(_, cert)| cert).map_err(damaged)
}

/// rcgen checks the request's signature, which proves that its sender holds the key.
fn parse_request(request: &str) -> Result<CertificateSigningRequestParams, Error> {
    CertificateSigningRequestParams::from_pem(request)
        .map_err(|error| Error::Invalid(format!("not a valid PEM signing request: {error}")))
}

fn key_pair(key: &Key) -> Result<KeyPair, Error> {
    KeyPair::try_from(&*key.der)
        .map_err(|_| Error::Invalid("the key must be in PKCS#8 form (BEGIN PRIVATE KEY)".into()))
}

fn params(name: &str, term: Term) -> CertificateParams {
    let now = OffsetDateTime::UNIX_EPOCH + Duration::from_secs(term.now.as_secs());
    let mut serial = random_bytes::<16>();
    serial[0] = serial[0] & 0x3f | 0x40;
    let mut params = CertificateParams::default();
    params.not_before = OffsetDateTime::UNIX_EPOCH + START.min(term.now);
    params.not_after = now + term.life;
    params.serial_number = Some(serial.to_vec().into());
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    params.is_ca = IsCa::ExplicitNoCa;
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    params
}

fn server_params(name: &str, host: &str, term: Term) -> Result<CertificateParams, Error> {
    let mut params = params(name, term);
    params.subject_alt_names = vec![rcgen::SanType::DnsName(host.try_into()?)];
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    Ok(params)
}

/// Each has a subject of its own, since some verifiers try only the first root with a given name.
fn ca_params(kind: &str, depth: u8, term: Term) -> CertificateParams {
    let unique = u32::from_be_bytes(random_bytes());
    let mut params = params(&format!("Standby {kind} {unique:08x}"), term);
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(depth));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    params
}

impl From<rcgen::Error> for Error {
    fn from(error: rcgen::Error) -> Self {
        Self::Invalid(error.to_string())
    }
}
