//! SQLite's temporary files: sorts, temporary tables, a statement's undo log and `VACUUM`'s copy.
//!
//! The blocks last used stay in memory, and the others go to the host. Each file has a random key,
//! which ends with it. Each block that leaves is sealed under a new number that is remembered here,
//! so the host can neither alter a block nor give back an earlier one.

use std::collections::BTreeMap;

use standby_proto::{
    blobs::{SCRATCH_BLOCK_BYTES, ScratchBlock},
    random_bytes,
};

use crate::{
    backend::Blobs,
    error::Error,
    keys::{Cipher, TAG},
    memory::{self, Counted},
};

const BLOCK: usize = SCRATCH_BLOCK_BYTES - TAG;
/// 1 MiB, however full the heap is.
const MIN_CACHED: usize = 256;
/// So that one block in and one out stay a single round trip.
const SLACK: u64 = 64 << 10;
/// What the files may hold together, beside three times the database.
const BASE_BYTES: u64 = 1 << 30;

#[derive(Default)]
pub(crate) struct Scratch {
    files: BTreeMap<u64, File>,
    cached: BTreeMap<ScratchBlock, Cached>,
    by_last_use: BTreeMap<u64, ScratchBlock>,
    uses: u64,
}

#[derive(Default)]
struct File {
    len: u64,
    is_undo_log: bool,
    /// `None` until a block has left.
    cipher: Option<Cipher>,
    /// For each block, the number that it last left under, or zero.
    numbers: Vec<u32>,
    last_number: u32,
}

struct Cached {
    bytes: Counted,
    is_changed: bool,
    last_use: u64,
}

impl Scratch {
    pub(crate) fn open(&mut self, is_undo_log: bool) -> u64 {
        let file = u64::from_be_bytes(random_bytes());
        self.files.insert(file, File { is_undo_log, ..File::default() });
        file
    }

    /// At a transaction's end. SQLite leaves them open and full, for the next.
    pub(crate) fn empty_undo_logs(&mut self, host: &mut dyn Blobs) {
        let used = self.files.iter().filter(|(_, file)| file.is_undo_log && file.len > 0);
        for file in Vec::from_iter(used.map(|(file, _)| *file)) {
            self.close(host, file);
            self.files.insert(file, File { is_undo_log: true, ..File::default() });
        }
    }

    pub(crate) fn close(&mut self, host: &mut dyn Blobs, file: u64) {
        self.forget(file, 0);
        if self.files.remove(&file).is_some_and(|it| it.cipher.is_some()) {
            host.close_scratch(file);
        }
    }

    pub(crate) fn len(&self, file: u64) -> u64 {
        self.files[&file].len
    }

    /// False if the file ends first. The rest of `out` is then left as it is.
    pub(crate) fn read(
        &mut self,
        host: &mut dyn Blobs,
        (file, offset): (u64, u64),
        out: &mut [u8],
    ) -> Result<bool, Error> {
        let len = self.len(file).saturating_sub(offset).min(out.len() as u64) as usize;
        for (block, within, part) in parts(file, offset, len) {
            out[part.clone()]
                .copy_from_slice(&self.block(host, block)?.bytes[within..][..part.len()]);
        }
        Ok(len == out.len())
    }

    pub(crate) fn write(
        &mut self,
        host: &mut dyn Blobs,
        (file, offset): (u64, u64),
        bytes: &[u8],
        database_bytes: u64,
    ) -> Result<(), Error> {
        let growth = (offset + bytes.len() as u64).saturating_sub(self.len(file));
        let held: u64 = self.files.values().map(|file| file.len).sum();
        if held + growth > BASE_BYTES + 3 * database_bytes {
            return Err(Error::TooLarge(
                "sorts and temporary tables are over the limit of 1 GiB and three times the database"
                    .into(),
            ));
        }
        self.file(file).len += growth;
        for (block, within, part) in parts(file, offset, bytes.len()) {
            let cached = self.block(host, block)?;
            cached.bytes[within..][..part.len()].copy_from_slice(&bytes[part]);
            cached.is_changed = true;
        }
        Ok(())
    }

    /// SQLite never reads what it has cut off before it has written it again.
    pub(crate) fn truncate(&mut self, file: u64, len: u64) {
        let blocks = len.div_ceil(BLOCK as u64);
        self.forget(file, blocks as u32);
        let file = self.file(file);
        file.len = len;
        file.numbers.truncate(blocks as usize);
    }

