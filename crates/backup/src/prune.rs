//! Dropping older backups, while runs may be adding newer ones.

use std::{collections::BTreeSet, num::NonZeroUsize, ops::ControlFlow, time::Duration};

use standby_store::layout;

use crate::{
    Archive, BackupId, Error, Which,
    archive::{Catalogue, floor_path, intent_path, manifest_path},
    places::is_backup,
};

/// A run that has taken longer writes no manifest.
pub(crate) const LONGEST_RUN: Duration = Duration::from_secs(6 * 24 * 3600);
/// So an intent of this age is that of a run which was killed.
const DEAD_INTENT: Duration = Duration::from_secs(7 * 24 * 3600);

#[derive(Debug)]
#[non_exhaustive]
pub struct Pruned {
    pub backups: usize,
    pub blobs: usize,
    pub bytes: u64,
    /// Runs that are under way, or were killed within a week. What they use is spared.
    pub unfinished: usize,
}

impl Archive<'_> {
    /// The backups that are not among the latest `keep`.
    pub fn surplus(self, keep: NonZeroUsize) -> Result<Vec<BackupId>, Error> {
        let mut ids = self.list()?;
        if ids.is_empty() || !is_backup(self.files)? {
            return Err(Error::NoBackup(self.to_string()));
        }
        ids.truncate(ids.len().saturating_sub(keep.get()));
        Ok(ids)
    }

    pub fn prune(self, keep: NonZeroUsize) -> Result<Pruned, Error> {
        self.surplus(keep)?;
        self.adopt()?;
        let surplus = self.surplus(keep)?;
        if let Some(&floor) = surplus.last() {
            // Never the last whole backup for the sake of damaged ones.
            self.verify(Some(Which::Latest))?;
            self.files.put(&floor_path(floor), Vec::new())?;
        }
        let Catalogue { intents, floors, pruned, .. } = self.catalogue()?;
        let dead =
            intents.into_iter().filter(|id| id.since_epoch() + DEAD_INTENT < self.runner.now());
        let lower = floors.into_iter().rev().skip(1).map(floor_path);
        self.files.delete(
            pruned
                .into_iter()
                .map(manifest_path)
                .chain(dead.map(intent_path))
                .chain(lower)
                .collect(),
        )?;

        // Before the holders, each of which is written before any blob that it holds.
        let mut blobs = Vec::new();
        self.files.list("", &mut |file| {
            let entry = layout::parse(&file.path)
                .filter(|it| it.folder.is_empty() || it.folder.parse::<BackupId>().is_ok());
            blobs.extend(entry.map(|it| (it.path.to_owned(), it.folder.to_owned(), file.size)));
            ControlFlow::Continue(())
        })?;
        let Holders { paths, folders, runs } = self.holders()?;
        blobs.retain(|(path, folder, _)| !paths.contains(path) && !folders.contains(folder));
        let bytes = blobs.iter().map(|(.., size)| size).sum();
        let pruned = Pruned { backups: surplus.len(), blobs: blobs.len(), bytes, unfinished: runs };
        self.files.delete(blobs.into_iter().map(|(path, ..)| path).collect())?;
        Ok(pruned)
    }

    /// A hold passes from a manifest to an intent, and on to a new manifest. So this reads until the
    /// catalogue has stayed the same throughout.
    fn holders(self) -> Result<Holders, Error> {
        let mut catalogue = self.catalogue()?;
        loop {
            let mut holders = Holders { runs: catalogue.intents.len(), ..Holders::default() };
            for &id in &catalogue.intents {
                holders
                    .folders
                    .extend(self.intent(id)?.into_iter().flat_map(|intent| intent.folders));
            }
            for &id in &catalogue.manifests {
                holders
                    .paths
                    .extend(self.read(id)?.iter().flat_map(|it| it.paths()).map(|(path, _)| path));
            }
            let before = std::mem::replace(&mut catalogue, self.catalogue()?);
            if before == catalogue {
                return Ok(holders);
            }
        }
    }
}

#[derive(Default)]
struct Holders {
    paths: BTreeSet<String>,
    folders: BTreeSet<String>,
    runs: usize,
}
