//! Byte strings. The 256-bit ones are hex in files and JSON, and raw in control messages.

use std::{fmt, io, str::FromStr};

use ring::rand::SystemRandom;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _};
use subtle::ConstantTimeEq;
use zeroize::{Zeroize, Zeroizing};

/// A key or a token. It compares in constant time, never prints, and is wiped when dropped.
#[derive(Clone, Serialize, Deserialize)]
pub struct Secret(#[serde(with = "self")] [u8; 32]);

impl Secret {
    pub fn random() -> Self {
        Self(random_bytes())
    }

    pub fn expose(&self) -> &[u8; 32] {
        &self.0
    }

    #[doc(hidden)]
    pub fn expose_hex(&self) -> Zeroizing<String> {
        Zeroizing::new(hex::encode(self.0))
    }

    /// A name for the secret that does not give it away.
    #[doc(hidden)]
    pub fn digest(&self) -> Digest {
        Digest::of(&self.0)
    }
}

impl From<[u8; 32]> for Secret {
    fn from(bytes: [u8; 32]) -> Self {
        Self(bytes)
    }
}

impl FromStr for Secret {
    type Err = NotHex;

    fn from_str(text: &str) -> Result<Self, NotHex> {
        parse_hex(text).map(Self)
    }
}

impl PartialEq for Secret {
    fn eq(&self, other: &Self) -> bool {
        self.0.ct_eq(&other.0).into()
    }
}

impl Eq for Secret {}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}

impl Drop for Secret {
    fn drop(&mut self) {
        self.0.zeroize();
    }
}

/// A SHA-256 hash, or an SGX measurement.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Digest(#[serde(with = "self")] pub [u8; 32]);

impl Digest {
    #[doc(hidden)]
    pub fn of(bytes: &[u8]) -> Self {
        let digest = ring::digest::digest(&ring::digest::SHA256, bytes);
        Self(digest.as_ref().try_into().expect("SHA-256 is 32 bytes"))
    }

    /// Of all that `write` writes, which is never held whole.
    #[doc(hidden)]
    pub fn of_written<E>(
        write: impl FnOnce(&mut dyn io::Write) -> Result<(), E>,
    ) -> Result<Self, E> {
        struct Hasher(ring::digest::Context);

        impl io::Write for Hasher {
            fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
                self.0.update(bytes);
                Ok(bytes.len())
            }

            fn flush(&mut self) -> io::Result<()> {
                Ok(())
            }
        }

        let mut hasher = Hasher(ring::digest::Context::new(&ring::digest::SHA256));
        write(&mut hasher)?;
        Ok(Self(hasher.0.finish().as_ref().try_into().expect("SHA-256 is 32 bytes")))
    }
}

impl FromStr for Digest {
    type Err = NotHex;

    fn from_str(text: &str) -> Result<Self, NotHex> {
        parse_hex(text).map(Self)
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&hex::encode(self.0))
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A certificate or a signing request, not yet parsed.
pub type Der = serde_bytes::ByteBuf;

/// The text was not 64 hex digits. It is not repeated, since it may be most of a key.
#[derive(Debug, thiserror::Error)]
#[error("expected 64 hex digits")]
#[non_exhaustive]
pub struct NotHex;

/// Bytes from the system's generator, which in an enclave is the processor's.
pub fn random_bytes<const N: usize>() -> [u8; N] {
    use ring::rand::SecureRandom;
    let mut bytes = [0; N];
    SystemRandom::new().fill(&mut bytes).expect("the system has a random number generator");
    bytes
}

fn parse_hex(text: &str) -> Result<[u8; 32], NotHex> {
    let mut bytes = [0; 32];
    hex::decode_to_slice(text, &mut bytes).map_err(|_| NotHex)?;
    Ok(bytes)
}

fn serialize<S: Serializer>(bytes: &[u8; 32], serializer: S) -> Result<S::Ok, S::Error> {
    if serializer.is_human_readable() {
        serializer.serialize_str(&Zeroizing::new(hex::encode(bytes)))
    } else {
        bytes.serialize(serializer)
    }
}

fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<[u8; 32], D::Error> {
    if deserializer.is_human_readable() {
        parse_hex(&Zeroizing::new(String::deserialize(deserializer)?)).map_err(D::Error::custom)
    } else {
        Deserialize::deserialize(deserializer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_shows_in_neither_debug_output_nor_a_parse_error() {
        let secret = Secret::from([0xab; 32]);
        assert_eq!(format!("{secret:?}"), "Secret(..)");
        let error = serde_json::from_value::<Secret>("ab".repeat(31).into()).unwrap_err();
        assert_eq!(error.to_string(), "expected 64 hex digits");
    }

    #[test]
    fn a_secret_is_hex_in_json() {
        let secret = Secret::from([0xab; 32]);
        let json = serde_json::to_value(&secret).unwrap();
        assert_eq!(json, "ab".repeat(32));
        assert_eq!(serde_json::from_value::<Secret>(json).unwrap(), secret);
    }
}
