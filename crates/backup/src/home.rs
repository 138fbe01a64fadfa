//! One generation of one account: reading its commits with no key, and filling it.

use std::collections::BTreeMap;

use standby_proto::{
    operator::Account,
    storage::{BlobId, Generation, MAX_BLOB_BYTES, RootRef},
};
use standby_store::{Files, layout};
use standby_vault::{Fingerprint, SlotLabel, blobs_needed, find_root, later_format, slot_labels};

use crate::{
    Error,
    shelf::{Folder, Shelf},
    site::is_whole,
};

/// The blobs of a commit.
pub(crate) type Needs = BTreeMap<BlobId, Option<Fingerprint>>;

#[derive(Clone, Copy)]
pub(crate) struct Home<'a> {
    pub(crate) store: &'a dyn Files,
    pub(crate) account: &'a Account,
    pub(crate) generation: Generation,
}

impl Home<'_> {
    /// Fails if it is missing, or has another fingerprint.
    pub(crate) fn get(
        self,
        blob: BlobId,
        fingerprint: Option<Fingerprint>,
    ) -> Result<Vec<u8>, Error> {
        let found = self.store.get(&self.path(blob), MAX_BLOB_BYTES as u64)?;
        found.filter(|bytes| is_true(bytes, fingerprint)).ok_or_else(|| self.damaged(blob))
    }

    pub(crate) fn put(self, blob: BlobId, bytes: Vec<u8>) -> Result<(), Error> {
        Ok(self.store.put(&self.path(blob), bytes)?)
    }

    /// Only once a head has named it. The first generation needs no marker.
    pub(crate) fn mark_live(self) -> Result<(), Error> {
        if self.generation != Generation::FIRST {
            let folder = layout::folder(self.generation);
            self.store
                .put(&layout::path(self.account, &folder, layout::LIVE_MARKER), Vec::new())?;
        }
        Ok(())
    }

    pub(crate) fn needs(self, root: RootRef) -> Result<Needs, Error> {
        let needs = self.holder(root.blob)?.and_then(|bytes| blobs_needed(root, &bytes));
        needs.ok_or_else(|| self.damaged(root.blob))
    }

    /// Fails unless the store has every blob of the commit. The `folder` may be older than that.
    pub(crate) fn present(self, root: RootRef, folder: &Folder) -> Result<Needs, Error> {
        let needs = self.needs(root)?;
        let lacking =
            |folder: &Folder| needs.keys().find(|blob| !folder.blobs.contains(blob)).copied();
        if lacking(folder).is_some()
            && let Some(blob) =
                lacking(Shelf::of(self.store, self.account)?.folder(self.generation))
        {
            return Err(self.damaged(blob));
        }
        Ok(needs)
    }

    pub(crate) fn is_complete(self, root: RootRef, folder: &Folder) -> Result<bool, Error> {
        is_whole(self.present(root, folder))
    }

    /// `None` if the root is missing or damaged.
    pub(crate) fn slots(self, root: RootRef) -> Result<Option<Vec<SlotLabel>>, Error> {
        Ok(self.holder(root.blob)?.and_then(|bytes| slot_labels(root, &bytes)))
    }

    pub(crate) fn root_in(self, blob: BlobId) -> Result<Option<RootRef>, Error> {
        Ok(self.holder(blob)?.and_then(|bytes| find_root(blob, &bytes)))
    }

    /// The roots of the highest version that has any, in order of name.
    pub(crate) fn top(self, folder: &Folder) -> Result<Vec<RootRef>, Error> {
        let mut roots = Vec::<RootRef>::new();
        for &blob in folder.blobs.iter().rev() {
            if roots.first().is_some_and(|top| top.blob.stamp() > blob.stamp()) {
                break;
            }
            roots.extend(self.root_in(blob)?);
        }
        roots.reverse();
        Ok(roots)
    }

    /// The latest commit of which the store has every blob. An altered root looks whole without
    /// its head, so one that is known to be `damaged` is passed over.
    pub(crate) fn last_complete(
        self,
        folder: &Folder,
        damaged: Option<BlobId>,
    ) -> Result<Option<RootRef>, Error> {
        for &blob in folder.blobs.iter().rev().filter(|blob| Some(**blob) != damaged) {
            if let Some(root) = self.root_in(blob)?
                && self.is_complete(root, folder)?
            {
                return Ok(Some(root));
            }
        }
        Ok(None)
    }

    pub(crate) fn damaged(self, blob: BlobId) -> Error {
        Error::Damaged { store: self.store.to_string(), account: self.account.clone(), blob }
    }

    /// A blob in which to look for a root. One of a later format would seem to have none, and an
    /// older commit would be taken in its place.
    fn holder(self, blob: BlobId) -> Result<Option<Vec<u8>>, Error> {
        let bytes = self.store.get(&self.path(blob), MAX_BLOB_BYTES as u64)?;
        match bytes.as_deref().and_then(later_format) {
            None => Ok(bytes),
            Some(format) => Err(Error::Newer {
                path: format!("{}/{}", self.store, self.path(blob)),
                format: format.into(),
            }),
        }
    }

    fn path(self, blob: BlobId) -> String {
        layout::blob_path(self.account, self.generation, blob)
    }
}

pub(crate) fn is_true(bytes: &[u8], fingerprint: Option<Fingerprint>) -> bool {
    fingerprint.is_none_or(|known| Fingerprint::of(bytes) == known)
}
