//! One generation of one account, as its instance sees it.

use std::collections::BTreeSet;

use futures_util::TryStreamExt;
use standby_proto::{
    authority::Whereabouts,
    blobs::{BlobRange, BlobReply, MAX_LISTED},
    operator::Account,
    storage::{BlobId, Generation, MAX_BLOB_BYTES},
};
use standby_store::{Failure, Store, layout};

#[derive(Clone)]
pub(crate) struct Home {
    pub(crate) store: Store,
    pub(crate) account: Account,
    pub(crate) generation: Generation,
}

impl Home {
    pub(crate) fn path(&self, blob: BlobId) -> String {
        layout::blob_path(&self.account, self.generation, blob)
    }

    pub(crate) async fn get(
        self,
        BlobRange { blob, offset, len }: BlobRange,
    ) -> Result<BlobReply, Failure> {
        let len = u64::from(len).min(MAX_BLOB_BYTES as u64);
        let found = self.store.get_range(&self.path(blob), offset.into(), len).await?;
        Ok(found.map_or(BlobReply::Missing, BlobReply::Bytes))
    }

    pub(crate) async fn put(self, blob: BlobId, bytes: Vec<u8>) -> Result<BlobReply, Failure> {
        self.store.put(&self.path(blob), bytes).await.map(|()| BlobReply::Done)
    }

    /// With those whose put has not finished, so that a sweep or an erasure deletes them too.
    pub(crate) async fn list(self) -> Result<BlobReply, Failure> {
        let (mut blobs, mut latest) = (Vec::new(), self.generation);
        self.each_file(|generation, entry| {
            latest = latest.max(generation);
            blobs.extend(
                entry
                    .blob
                    .filter(|_| generation == self.generation && blobs.len() + 1 < MAX_LISTED),
            );
        })
        .await?;
        if latest > self.generation {
            blobs.push(BlobId { epoch: latest.0, version: u64::MAX, writer: [0; 16], part: 0 });
        }
        Ok(BlobReply::Listed(blobs))
    }

    /// Stores an erasure's gravestone. Returns what is then to be deleted: `blobs`, and all that is
    /// in the generations below the tombstone's.
    pub(crate) async fn bury(
        self,
        blobs: Vec<BlobId>,
        Whereabouts { erased, erased_below, .. }: Whereabouts,
    ) -> Result<Vec<String>, Failure> {
        let mut paths = BTreeSet::from_iter(blobs.into_iter().map(|blob| self.path(blob)));
        self.each_file(|generation, entry| {
            paths.extend((Some(generation) < erased_below).then(|| entry.path.to_owned()));
        })
        .await?;
        if let Some(erased) = erased {
            self.store.put(&layout::gravestone(&self.account, erased), Vec::new()).await?;
        }
        Ok(Vec::from_iter(paths))
    }

    async fn each_file(
        &self,
        mut each: impl FnMut(Generation, layout::Entry),
    ) -> Result<(), Failure> {
        let mut files = std::pin::pin!(self.store.list(&self.account.to_string()));
        while let Some(file) = files.try_next().await? {
            if let Some(entry) = layout::parse(&file.path)
                && let Some(generation) = entry.generation()
            {
                each(generation, entry);
            }
        }
        Ok(())
    }
}
