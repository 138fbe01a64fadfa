//! Checking backups against their manifests, with no key, authority or store.

use std::collections::BTreeSet;

use standby_proto::Digest;

use crate::{Archive, BackupId, Error, Which};

/// How many damaged blobs an error names.
const NAMED: usize = 10;

impl Archive<'_> {
    /// Reads every blob of one backup, or of them all, and counts them if all are whole.
    pub fn verify(self, which: Option<Which>) -> Result<usize, Error> {
        let latest = self.choose(which.unwrap_or(Which::Latest))?;
        let ids = if which.is_some() { vec![latest] } else { self.list()? };
        self.check(&ids, self.paths_of(&ids)?)
    }

    /// `blobs` are some of those of the backups `ids`.
    pub(crate) fn check(
        self,
        ids: &[BackupId],
        blobs: BTreeSet<(String, Digest)>,
    ) -> Result<usize, Error> {
        let damaged = self
            .runner
            .each(&blobs, |blob| Ok(self.blob(&blob.0, blob.1)?.is_none().then_some(*blob)))?;
        let mut damaged = Vec::from_iter(damaged.into_iter().flatten());
        if !damaged.is_empty() {
            // An erasure or a prune may have taken them meanwhile.
            let needed = self.paths_of(ids)?;
            damaged.retain(|blob| needed.contains(blob));
        }
        if damaged.is_empty() {
            return Ok(blobs.len());
        }
        let examples =
            damaged.iter().take(NAMED).map(|(path, _)| format!("{self}/{path}")).collect();
        Err(Error::DamagedBackup { count: damaged.len(), examples })
    }

    fn paths_of(self, ids: &[BackupId]) -> Result<BTreeSet<(String, Digest)>, Error> {
        let mut paths = BTreeSet::new();
        for &id in ids {
            match self.load(id) {
                Err(Error::Pruned) if ids.len() > 1 => {}
                manifest => paths.extend(manifest?.paths()),
            }
        }
        Ok(paths)
    }
}
