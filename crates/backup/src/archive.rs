//! A place that holds backups: dated manifests that never change, and blobs that they share.
//!
//! While a run is under way, its *intent* names the folders that it uses. So at every moment a blob
//! that a backup needs or may come to need is named by a manifest or an intent.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    mem::ManuallyDrop,
    ops::ControlFlow,
    time::Duration,
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use standby_proto::{
    Digest,
    operator::Account,
    random_bytes,
    storage::{BlobId, MAX_BLOB_BYTES, Stamp},
};
use standby_store::{Files, layout};

use crate::{
    BackupId, Error, Runner,
    manifest::{Entry, FORMAT, Manifest},
};

/// The only manifest of format 1, and since then a copy of the latest.
pub(crate) const LATEST: &str = "manifest.json";
/// No application can have these names.
const CATALOGUE: &str = "_manifests";
const ERASURES: &str = "_erased";
const MAX_FILE_BYTES: u64 = 4 << 30;

#[derive(Clone, Copy)]
pub struct Archive<'a> {
    pub files: &'a dyn Files,
    pub runner: &'a Runner,
}

#[derive(Debug, Clone, Copy)]
pub enum Which {
    Latest,
    Id(BackupId),
    /// The latest that began no later than this.
    At(Timestamp),
}

#[derive(Default, PartialEq)]
pub(crate) struct Catalogue {
    pub(crate) manifests: BTreeSet<BackupId>,
    pub(crate) intents: BTreeSet<BackupId>,
    /// No backup up to the highest of these counts, even if a late put brings its manifest back.
    pub(crate) floors: BTreeSet<BackupId>,
    /// The manifests that are there all the same.
    pub(crate) pruned: BTreeSet<BackupId>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Intent {
    pub(crate) base: Option<String>,
    /// Those of the base's blobs, and the run's own. A prune may delete the base meanwhile.
    pub(crate) folders: BTreeSet<String>,
}

/// Deletes its intent when it is dropped.
pub(crate) struct Run<'a> {
    archive: Archive<'a>,
    pub(crate) id: BackupId,
}

impl<'a> Archive<'a> {
    /// The complete backups, oldest first.
    pub fn list(self) -> Result<Vec<BackupId>, Error> {
        // First, since a run adopts it before it replaces it.
        let unadopted = self.unadopted()?;
        let Catalogue { manifests: mut ids, floors, .. } = self.catalogue()?;
        ids.extend(unadopted.map(|(id, _)| id).filter(|id| Some(id) > floors.last()));
        Ok(ids.into_iter().collect())
    }

    pub(crate) fn choose(self, which: Which) -> Result<BackupId, Error> {
        let ids = self.list()?;
        let fits = |id: &&BackupId| match which {
            Which::Latest => true,
            Which::Id(wanted) => **id == wanted,
            Which::At(time) => id.time() <= time,
        };
        let place = self.to_string();
        ids.iter().rfind(fits).copied().ok_or_else(|| match (ids.first(), which) {
            (None, _) => Error::NoBackup(place),
            (Some(first), Which::At(time)) => {
                Error::NoneSoEarly { place, time, first: first.time() }
            }
            _ => Error::NoSuchBackup(place),
        })
    }

    /// Without the users who have been erased since.
    pub(crate) fn load(self, id: BackupId) -> Result<Manifest, Error> {
        let mut manifest = match self.unadopted()? {
            Some((unadopted, manifest)) if unadopted == id => manifest,
            _ => self.read(id)?.ok_or(Error::Pruned)?,
        };
        manifest.apply(&self.erasures()?);
        Ok(manifest)
    }

    pub(crate) fn read(self, id: BackupId) -> Result<Option<Manifest>, Error> {
        self.manifest_at(&manifest_path(id))
    }

    /// `None` unless it has this digest.
    pub(crate) fn blob(self, path: &str, sha256: Digest) -> Result<Option<Vec<u8>>, Error> {
        Ok(self.files.get(path, MAX_BLOB_BYTES as u64)?.filter(|bytes| Digest::of(bytes) == sha256))
    }

    pub(crate) fn blob_of(self, entry: &Entry, blob: BlobId) -> Result<Option<Vec<u8>>, Error> {
        let Some(saved) = entry.blobs.get(&blob) else { return Ok(None) };
        self.blob(&layout::path(&entry.account, &saved.folder, blob), saved.sha256)
    }

    pub(crate) fn catalogue(self) -> Result<Catalogue, Error> {
        let mut catalogue = Catalogue::default();
        for name in self.names_under(CATALOGUE)? {
            match name.rsplit_once('.').map(|(id, kind)| (id.parse(), kind)) {
                Some((Ok(id), "json")) => _ = catalogue.manifests.insert(id),
                Some((Ok(id), "intent")) => _ = catalogue.intents.insert(id),
                Some((Ok(id), "pruned")) => _ = catalogue.floors.insert(id),
                _ => {}
            }
        }
        let floor = catalogue.floors.last();
        catalogue.pruned = catalogue.manifests.extract_if(.., |id| Some(id) <= floor).collect();
        Ok(catalogue)
    }

    pub(crate) fn intent(self, id: BackupId) -> Result<Option<Intent>, Error> {
        let (path, bytes) = (intent_path(id), self.files.get(&intent_path(id), MAX_FILE_BYTES)?);
        let unreadable = |error: serde_json::Error| Error::Unreadable {
            path: format!("{self}/{path}"),
            cause: error.to_string(),
        };
        bytes.map(|bytes| serde_json::from_slice(&bytes).map_err(unreadable)).transpose()
    }

