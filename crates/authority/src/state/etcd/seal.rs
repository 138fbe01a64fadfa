//! What etcd is shown in place of a key and its value.
//!
//! A name keeps the key's first segment, which says what kind of record it is. Each later one
//! becomes a keyed hash of the key so far, so keys that share a folder still do.
//!
//! A value is a format byte, a random salt, and then AES-256-GCM of the key and the value, padded,
//! with the name as associated data. The salt derives a key for that value alone, since a busy
//! deployment would spend one key's allowance of random nonces within months.

use std::ops::RangeInclusive;

use ring::{
    aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey},
    hkdf, hmac,
};
use standby_proto::{Secret, random_bytes};

use crate::state::{Entry, Failure};

const FORMAT: u8 = 1;
/// Any other first byte is damage, as that of text or of noise nearly always is.
const LATER_FORMATS: RangeInclusive<u8> = FORMAT + 1..=8;
const SALT_BYTES: usize = 24;
const HASH_BYTES: usize = 16;
/// Longer than any user's name, so that a value's size says little of whose it is.
const PADDING_STEP: usize = 128;
const PADDING_MARK: u8 = 0x80;

pub(super) struct Seal {
    prefix: String,
    names: hmac::Key,
    values: hkdf::Prk,
}

impl Seal {
    pub(super) fn new(key: &Secret, prefix: &str) -> Self {
        let derive = |purpose| hkdf::Salt::new(hkdf::HKDF_SHA256, purpose).extract(key.expose());
        let names = derive(b"standby state names 1");
        Self {
            prefix: prefix.trim_end_matches('/').to_owned(),
            names: names.expand(&[], hmac::HMAC_SHA256).expect("one block").into(),
            values: derive(b"standby state values 1"),
        }
    }

    pub(super) fn name(&self, key: &str) -> String {
        let mut segments = key.split('/');
        let mut path = segments.next().unwrap_or_default().to_owned();
        let mut name = format!("{}/{path}", self.prefix);
        for segment in segments {
            path = format!("{path}/{segment}");
            name.push('/');
            if !segment.is_empty() {
                let hash = hmac::sign(&self.names, path.as_bytes());
                name += &hex::encode(&hash.as_ref()[..HASH_BYTES]);
            }
        }
        name
    }

    pub(super) fn close(&self, name: &str, key: &str, value: &[u8]) -> Vec<u8> {
        let mut body = [key.as_bytes(), &[0], value, &[PADDING_MARK]].concat();
        body.resize(body.len().next_multiple_of(PADDING_STEP), 0);
        let salt = random_bytes::<SALT_BYTES>();
        let (cipher, nonce) = self.cipher(&salt);
        cipher.seal_in_place_append_tag(nonce, Aad::from(name), &mut body).expect("under 64 GB");
        [&[FORMAT][..], &salt, &body].concat()
    }

    pub(super) fn open(&self, name: &[u8], mut sealed: Vec<u8>) -> Result<Entry, Failure> {
        if let Some(format) = sealed.first().filter(|format| LATER_FORMATS.contains(format)) {
            return Err(Failure::Unavailable(format!(
                "etcd's value of {} has format {format}, which needs a newer standby. If none has \
                 run, it was altered",
                name.escape_ascii()
            )));
        }
        let mut open = || {
            let [FORMAT, rest @ ..] = sealed.as_mut_slice() else { return None };
            let (salt, body) = rest.split_at_mut_checked(SALT_BYTES)?;
            let (cipher, nonce) = self.cipher(salt);
            let padded = &*cipher.open_in_place(nonce, Aad::from(name), body).ok()?;
            let body = &padded[..padded.iter().rposition(|byte| *byte == PADDING_MARK)?];
            let (key, value) = body.split_at(body.iter().position(|byte| *byte == 0)?);
            Some((String::from_utf8(key.to_vec()).ok()?, value[1..].to_vec()))
        };
        open().ok_or_else(|| {
            Failure::Damaged(format!(
                "etcd's value of {} was altered, moved from another key, or written under another \
                 state.key",
                name.escape_ascii()
            ))
        })
    }

    fn cipher(&self, salt: &[u8]) -> (LessSafeKey, Nonce) {
        let key = UnboundKey::from(self.values.expand(&[salt], &AES_256_GCM).expect("one block"));
        (LessSafeKey::new(key), Nonce::assume_unique_for_key([0; 12]))
    }
}
