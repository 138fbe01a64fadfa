//! Checking a backup against its manifest, with no key, authority or store.

use crate::{
    Error, Store,
    manifest::Manifest,
    store::{in_parallel, path},
};

/// How many damaged blobs an error names.
const NAMED: usize = 10;

/// Reads every blob of `backup`, and counts them if all are whole.
pub fn verify(backup: &Store) -> Result<usize, Error> {
    let manifest = Manifest::require(backup)?;
    let entries = manifest.accounts.iter();
    let blobs =
        Vec::from_iter(entries.flat_map(|it| it.blobs.iter().map(|blob| (&it.account, blob))));
    let damaged = in_parallel(&blobs, |&(account, (&blob, digest))| {
        let is_whole = backup.get_exactly(account, blob, digest)?.is_some();
        Ok((!is_whole).then(|| format!("{backup}/{}", path(account, blob))))
    })?;
    let damaged = Vec::from_iter(damaged.into_iter().flatten());
    if damaged.is_empty() {
        return Ok(blobs.len());
    }
    Err(Error::Refused(format!(
        "the backup is damaged. Blobs that are missing or altered: {} of {}, including {}",
        damaged.len(),
        blobs.len(),
        damaged[..damaged.len().min(NAMED)].join(", ")
    )))
}
