//! An instance asks its wrapper for blobs, one request at a time.
//!
//! No message names a user or an application: the wrapper knows whose instance is asking.

use serde::{Deserialize, Serialize};

use crate::{
    Protocol,
    storage::{BlobId, Generation, MAX_BLOB_BYTES},
};

pub struct BlobProtocol;

impl Protocol for BlobProtocol {
    const NAME: &'static str = "blobs";
    const VERSION: u16 = 2;
    const MAX_MESSAGE: usize = MAX_BLOB_BYTES + 1024;
    type Up = BlobRequest;
    type Down = BlobReply;
}

/// The most names in a [`BlobReply::Listed`] or in a request.
pub const MAX_LISTED: usize = 50_000;
/// The most ranges in a [`BlobRequest::GetAll`]. Together they may be as long as one blob.
pub const MAX_RANGES: usize = 64;
/// The length of every block of a scratch file: a page, and the tag that authenticates it.
pub const SCRATCH_BLOCK_BYTES: usize = (4 << 10) + 16;
/// The most scratch files that one connection has at once.
pub const MAX_SCRATCH_FILES: usize = 32;

/// A block of a scratch file. Such a file belongs to one connection, and ends with it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ScratchBlock {
    pub file: u64,
    pub index: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct BlobRange {
    pub blob: BlobId,
    pub offset: u32,
    pub len: u32,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum BlobRequest {
    /// Answered by `Bytes`, which is short if the blob is, or by `Missing`.
    Get { blob: BlobId, offset: u32, len: u32 },
    /// Answered by `Done` once the blob is durable.
    Put {
        blob: BlobId,
        #[serde(with = "serde_bytes")]
        bytes: Vec<u8>,
    },
    /// Answered by `Listed`. A later generation shows as one name, of its epoch and the highest
    /// version, so that no vault starts a new database beside it.
    List,
    /// Garbage. Answered by `Done`, perhaps before the blobs are gone, and refused while the store is behind.
    Delete(Vec<BlobId>),
    /// Answered by `Done` only once the blobs are gone, since no sweep follows an erasure.
    Erase(Vec<BlobId>),

    // Since version 2.
    /// Says where the blobs of this connection's later requests are. It is not answered.
    Enter(Generation),
    /// Fetched all at once. Each is answered as a `Get` is, in order.
    GetAll(Vec<BlobRange>),
    /// The likely next `GetAll`, for the wrapper to fetch meanwhile. It is not answered.
    Expect(Vec<BlobRange>),
    /// For the wrapper's own disk, and not the store.
    Scratch(ScratchRequest),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum ScratchRequest {
    /// One block goes out and another comes in, in one round trip. Answered by `Missing` if there is
    /// no room, and otherwise by `Bytes`, which are empty if none was asked for or found.
    Swap { write: Option<(ScratchBlock, serde_bytes::ByteBuf)>, read: Option<ScratchBlock> },
    /// Answered by `Done`.
    Close { file: u64 },
}

#[derive(Debug, Serialize, Deserialize)]
pub enum BlobReply {
    Bytes(#[serde(with = "serde_bytes")] Vec<u8>),
    Missing,
    Listed(Vec<BlobId>),
    Done,
    /// The store failed, or did not answer in time. Any request can get this.
    Unavailable(String),
}
