//! How a root vouches for every byte of its blobs, to someone who has no key.

use standby_proto::Digest;

use crate::root::root_in;

/// Half of a SHA-256. The vault chose the bytes, so a forger needs a second preimage.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Fingerprint(pub(crate) [u8; 16]);

impl Fingerprint {
    /// Of the whole of a blob.
    pub fn of(blob: &[u8]) -> Self {
        let (records, root) =
            root_in(blob).map_or((blob, &[][..]), |(at, root)| (&blob[..at as usize], root));
        Self::of_records(records).with_root(Digest::of(root))
    }

    /// Of the part before the root. It is hashed apart so that a root can vouch for its own blob.
    pub(crate) fn of_records(records: &[u8]) -> Self {
        Self(*Digest::of(records).0.first_chunk().expect("32 bytes"))
    }

    pub(crate) fn with_root(self, root: Digest) -> Self {
        Self::of_records(&[&self.0[..], &root.0].concat())
    }

    /// Zeros stand for none.
    pub(crate) fn from_bytes(bytes: [u8; 16]) -> Option<Self> {
        (bytes != [0; 16]).then_some(Self(bytes))
    }
}
