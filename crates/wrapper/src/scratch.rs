//! Files for what an instance's memory cannot hold, such as a large sort. The instance encrypts them.
//!
//! They have no name, so the system frees them however the instance or the wrapper ends.

use std::{
    collections::{HashMap, hash_map::Entry},
    fs::File,
    io::{self, ErrorKind, Read, Seek, SeekFrom, Write},
    sync::Arc,
    time::{Duration, Instant},
};

use standby_proto::blobs::{
    BlobReply, MAX_SCRATCH_FILES, SCRATCH_BLOCK_BYTES, ScratchBlock, ScratchRequest,
};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    task::spawn_blocking,
};

/// While the system's cache answers within this, handing the work to a thread would take longer.
const QUICK: Duration = Duration::from_micros(100);

/// The blocks that all of a wrapper's instances may have together.
#[derive(Clone)]
pub(crate) struct Room(Arc<Semaphore>);

/// The files of one connection.
pub(crate) struct Scratch {
    room: Room,
    files: HashMap<u64, Held>,
    was_quick: bool,
}

struct Held {
    file: Arc<File>,
    /// One for each block up to its last.
    blocks: OwnedSemaphorePermit,
}

impl Room {
    pub(crate) fn new(bytes: u64) -> Self {
        let blocks = (bytes / SCRATCH_BLOCK_BYTES as u64).min(u32::MAX.into());
        Self(Semaphore::new(blocks as usize).into())
    }

    fn take(&self, blocks: u32) -> io::Result<OwnedSemaphorePermit> {
        self.0.clone().try_acquire_many_owned(blocks).map_err(|_| ErrorKind::StorageFull.into())
    }
}

impl Scratch {
    pub(crate) fn new(room: Room) -> Self {
        Self { room, files: HashMap::new(), was_quick: false }
    }

    pub(crate) async fn answer(&mut self, request: ScratchRequest) -> BlobReply {
        let outcome = match request {
            ScratchRequest::Swap { write, read } => {
                self.swap(write.map(|(block, bytes)| (block, bytes.into_vec())), read).await
            }
            ScratchRequest::Close { file } => {
                // Freeing a large file takes a while.
                let held = self.files.remove(&file);
                _ = spawn_blocking(move || drop(held)).await;
                Ok(BlobReply::Done)
            }
        };
        outcome.unwrap_or_else(|error| match error.kind() {
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded => {
                tracing::warn!(
                    "no room for a scratch file: see --scratch-limit, and TMPDIR's disk"
                );
                BlobReply::Missing
            }
            _ => {
                tracing::warn!(%error, "a scratch file failed: TMPDIR must be writable");
                BlobReply::Unavailable(format!("the wrapper's scratch file: {}", error.kind()))
            }
        })
    }

    async fn swap(
        &mut self,
        write: Option<(ScratchBlock, Vec<u8>)>,
        read: Option<ScratchBlock>,
    ) -> io::Result<BlobReply> {
        let write = match write {
            Some((block, bytes)) if bytes.len() == SCRATCH_BLOCK_BYTES => {
                Some((self.make_room(block).await?, offset(block), bytes))
            }
            Some(_) => return Err(ErrorKind::InvalidData.into()),
            None => None,
        };
        let read = read.and_then(|it| Some((self.files.get(&it.file)?.file.clone(), offset(it))));
        let work = move || -> io::Result<_> {
            let (began, mut found) = (Instant::now(), Vec::new());
            if let Some((file, offset, bytes)) = write {
                (&*file).seek(offset).and_then(|_| (&*file).write_all(&bytes))?;
            }
            if let Some((file, offset)) = read {
                found.resize(SCRATCH_BLOCK_BYTES, 0);
                (&*file).seek(offset).and_then(|_| (&*file).read_exact(&mut found))?;
            }
            Ok((BlobReply::Bytes(found), began.elapsed() < QUICK))
        };
        let reply;
        (reply, self.was_quick) =
            if self.was_quick { work()? } else { spawn_blocking(work).await?? };
        Ok(reply)
    }

    async fn make_room(&mut self, block: ScratchBlock) -> io::Result<Arc<File>> {
        let is_full = self.files.len() == MAX_SCRATCH_FILES;
        let held = match self.files.entry(block.file) {
            Entry::Occupied(held) => held.into_mut(),
            Entry::Vacant(_) if is_full => return Err(ErrorKind::StorageFull.into()),
            Entry::Vacant(place) => {
                let file = spawn_blocking(tempfile::tempfile).await??.into();
                place.insert(Held { file, blocks: self.room.take(0)? })
            }
        };
        let more = block.index.saturating_add(1).saturating_sub(held.blocks.num_permits() as u32);
        held.blocks.merge(self.room.take(more)?);
        Ok(held.file.clone())
    }
}

fn offset(block: ScratchBlock) -> SeekFrom {
    SeekFrom::Start(u64::from(block.index) * SCRATCH_BLOCK_BYTES as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn fits(scratch: &mut Scratch, file: u64, index: u32) -> bool {
        let bytes = vec![7; SCRATCH_BLOCK_BYTES];
        let write = Some((ScratchBlock { file, index }, bytes.into()));
        matches!(
            scratch.answer(ScratchRequest::Swap { write, read: None }).await,
            BlobReply::Bytes(_)
        )
    }

    #[tokio::test]
    async fn connections_share_the_room_and_never_a_file() {
        let room = Room::new(10 * SCRATCH_BLOCK_BYTES as u64);
        let (mut one, mut other) = (Scratch::new(room.clone()), Scratch::new(room));
        assert!(fits(&mut one, 1, 7).await && fits(&mut one, 1, 2).await);
        let read =
            || ScratchRequest::Swap { write: None, read: Some(ScratchBlock { file: 1, index: 7 }) };
        assert!(matches!(one.answer(read()).await, BlobReply::Bytes(it) if it[0] == 7));
        assert!(matches!(other.answer(read()).await, BlobReply::Bytes(it) if it.is_empty()));

        assert!(!fits(&mut other, 1, 2).await && !fits(&mut other, 1, u32::MAX).await);
        one.answer(ScratchRequest::Close { file: 1 }).await;
        assert!(fits(&mut other, 1, 9).await);
        drop(other);
        assert!(fits(&mut one, 2, 9).await);
    }
}
