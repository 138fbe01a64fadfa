//! Lays out and signs a version 3 DCAP quote, as a quoting enclave would.

use ring::{
    rand::SystemRandom,
    signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair},
};
use standby_proto::Digest;

/// Verifiers take no other vendor. It is the root that tells a simulated quote from Intel's.
const QE_VENDOR: [u8; 16] = 0x939a_7233_f79c_4ca9_940a_0db3_957f_0607_u128.to_be_bytes();
/// The platform type in a simulated certificate, by which a refusal can name the mistake.
#[cfg(feature = "verify")]
pub(crate) const FMSPC: [u8; 6] = *b"SIMULA";
/// The type of certification data that holds the platform's certificates.
#[cfg(feature = "verify")]
pub(crate) const PCK_CHAIN: u16 = 5;
const INITIALISED_64_BIT: u8 = 0b101;
const DEBUG: u8 = 0b10;

/// What a quote says about an enclave.
#[derive(Debug, Clone, PartialEq, Eq)]
#[cfg_attr(feature = "verify", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Enclave {
    pub mrenclave: Digest,
    pub mrsigner: Digest,
    pub product: u16,
    pub svn: u16,
    /// The host can read a debug enclave's memory.
    pub debug: bool,
}

impl Enclave {
    /// A simulated enclave, which nobody has signed.
    #[doc(hidden)]
    pub const fn measured(mrenclave: Digest) -> Self {
        Self { mrenclave, mrsigner: Digest([0; 32]), product: 0, svn: 0, debug: false }
    }

    /// The body of an SGX report.
    pub(crate) fn report(&self, report_data: &[u8; 64]) -> [u8; 384] {
        let mut report = [0; 384];
        report[48] = INITIALISED_64_BIT | if self.debug { DEBUG } else { 0 };
        report[64..96].copy_from_slice(&self.mrenclave.0);
        report[128..160].copy_from_slice(&self.mrsigner.0);
        report[256..258].copy_from_slice(&self.product.to_le_bytes());
        report[258..260].copy_from_slice(&self.svn.to_le_bytes());
        report[320..].copy_from_slice(report_data);
        report
    }
}

pub(crate) struct SimulatedQuoter {
    key: EcdsaKeyPair,
    /// What follows the signature in every quote: the key, and the platform's word for it.
    endorsement: Vec<u8>,
}

impl SimulatedQuoter {
    /// Reads the PKCS#8 key and the endorsement, in hex with a dot between them.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (key, endorsement) = text.split_once('.')?;
        Some(Self {
            key: signing_key(&hex::decode(key).ok()?)?,
            endorsement: hex::decode(endorsement).ok()?,
        })
    }

    pub(crate) fn quote(&self, enclave: &Enclave, report_data: &[u8; 64]) -> Vec<u8> {
        let mut header = [0; 48];
        header[0] = 3; // The quote's version.
        header[2] = 2; // ECDSA P-256.
        header[12..28].copy_from_slice(&QE_VENDOR);
        let signed = [&header[..], &enclave.report(report_data)].concat();
        let proof = [&sign(&self.key, &signed)[..], &self.endorsement].concat();
        [signed, (proof.len() as u32).to_le_bytes().to_vec(), proof].concat()
    }
}

pub(crate) fn signing_key(pkcs8: &[u8]) -> Option<EcdsaKeyPair> {
    EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, pkcs8, &SystemRandom::new()).ok()
}

/// DCAP's signatures are the two bare numbers, not DER.
pub(crate) fn sign(key: &EcdsaKeyPair, message: &[u8]) -> Vec<u8> {
    let signature = key.sign(&SystemRandom::new(), message);
    signature.expect("the system has a random number generator").as_ref().to_vec()
}
