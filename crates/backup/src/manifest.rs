//! The file that makes a backup complete: the heads, and the blobs that go with them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use standby_authority::Remote;
use standby_proto::{
    AppName, Digest,
    operator::Account,
    storage::{BlobId, Head},
};

use crate::{Error, Store};

pub(crate) const FILE: &str = "manifest.json";
const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
pub(crate) struct Manifest {
    format: u32,
    /// When the heads were copied, in Unix seconds.
    pub(crate) taken: u64,
    /// Names the vault secrets of its deployment, without which none of it opens.
    pub(crate) secrets: Vec<Digest>,
    pub(crate) accounts: Vec<Entry>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Entry {
    pub(crate) account: Account,
    pub(crate) head: Head,
    #[serde(with = "by_name")]
    pub(crate) blobs: BTreeMap<BlobId, Digest>,
}

/// All that every format has in common.
#[derive(Deserialize)]
struct Mark {
    format: u32,
}

impl Manifest {
    pub(crate) fn new(taken: u64, secrets: Vec<Digest>, accounts: Vec<Entry>) -> Self {
        Self { format: FORMAT, taken, secrets, accounts }
    }

    /// Restoring another deployment's backup, or bringing it up to date, would only destroy data.
    pub(crate) fn check_deployment(&self, backup: &Store, secrets: &[Digest]) -> Result<(), Error> {
        if !self.secrets.iter().any(|secret| secrets.contains(secret)) {
            return Err(Error::Refused(format!(
                "{backup} shares no vault secret with the policy in force: it is another \
                 deployment's backup, or all the secrets that it was made under have been retired"
            )));
        }
        Ok(())
    }

    /// The policy's applications of which it has no blob.
    pub(crate) fn absent(&self, remote: &mut Remote) -> Result<Vec<AppName>, Error> {
        let apps = remote.summary()?.policy.into_iter().flat_map(|policy| policy.apps);
        let saved = || self.accounts.iter().filter(|entry| !entry.blobs.is_empty());
        Ok(apps
            .map(|app| app.name)
            .filter(|app| saved().all(|it| it.account.app != *app))
            .collect())
    }

    pub(crate) fn require(backup: &Store) -> Result<Self, Error> {
        Self::read(backup)?.ok_or_else(|| {
            Error::Refused(format!("{backup} holds no complete backup: it has no {FILE}"))
        })
    }

    /// `None` if no backup has been completed there.
    pub(crate) fn read(backup: &Store) -> Result<Option<Self>, Error> {
        let Some(bytes) = backup.get_file(FILE)? else { return Ok(None) };
        let refuse = |fault: String| Error::Refused(format!("{backup}/{FILE} {fault}"));
        let damaged = |error| {
            refuse(format!("is damaged: {error}. To make a new backup there, delete that file"))
        };
        let Mark { format } = serde_json::from_slice(&bytes).map_err(damaged)?;
        if format != FORMAT {
            return Err(refuse(format!("has format {format}, which needs a newer standby")));
        }
        serde_json::from_slice(&bytes).map(Some).map_err(damaged)
    }

    pub(crate) fn write(&self, backup: &Store) -> Result<(), Error> {
        backup.put_file(FILE, serde_json::to_vec(self).expect("a manifest is plain data"))
    }
}

pub(crate) fn secret_ids(remote: &mut Remote) -> Result<Vec<Digest>, Error> {
    let missing = || Error::Refused("the authority has no policy: upload it first".into());
    let apps = remote.summary()?.policy.ok_or_else(missing)?.apps;
    Ok(apps.into_iter().flat_map(|app| app.vault_secrets).collect())
}

mod by_name {
    use serde::{Deserializer, Serializer, de::Error};

    use super::{BTreeMap, BlobId, Deserialize, Digest};

    type Blobs = BTreeMap<BlobId, Digest>;

    pub(super) fn serialize<S: Serializer>(blobs: &Blobs, to: S) -> Result<S::Ok, S::Error> {
        to.collect_map(blobs.iter().map(|(blob, digest)| (blob.to_string(), digest)))
    }

    pub(super) fn deserialize<'a, D: Deserializer<'a>>(from: D) -> Result<Blobs, D::Error> {
        let named = BTreeMap::<String, Digest>::deserialize(from)?.into_iter();
        named.map(|(name, digest)| Ok((name.parse().map_err(D::Error::custom)?, digest))).collect()
    }
}
