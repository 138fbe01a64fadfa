//! The blobs of an instance's latest attempt at a commit, in case it dies before it can delete them.

use standby_proto::{
    operator::Account,
    storage::{BlobId, Generation},
};
use standby_store::layout;

#[derive(Default)]
pub(crate) struct Spill {
    writer: Option<[u8; 16]>,
    /// Empty once the attempt's root has been sent, since a head may then name them.
    paths: Vec<String>,
    /// An attempt whose root was sent and not acknowledged. The first release deletes such a one,
    /// although a recovery may be taking it.
    in_doubt: Option<[u8; 16]>,
}

impl Spill {
    /// Before the blob is stored.
    pub(crate) fn note(
        &mut self,
        (account, generation): (&Account, Generation),
        blob: BlobId,
        is_root: bool,
    ) {
        if self.writer.replace(blob.writer) != Some(blob.writer) || is_root {
            self.paths.clear();
        }
        if is_root {
            self.in_doubt = Some(blob.writer);
        } else {
            self.paths.push(layout::blob_path(account, generation, blob));
        }
    }

    pub(crate) fn acknowledge(&mut self, root: BlobId) {
        self.in_doubt.take_if(|writer| *writer == root.writer);
    }

    pub(crate) fn may_delete(&self, blob: &BlobId) -> bool {
        self.in_doubt != Some(blob.writer)
    }

    /// What no head can ever name, provided that the instance has ended.
    pub(crate) fn abandoned(self) -> Vec<String> {
        self.paths
    }
}