    fn file(&mut self, file: u64) -> &mut File {
        self.files.get_mut(&file).expect("SQLite uses only files that are open")
    }

    fn forget(&mut self, file: u64, from: u32) {
        let blocks = ScratchBlock { file, index: from }..=ScratchBlock { file, index: u32::MAX };
        for (_, cached) in self.cached.extract_if(blocks, |_, _| true) {
            self.by_last_use.remove(&cached.last_use);
        }
    }

    fn block(&mut self, host: &mut dyn Blobs, block: ScratchBlock) -> Result<&mut Cached, Error> {
        if !self.cached.contains_key(&block) {
            // SQLite has grown, as it does for large values, so the cache gives way.
            while self.cached.len() > MIN_CACHED && memory::used() > host.scratch_memory() + SLACK {
                if let Some(write) = self.evict()? {
                    host.swap_scratch(Some(write), None)?.ok_or_else(no_room)?;
                }
            }
            let bytes = Counted::copy_of(&self.fetch(host, block)?[..BLOCK]);
            let bytes = bytes.ok_or_else(|| Error::TooLarge("it needs too much memory".into()))?;
            self.cached.insert(block, Cached { bytes, is_changed: false, last_use: 0 });
        }
        let cached = self.cached.get_mut(&block).expect("it is there now");
        self.uses += 1;
        self.by_last_use.remove(&std::mem::replace(&mut cached.last_use, self.uses));
        self.by_last_use.insert(self.uses, block);
        Ok(cached)
    }

    /// Drops the block that was used least recently, and returns it if the host must keep it.
    fn evict(&mut self) -> Result<Option<(ScratchBlock, Vec<u8>)>, Error> {
        match self.by_last_use.pop_first().and_then(|(_, block)| self.cached.remove_entry(&block)) {
            Some((old, Cached { bytes, is_changed: true, .. })) => {
                Ok(Some((old, self.file(old.file).seal(old.index, &bytes).ok_or_else(no_room)?)))
            }
            _ => Ok(None),
        }
    }

    /// Also makes room for it.
    fn fetch(&mut self, host: &mut dyn Blobs, block: ScratchBlock) -> Result<Vec<u8>, Error> {
        let is_full = self.cached.len() >= MIN_CACHED && memory::used() >= host.scratch_memory();
        let write = if is_full { self.evict()? } else { None };
        let file = &self.files[&block.file];
        let number = file.numbers.get(block.index as usize).filter(|number| **number > 0);
        let mut bytes = match (write, number) {
            (None, None) => Vec::new(),
            (write, _) => host.swap_scratch(write, number.map(|_| block))?.ok_or_else(no_room)?,
        };
        let Some((cipher, number)) = file.cipher.as_ref().zip(number) else {
            return Ok(vec![0; BLOCK]);
        };
        match bytes.len() == SCRATCH_BLOCK_BYTES && cipher.open(*number, &[], &mut bytes).is_some()
        {
            true => Ok(bytes),
            false => Err(Error::Unavailable("the host has lost or altered a scratch file".into())),
        }
    }
}

impl File {
    fn seal(&mut self, index: u32, block: &[u8]) -> Option<Vec<u8>> {
        let mut bytes = [block, &[0; TAG]].concat();
        self.last_number = self.last_number.checked_add(1)?;
        self.cipher.get_or_insert_with(Cipher::random).seal(self.last_number, &[], &mut bytes);
        self.numbers.resize(self.numbers.len().max(index as usize + 1), 0);
        self.numbers[index as usize] = self.last_number;
        Some(bytes)
    }
}

fn no_room() -> Error {
    Error::TooLarge("the service has no more room for sorts and temporary tables just now".into())
}

/// Cuts `len` bytes at the edges of blocks: each block, where in it they start, and which they are.
fn parts(
    file: u64,
    offset: u64,
    len: usize,
) -> impl Iterator<Item = (ScratchBlock, usize, std::ops::Range<usize>)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let (start, at) = (done, offset + done as u64);
        let (index, within) = ((at / BLOCK as u64) as u32, (at % BLOCK as u64) as usize);
        done = len.min(start + BLOCK - within);
        (start < len).then_some((ScratchBlock { file, index }, within, start..done))
    })
}
