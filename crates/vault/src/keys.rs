//! Every key that a vault derives, and what each is bound to.

use ring::{
    aead::{AES_256_GCM, Aad, LessSafeKey, Nonce},
    hkdf::{HKDF_SHA256, Prk, Salt},
};
use standby_proto::{AppName, Secret, UserName, storage::BlobId};

pub(crate) const TAG: usize = 16;

/// Whose database this is. Every key depends on it, so nothing opens under another name.
#[derive(Clone)]
pub(crate) struct Identity(Vec<u8>);

impl Identity {
    pub(crate) fn new(app: &AppName, user: &UserName) -> Self {
        let mut bytes = Vec::new();
        put_text(&mut bytes, app.as_str());
        put_text(&mut bytes, user.as_str());
        Self(bytes)
    }

    /// The key that wraps the database key in the slot that `label` describes.
    pub(crate) fn slot_cipher(
        &self,
        salt: &[u8],
        app_secret: &Secret,
        key: &Secret,
        label: &[u8],
    ) -> Cipher {
        let both = zeroize::Zeroizing::new([*app_secret.expose(), *key.expose()]);
        let prk = Salt::new(HKDF_SHA256, salt).extract(both.as_flattened());
        Cipher::derive(&prk, &[b"standby slot 1", &self.0, label])
    }
}

/// The source of each blob's key.
#[derive(Clone)]
pub(crate) struct BlobKeys {
    prk: Prk,
    identity: Identity,
}

impl BlobKeys {
    pub(crate) fn new(database_key: &Secret, identity: Identity) -> Self {
        Self { prk: Salt::new(HKDF_SHA256, &[]).extract(database_key.expose()), identity }
    }

    pub(crate) fn cipher(&self, blob: BlobId) -> Cipher {
        let mut name = Vec::new();
        put_blob_id(&mut name, blob);
        Cipher::derive(&self.prk, &[b"standby blob 1", &self.identity.0, &name])
    }
}

/// AES-256-GCM with a counter for a nonce. The caller seals with each counter at most once.
pub(crate) struct Cipher(LessSafeKey);

impl Cipher {
    /// With a key that is kept nowhere else.
    pub(crate) fn random() -> Self {
        let prk = Salt::new(HKDF_SHA256, &[]).extract(Secret::random().expose());
        Self::derive(&prk, &[b"standby scratch 1"])
    }

    fn derive(prk: &Prk, info: &[&[u8]]) -> Self {
        let key = prk.expand(info, &AES_256_GCM).expect("HKDF can make 32 bytes");
        Self(LessSafeKey::new(key.into()))
    }

    /// Encrypts `bytes` in place. Its last [`TAG`] bytes are room for the tag.
    pub(crate) fn seal(&self, counter: u32, aad: &[u8], bytes: &mut [u8]) {
        let (text, room) = bytes.split_at_mut(bytes.len() - TAG);
        let tag = self.0.seal_in_place_separate_tag(nonce(counter), Aad::from(aad), text);
        room.copy_from_slice(tag.expect("far below GCM's limit on length").as_ref());
    }

    pub(crate) fn open<'a>(
        &self,
        counter: u32,
        aad: &[u8],
        bytes: &'a mut [u8],
    ) -> Option<&'a [u8]> {
        self.0.open_in_place(nonce(counter), Aad::from(aad), bytes).ok().map(|text| &*text)
    }
}

fn nonce(counter: u32) -> Nonce {
    let mut nonce = [0; 12];
    nonce[8..].copy_from_slice(&counter.to_be_bytes());
    Nonce::assume_unique_for_key(nonce)
}

pub(crate) fn put_text(out: &mut Vec<u8>, text: &str) {
    out.push(u8::try_from(text.len()).expect("names are checked to be short"));
    out.extend(text.as_bytes());
}

pub(crate) fn put_blob_id(out: &mut Vec<u8>, blob: BlobId) {
    out.extend(blob.epoch.to_be_bytes());
    out.extend(blob.version.to_be_bytes());
    out.extend(blob.writer);
    out.extend(blob.part.to_be_bytes());
}
