//! How a vault's blobs, its latest commit and a client's proof of a commit are named.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::Digest;

/// The largest blob that a vault writes and a wrapper accepts.
pub const MAX_BLOB_BYTES: usize = 3 << 20;

/// The last bytes of a blob that holds a root.
pub const ROOT_MARK: &[u8; 8] = b"stbyroot";

/// The name of one immutable blob, among those of one application and user.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct BlobId {
    pub epoch: u64,
    /// The version that the writer meant to commit.
    pub version: u64,
    /// Random for each attempt at a commit, so that no name is ever written twice.
    pub writer: [u8; 16],
    /// Counts the blobs of one attempt, from zero.
    pub part: u32,
}

/// A place in one account's history. Of two, the greater is the later.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Stamp {
    pub epoch: u64,
    pub version: u64,
}

/// The folder that holds an account's blobs, named by the epoch that it was made for. Within one,
/// a head only moves forward, so what has been garbage there is never needed again.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Generation(pub u64);

impl Generation {
    /// Where every account begins. It is the only one that the first release knows.
    pub const FIRST: Self = Self(0);

    /// The earliest stamp of a head that names it.
    pub fn start(self) -> Stamp {
        Stamp { epoch: self.0, version: 0 }
    }
}

impl BlobId {
    pub fn stamp(self) -> Stamp {
        Stamp { epoch: self.epoch, version: self.version }
    }
}

/// Whether these bytes of a blob end as one does that holds a root, and so may be committed.
pub fn ends_in_root(blob: &[u8]) -> bool {
    blob.ends_with(ROOT_MARK)
}

impl fmt::Display for BlobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { epoch, version, writer, part } = self;
        write!(f, "{epoch}-{version:010}-{}-{part}", hex::encode(writer))
    }
}

impl FromStr for BlobId {
    type Err = Malformed;

    fn from_str(text: &str) -> Result<Self, Malformed> {
        let parse = || {
            let [epoch, version, writer, part] = split(text, '-')?;
            Some(Self {
                epoch: epoch.parse().ok()?,
                version: version.parse().ok()?,
                writer: hex::FromHex::from_hex(writer).ok()?,
                part: part.parse().ok()?,
            })
        };
        parse().filter(|id| id.to_string() == text).ok_or(Malformed("blob name"))
    }
}

/// A user's latest commit, as the authority keeps it. Swapping it is what commits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Head {
    /// Rises with each order of the owner that changes this account.
    pub epoch: u64,
    /// Grows by one with each commit. A user who has never logged in is at zero.
    pub version: u64,
    pub contents: Contents,
}

impl Head {
    pub fn stamp(self) -> Stamp {
        Stamp { epoch: self.epoch, version: self.version }
    }

    pub fn root(self) -> Option<RootRef> {
        match self.contents {
            Contents::Database(root) => Some(root),
            Contents::Empty | Contents::Erased => None,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Contents {
    /// There is no database: the next login creates one.
    Empty,
    Database(RootRef),
    /// A tombstone: no login succeeds until the owner reopens the account.
    Erased,
}

/// Where a commit's root lies, and the hash that authenticates it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct RootRef {
    pub blob: BlobId,
    pub offset: u32,
    pub len: u32,
    pub hash: Digest,
}

/// Names one commit in one history. A client shows its last one at login, to expose a rollback.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Receipt {
    #[doc(hidden)]
    pub epoch: u64,
    #[doc(hidden)]
    pub version: u64,
    /// Random for each opening of the vault, so that two histories differ at the same version.
    #[doc(hidden)]
    pub run: u64,
}

impl fmt::Display for Receipt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{:016x}", self.epoch, self.version, self.run)
    }
}

impl FromStr for Receipt {
    type Err = Malformed;

    fn from_str(text: &str) -> Result<Self, Malformed> {
        let parse = || {
            let [epoch, version, run] = split(text, '.')?;
            Some(Self {
                epoch: epoch.parse().ok()?,
                version: version.parse().ok()?,
                run: u64::from_str_radix(run, 16).ok()?,
            })
        };
        parse().filter(|receipt| receipt.to_string() == text).ok_or(Malformed("receipt"))
    }
}

impl TryFrom<String> for Receipt {
    type Error = Malformed;

    fn try_from(text: String) -> Result<Self, Malformed> {
        text.parse()
    }
}

impl From<Receipt> for String {
    fn from(receipt: Receipt) -> String {
        receipt.to_string()
    }
}

#[derive(Debug, thiserror::Error)]
#[error("not a {0}")]
pub struct Malformed(&'static str);

fn split<const N: usize>(text: &str, separator: char) -> Option<[&str; N]> {
    text.splitn(N, separator).collect::<Vec<_>>().try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_blob_has_exactly_one_spelling() {
        let id = BlobId { epoch: 7, version: 12, writer: [0xab; 16], part: 3 };
        let name = id.to_string();
        assert_eq!(name.parse::<BlobId>().unwrap(), id);
        for other in [name.to_uppercase(), format!("0{name}"), format!("{name}#1"), "7-12".into()] {
            assert!(other.parse::<BlobId>().is_err(), "{other}");
        }
    }

    #[test]
    fn a_receipt_cut_short_is_refused_and_not_misread() {
        let receipt = Receipt { epoch: 7, version: 12, run: u64::MAX };
        let text = receipt.to_string();
        assert_eq!(text, "7.12.ffffffffffffffff", "released clients parse this text");
        assert_eq!(text.parse::<Receipt>().unwrap(), receipt);
        for len in 0..text.len() {
            assert!(text[..len].parse::<Receipt>().is_err());
        }
    }
}
