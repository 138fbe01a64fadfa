//! The file that makes a backup complete: the heads, and the blobs that go with them.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use standby_proto::{
    AppName, Digest,
    operator::{Account, AppSummary},
    storage::{BlobId, Contents, Head, Stamp},
};
use standby_store::layout;

use crate::Error;

/// In format 1 a place had one manifest, and its blobs had no folders.
pub(crate) const FORMAT: u32 = 2;

#[derive(Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub(crate) format: u32,
    /// When its run began, in Unix seconds.
    pub(crate) taken: u64,
    /// Names the vault secrets of its deployment, without which none of it opens.
    pub(crate) secrets: Vec<Digest>,
    pub(crate) accounts: Vec<Entry>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Entry {
    pub(crate) account: Account,
    pub(crate) head: Head,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) erased: Option<Stamp>,
    #[serde(with = "by_path")]
    pub(crate) blobs: BTreeMap<BlobId, Saved>,
}

/// One blob of a backup.
#[derive(Clone)]
pub(crate) struct Saved {
    /// The id of the run that wrote it. It is empty if the first release did.
    pub(crate) folder: String,
    pub(crate) sha256: Digest,
}

/// All that every format has in common.
#[derive(Deserialize)]
struct Mark {
    format: u32,
}

impl Manifest {
    /// `path` names the file in messages.
    pub(crate) fn parse(bytes: &[u8], path: String) -> Result<Self, Error> {
        let unreadable = |error: serde_json::Error| Error::Unreadable {
            path: path.clone(),
            cause: error.to_string(),
        };
        match serde_json::from_slice(bytes).map_err(unreadable)? {
            Mark { format: FORMAT } => serde_json::from_slice(bytes).map_err(unreadable),
            Mark { format: 1 } => {
                let mut manifest: Self = serde_json::from_slice(bytes).map_err(unreadable)?;
                // It noted no erasure, but only that left a head with a version and no database.
                for entry in manifest
                    .accounts
                    .iter_mut()
                    .filter(|it| it.head.root().is_none() && it.head.version > 0)
                {
                    entry.erased = Some(entry.head.stamp());
                }
                Ok(manifest)
            }
            Mark { format } => Err(Error::Newer { path, format }),
        }
    }

    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("a manifest is plain data")
    }

    pub(crate) fn shares_a_secret(&self, secrets: &[Digest]) -> bool {
        self.secrets.iter().any(|secret| secrets.contains(secret))
    }

    /// Those of the applications of which it has no blob.
    pub(crate) fn absent(&self, apps: Vec<AppSummary>) -> Vec<AppName> {
        let saved = || self.accounts.iter().filter(|entry| !entry.blobs.is_empty());
        apps.into_iter()
            .map(|app| app.name)
            .filter(|app| saved().all(|it| it.account.app != *app))
            .collect()
    }

    pub(crate) fn folders(&self) -> BTreeSet<String> {
        self.accounts.iter().flat_map(|it| it.blobs.values()).map(|it| it.folder.clone()).collect()
    }

    /// Each blob's path in the place, and its SHA-256.
    pub(crate) fn paths(&self) -> impl Iterator<Item = (String, Digest)> {
        self.accounts.iter().flat_map(Entry::paths)
    }

    /// Turns into a tombstone each database that has been erased since.
    pub(crate) fn apply(&mut self, erasures: &BTreeMap<Account, Stamp>) {
        for entry in &mut self.accounts {
            if let Some(&erased) =
                erasures.get(&entry.account).filter(|it| entry.is_before(Some(**it)))
            {
                entry.head = Head {
                    epoch: erased.epoch,
                    version: erased.version,
                    contents: Contents::Erased,
                };
                (entry.erased, entry.bytes, entry.blobs) = (Some(erased), None, BTreeMap::new());
            }
        }
    }
}

impl Entry {
    /// Whether it has any data from before that erasure.
    pub(crate) fn is_before(&self, erasure: Option<Stamp>) -> bool {
        self.blobs.keys().any(|blob| Some(blob.stamp()) <= erasure)
    }

    pub(crate) fn paths(&self) -> impl Iterator<Item = (String, Digest)> {
        self.blobs
            .iter()
            .map(|(blob, saved)| (layout::path(&self.account, &saved.folder, blob), saved.sha256))
    }
}

/// As an object from each blob's path below its account to its SHA-256.
mod by_path {
    use serde::{Deserializer, Serializer, de::Error};

    use super::{BTreeMap, BlobId, Deserialize, Digest, Saved};
    use crate::BackupId;

    type Blobs = BTreeMap<BlobId, Saved>;

    pub(super) fn serialize<S: Serializer>(blobs: &Blobs, to: S) -> Result<S::Ok, S::Error> {
        let path = |folder, blob| format!("{folder}/{blob}").trim_start_matches('/').to_owned();
        to.collect_map(blobs.iter().map(|(blob, saved)| (path(&saved.folder, blob), saved.sha256)))
    }

    pub(super) fn deserialize<'a, D: Deserializer<'a>>(from: D) -> Result<Blobs, D::Error> {
        let read = |(path, sha256): (String, Digest)| {
            let (folder, name) = path.split_once('/').unwrap_or(("", &path));
            if !folder.is_empty() {
                folder.parse::<BackupId>().map_err(D::Error::custom)?;
            }
            Ok((name.parse().map_err(D::Error::custom)?, Saved { folder: folder.into(), sha256 }))
        };
        BTreeMap::<String, Digest>::deserialize(from)?.into_iter().map(read).collect()
    }
}
