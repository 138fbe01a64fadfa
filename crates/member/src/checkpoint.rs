//! A copy of the group's records that a host may keep. Only the owner can open it.
//!
//! It is a line that names the format, a random salt, and then pieces. Each is a 32-bit length and
//! AES-256-GCM, under a key that the salt derives from the state's, with the piece's number as its
//! nonce. The first holds the [`Cover`], and each later one a [`Batch`]. An empty batch ends it.

use std::{
    io::{self, ErrorKind, Read},
    iter,
    time::Duration,
};

use ring::{
    aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey},
    hkdf,
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use standby_group::{Charter, Records};
use standby_proto::{Secret, random_bytes};

use crate::{
    protocol::{Batch, Stage},
    terms::OWN,
};

const FORMAT: &[u8; 21] = b"standby checkpoint 1\n";
const BATCH_BYTES: usize = 256 << 10;
const MAX_PIECE_BYTES: usize = 2 << 20;

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Cover {
    pub charter: Charter,
    /// Of two checkpoints of one group, the later has the higher.
    pub index: u64,
    pub stage: Stage,
    /// The group's time, since the Unix epoch.
    pub time: Duration,
}

struct Cipher(LessSafeKey, u64);

impl Cipher {
    fn new(state_key: &Secret, salt: &[u8; 32]) -> Self {
        let derived = hkdf::Salt::new(hkdf::HKDF_SHA256, salt).extract(state_key.expose());
        let key = UnboundKey::from(derived.expand(&[FORMAT], &AES_256_GCM).expect("one block"));
        Self(LessSafeKey::new(key), 0)
    }

    fn next_nonce(&mut self) -> Nonce {
        let mut nonce = [0; 12];
        nonce[4..].copy_from_slice(&self.1.to_be_bytes());
        self.1 += 1;
        Nonce::assume_unique_for_key(nonce)
    }

    fn seal(&mut self, piece: &impl Serialize) -> Vec<u8> {
        let (mut body, nonce) =
            (postcard::to_stdvec(piece).expect("plain data"), self.next_nonce());
        self.0.seal_in_place_append_tag(nonce, Aad::empty(), &mut body).expect("under 64 GB");
        [&(body.len() as u32).to_be_bytes()[..], &body].concat()
    }
}

/// The file's bytes, each part made when it is asked for.
pub(crate) fn write<'a>(
    state_key: &Secret,
    cover: Cover,
    records: &'a Records,
) -> impl Iterator<Item = Vec<u8>> + use<'a> {
    let salt = random_bytes();
    let mut cipher = Cipher::new(state_key, &salt);
    let start = [&FORMAT[..], &salt, &cipher.seal(&cover)].concat();
    let all = records.after("").filter(|(key, _)| !key.starts_with(OWN));
    let all = batches(all.map(|(key, found)| (key, found.value.to_vec())));
    iter::once(start).chain(all.chain([Batch::new()]).map(move |batch| cipher.seal(&batch)))
}

pub fn batches(
    mut records: impl Iterator<Item = (String, Vec<u8>)>,
) -> impl Iterator<Item = Batch> {
    iter::from_fn(move || {
        let (mut batch, mut bytes) = (Batch::new(), 0);
        while bytes < BATCH_BYTES
            && let Some((key, value)) = records.next()
        {
            bytes += key.len() + value.len();
            batch.push((key, value.into()));
        }
        Some(batch).filter(|batch| !batch.is_empty())
    })
}

/// Its batches end with an error if the file has been altered or cut short.
pub struct Reader<R> {
    file: R,
    cipher: Cipher,
    has_ended: bool,
}

impl<R: Read> Reader<R> {
    pub fn open(mut file: R, state_key: &Secret) -> io::Result<(Cover, Self)> {
        let (mut format, mut salt) = ([0; FORMAT.len()], [0; 32]);
        if file.read_exact(&mut format).and_then(|()| file.read_exact(&mut salt)).is_err()
            || format != *FORMAT
        {
            return Err(io::Error::other("it is not a checkpoint, or needs a newer standby"));
        }
        let mut reader = Self { file, cipher: Cipher::new(state_key, &salt), has_ended: false };
        Ok((reader.piece()?, reader))
    }

    fn piece<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let damaged = || io::Error::other("it is damaged, cut short, or another deployment's");
        let explain =
            |it: io::Error| if it.kind() == ErrorKind::UnexpectedEof { damaged() } else { it };
        let mut len = [0; 4];
        self.file.read_exact(&mut len).map_err(explain)?;
        let mut body = vec![0; (u32::from_be_bytes(len) as usize).min(MAX_PIECE_BYTES)];
        self.file.read_exact(&mut body).map_err(explain)?;
        let nonce = self.cipher.next_nonce();
        let plain =
            self.cipher.0.open_in_place(nonce, Aad::empty(), &mut body).map_err(|_| damaged())?;
        postcard::from_bytes(plain).map_err(|_| damaged())
    }
}

impl<R: Read> Iterator for Reader<R> {
    type Item = io::Result<Batch>;

    fn next(&mut self) -> Option<Self::Item> {
        let batch = (!self.has_ended).then(|| self.piece::<Batch>())?;
        self.has_ended = batch.as_ref().map_or(true, Vec::is_empty);
        Some(batch).filter(|batch| !batch.as_ref().is_ok_and(Vec::is_empty))
    }
}

#[cfg(test)]
mod tests {
    use standby_group::MemberId;
    use standby_proto::Digest;

    use super::*;

    #[test]
    fn one_that_is_altered_cut_short_or_under_another_key_is_refused() {
        let charter = Charter { founder: MemberId(Digest::of(b"")), size: 3 };
        let (key, cover) = (
            Secret::random(),
            Cover { charter, index: 7, stage: Stage::Open, time: Duration::ZERO },
        );
        let file = write(&key, cover, &Records::default()).collect::<Vec<_>>().concat();
        let read = |file: &[u8], key| {
            let (cover, batches) = Reader::open(file, key)?;
            batches.collect::<io::Result<Vec<_>>>().map(|_| cover.index)
        };
        assert_eq!(read(&file, &key).unwrap(), 7);
        for at in 0..file.len() {
            let mut altered = file.clone();
            altered[at] ^= 1;
            assert!(read(&altered, &key).is_err() && read(&file[..at], &key).is_err(), "{at}");
        }
        assert!(read(&file, &Secret::random()).is_err());
    }
}