    /// Starts a run that shares the blobs of `base`. The caller then checks that the base is still there.
    pub(crate) fn intend(self, base: Option<(BackupId, &Manifest)>) -> Result<Run<'a>, Error> {
        let after =
            base.map_or(Duration::ZERO, |(id, _)| id.since_epoch() + Duration::from_millis(1));
        let run =
            Run { archive: self, id: BackupId::new(self.runner.now().max(after), random_bytes()) };
        let mut folders = base.map(|(_, manifest)| manifest.folders()).unwrap_or_default();
        folders.insert(run.id.to_string());
        let intent = Intent { base: base.map(|(id, _)| id.to_string()), folders };
        self.files.put(&intent_path(run.id), serde_json::to_vec(&intent).expect("plain data"))?;
        Ok(run)
    }

    /// If that fails the intent stays, since the manifest may yet land.
    pub(crate) fn write(self, run: Run, id: BackupId, manifest: &Manifest) -> Result<(), Error> {
        let (bytes, run) = (manifest.to_bytes(), ManuallyDrop::new(run));
        self.files.put(&manifest_path(id), bytes.clone())?;
        let _run = ManuallyDrop::into_inner(run);
        Ok(self.files.put(LATEST, bytes)?)
    }

    /// Makes a backup of the first release a dated one. That release refuses the place from then on.
    pub(crate) fn adopt(self) -> Result<(), Error> {
        let Some((id, manifest)) = self.unadopted()? else { return Ok(()) };
        let run = self.intend(Some((id, &manifest)))?;
        if self.unadopted()?.is_some_and(|(still, _)| still == id) {
            self.write(run, id, &Manifest { format: FORMAT, ..manifest })?;
        }
        Ok(())
    }

    /// The latest erasure of each account whose blobs have been dropped.
    pub(crate) fn erasures(self) -> Result<BTreeMap<Account, Stamp>, Error> {
        let parse = |name: String| {
            let [app, user, epoch, version] = Vec::from_iter(name.split('/')).try_into().ok()?;
            let stamp = Stamp { epoch: epoch.parse().ok()?, version: version.parse().ok()? };
            Some((Account { app: app.parse().ok()?, user: user.parse().ok()? }, stamp))
        };
        let in_order =
            BTreeSet::from_iter(self.names_under(ERASURES)?.into_iter().filter_map(parse));
        Ok(in_order.into_iter().collect())
    }

    /// Deletes the blobs from before each erasure. It notes that first, so no backup seems damaged.
    pub(crate) fn drop_erased(self, mut erasures: BTreeMap<Account, Stamp>) -> Result<(), Error> {
        for (account, noted) in self.erasures()? {
            erasures.entry(account).and_modify(|known| *known = noted.max(*known)).or_insert(noted);
        }
        let mut doomed = BTreeMap::<Account, Vec<String>>::new();
        self.files.list("", &mut |file| {
            if let Some(entry) = layout::parse(&file.path)
                && entry
                    .blob
                    .is_some_and(|blob| Some(&blob.stamp()) <= erasures.get(&entry.account))
            {
                doomed.entry(entry.account).or_default().push(entry.path.to_owned());
            }
            ControlFlow::Continue(())
        })?;
        let dropped = self.runner.each(doomed, |(account, paths)| {
            let Stamp { epoch, version } = erasures[account];
            self.files.put(&format!("{ERASURES}/{account}/{epoch}/{version}"), Vec::new())?;
            Ok(self.files.delete(paths.clone())?)
        });
        dropped.map(drop)
    }

    fn unadopted(self) -> Result<Option<(BackupId, Manifest)>, Error> {
        let manifest = match self.manifest_at(LATEST) {
            // It is only a copy.
            Err(Error::Unreadable { .. }) if !self.catalogue()?.manifests.is_empty() => None,
            other => other?.filter(|manifest| manifest.format < FORMAT),
        };
        Ok(manifest.map(|manifest| {
            let tag = *Digest::of(&manifest.to_bytes()).0.first_chunk().expect("32 bytes");
            (BackupId::new(Duration::from_secs(manifest.taken), tag), manifest)
        }))
    }

    fn manifest_at(self, path: &str) -> Result<Option<Manifest>, Error> {
        let bytes = self.files.get(path, MAX_FILE_BYTES)?;
        bytes.map(|bytes| Manifest::parse(&bytes, format!("{self}/{path}"))).transpose()
    }

    fn names_under(self, folder: &str) -> Result<Vec<String>, Error> {
        let mut names = Vec::new();
        self.files.list(folder, &mut |file| {
            names.extend(file.path.get(folder.len() + 1..).map(str::to_owned));
            ControlFlow::Continue(())
        })?;
        Ok(names)
    }
}

impl fmt::Display for Archive<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.files.fmt(f)
    }
}

impl Drop for Run<'_> {
    fn drop(&mut self) {
        // One that is left only keeps garbage, until a prune finds it too old.
        _ = self.archive.files.delete(vec![intent_path(self.id)]);
    }
}

pub(crate) fn manifest_path(id: BackupId) -> String {
    format!("{CATALOGUE}/{id}.json")
}

pub(crate) fn intent_path(id: BackupId) -> String {
    format!("{CATALOGUE}/{id}.intent")
}

pub(crate) fn floor_path(id: BackupId) -> String {
    format!("{CATALOGUE}/{id}.pruned")
}
