//! The interoperable RA-TLS form of evidence: CBOR tag 60000 over `[quote, claims]`.

use ciborium::Value;
use standby_proto::Digest;

const QUOTE_TAG: u64 = 60000;
const KEY_CLAIM: &str = "pubkey-hash";
/// SHA-256, in IANA's registry of named-information hashes.
const SHA_256: u8 = 1;

/// The claim that the enclave holds `public_key`, a DER SubjectPublicKeyInfo.
pub(crate) fn claims(public_key: &[u8]) -> Vec<u8> {
    let hash = Value::Array(vec![SHA_256.into(), Digest::of(public_key).0[..].into()]);
    cbor(&Value::Map(vec![(KEY_CLAIM.into(), cbor(&hash).into())]))
}

/// What the quote must carry to vouch for `claims`.
pub(crate) fn report_data(claims: &[u8]) -> [u8; 64] {
    let mut data = [0; 64];
    data[..32].copy_from_slice(&Digest::of(claims).0);
    data
}

pub(crate) fn join(quote: Vec<u8>, claims: Vec<u8>) -> Vec<u8> {
    cbor(&Value::Tag(QUOTE_TAG, Box::new(Value::Array(vec![quote.into(), claims.into()]))))
}

/// The quote and the claims.
#[cfg(feature = "verify")]
pub(crate) fn split(evidence: &[u8]) -> Option<(Vec<u8>, Vec<u8>)> {
    let value: Value = ciborium::de::from_reader_with_recursion_limit(evidence, 4).ok()?;
    let (QUOTE_TAG, pair) = value.into_tag().ok()? else { return None };
    let [quote, claims] = pair.into_array().ok()?.try_into().ok()?;
    Some((quote.into_bytes().ok()?, claims.into_bytes().ok()?))
}

fn cbor(value: &Value) -> Vec<u8> {
    let mut bytes = Vec::new();
    ciborium::into_writer(value, &mut bytes).expect("writing to memory cannot fail");
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bytes_are_those_that_other_ra_tls_verifiers_expect() {
        let claims = claims(b"key");
        let expected = [b"\xa1\x6bpubkey-hash\x58\x24\x82\x01\x58\x20", &Digest::of(b"key").0[..]];
        assert_eq!(claims, expected.concat());
        assert_eq!(join(vec![7], vec![8, 9]), b"\xd9\xea\x60\x82\x41\x07\x42\x08\x09");
    }
}
