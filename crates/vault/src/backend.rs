//! What a vault needs from outside: a store that it distrusts and an authority that it trusts.

use standby_proto::{
    blobs::{BlobRange, ScratchBlock},
    storage::{BlobId, Head},
};

/// The store of one user's blobs.
pub trait Blobs: Send {
    /// Up to `len` bytes from `offset`: fewer if the blob ends first, `None` if it is missing.
    fn get(&mut self, blob: BlobId, offset: u32, len: u32) -> Result<Option<Vec<u8>>, Unavailable>;

    /// A [`get`](Self::get) of each, at the same time if it can.
    fn get_all(&mut self, ranges: &[BlobRange]) -> Result<Vec<Option<Vec<u8>>>, Unavailable> {
        ranges.iter().map(|range| self.get(range.blob, range.offset, range.len)).collect()
    }

    /// A hint of the next [`get_all`](Self::get_all), which does not wait.
    fn expect(&mut self, _ranges: &[BlobRange]) {}

    /// Another way to the same blobs, whose calls do not wait for this one's.
    fn twin(&self) -> Box<dyn Blobs>;

    /// Whether a get takes so long that it pays to fetch pages which may not be needed.
    fn is_slow(&self) -> bool {
        false
    }

    /// Returns once the blob is durable.
    fn put(&mut self, blob: BlobId, bytes: Vec<u8>) -> Result<(), Unavailable>;

    fn list(&mut self) -> Result<Vec<BlobId>, Unavailable>;

    /// May return before the blobs are gone. A missing blob is not an error.
    fn delete(&mut self, blobs: Vec<BlobId>) -> Result<(), Unavailable>;

    /// Deletes an erased account's blobs, which no later sweep will.
    fn erase(&mut self, blobs: Vec<BlobId>) -> Result<(), Unavailable> {
        self.delete(blobs)
    }

    /// Scratch files stay in memory until SQLite's heap, which they count towards, is this large.
    fn scratch_memory(&self) -> u64 {
        0
    }

    /// Keeps one block of a scratch file, which need not be durable, and gives another back. That is
    /// empty if none was asked for or found. `None` if there is no room.
    fn swap_scratch(
        &mut self,
        _write: Option<(ScratchBlock, Vec<u8>)>,
        _read: Option<ScratchBlock>,
    ) -> Result<Option<Vec<u8>>, Unavailable> {
        Ok(None)
    }

    fn close_scratch(&mut self, _file: u64) {}
}

/// The keeper of one user's head.
pub trait Heads: Send {
    fn read(&mut self) -> Result<Head, Unavailable>;

    /// Replaces the head if it is `expected`. An implementation resends until it is answered or its
    /// deadline passes, and takes a head equal to `new` for success. After an error the swap may
    /// still land. `bytes` is the size of the new database.
    fn swap(&mut self, expected: Head, new: Head, bytes: u64) -> Result<Swap, Unavailable>;
}

/// The answer to [`Heads::swap`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Swap {
    Done {
        /// False while a backup has paused deletion.
        may_delete: bool,
    },
    /// The head was neither the expected one nor the new one.
    Lost,
    /// The swap was certainly not applied and never will be, but a later one may succeed.
    Declined,
}

/// The store or the authority failed, or did not answer in time.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Unavailable(pub String);
