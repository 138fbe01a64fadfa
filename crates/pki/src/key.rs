//! Private keys, and signatures that are not part of TLS.

use std::{fmt, path::Path, sync::Arc};

use ring::{
    rand::SystemRandom,
    signature::{ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair},
};
use rustls::{
    SignatureScheme,
    pki_types::{PrivateKeyDer, PrivatePkcs8KeyDer, SubjectPublicKeyInfoDer, pem::PemObject},
    sign::{CertifiedKey, SigningKey},
};
use standby_proto::Digest;
use zeroize::Zeroizing;

use crate::{Chain, Error, provider, roots::read_pem};

/// A private key. Those made here are ECDSA P-256, which the smallest TLS stacks support.
pub struct Key {
    #[cfg_attr(not(feature = "issue"), expect(dead_code, reason = "only issuing exports a key"))]
    pub(crate) der: Zeroizing<PrivateKeyDer<'static>>,
    signer: Arc<dyn SigningKey>,
    public: Vec<u8>,
}

impl Key {
    pub fn generate() -> Self {
        let pkcs8 =
            EcdsaKeyPair::generate_pkcs8(&ECDSA_P256_SHA256_ASN1_SIGNING, &SystemRandom::new())
                .expect("the system has a random number generator");
        Self::load(PrivatePkcs8KeyDer::from(pkcs8.as_ref().to_vec()).into())
            .expect("rustls takes a key that ring made")
    }

    /// The first private key in a PEM file.
    pub fn read(path: &Path) -> Result<Self, Error> {
        Self::from_pem(&read_pem(path)?).map_err(Error::in_file(path))
    }

    pub fn from_pem(pem: &[u8]) -> Result<Self, Error> {
        let none = |_| Error::Invalid("holds no unencrypted private key in PEM form".into());
        Self::load(PrivateKeyDer::from_pem_slice(pem).map_err(none)?)
    }

    fn load(der: PrivateKeyDer<'static>) -> Result<Self, Error> {
        let signer = provider().key_provider.load_private_key(der.clone_key())?;
        let public =
            signer.public_key().ok_or(Error::Invalid("has no public key".into()))?.to_vec();
        Ok(Self { der: Zeroizing::new(der), signer, public })
    }

    /// The DER SubjectPublicKeyInfo.
    pub fn public(&self) -> &[u8] {
        &self.public
    }

    /// How a policy or a lease names this key.
    pub fn id(&self) -> Digest {
        Digest::of(&self.public)
    }

    /// Signs `message` for one `context`, so that the signature is good for nothing else.
    pub fn sign(&self, context: &str, message: &[u8]) -> Result<Vec<u8>, Error> {
        let signer = self.signer.choose_scheme(&[SignatureScheme::ECDSA_NISTP256_SHA256]);
        let signer = signer.ok_or(Error::Invalid("the key is not ECDSA P-256".into()))?;
        Ok(signer.sign(&in_context(context, message))?)
    }

    pub(crate) fn with_chain(&self, chain: Chain) -> CertifiedKey {
        CertifiedKey::new(chain, self.signer.clone())
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Key").field(&self.id()).finish()
    }
}

/// Whether the key whose SubjectPublicKeyInfo is `public` made `signature` with [`Key::sign`].
pub fn verify_signature(public: &[u8], context: &str, message: &[u8], signature: &[u8]) -> bool {
    let public = SubjectPublicKeyInfoDer::from(public);
    let message = in_context(context, message);
    webpki::RawPublicKeyEntity::try_from(&public)
        .and_then(|key| key.verify_signature(webpki::ring::ECDSA_P256_SHA256, &message, signature))
        .is_ok()
}

fn in_context(context: &str, message: &[u8]) -> Vec<u8> {
    [context.as_bytes(), b"\0", message].concat()
}
