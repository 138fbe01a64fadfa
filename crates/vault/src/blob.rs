//! The layout of a blob: a header, records of one size and, in a commit's last blob, the root.

use standby_proto::{
    blobs::BlobRange,
    storage::{BlobId, ROOT_MARK},
};

use crate::{
    backend::Blobs,
    error::Error,
    keys::{Cipher, TAG},
};

pub(crate) const HEADER: [u8; 8] = *b"\x01standby";
pub(crate) const PAGE: usize = 4096;
pub(crate) const RECORD: usize = 4 + PAGE + TAG;
pub(crate) const MAX_RECORDS: u16 = 512;
pub(crate) const TRAILER: usize = 12;

pub(crate) type Page = [u8; PAGE];

/// What a record holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Label {
    /// A page of the SQLite file, counted from zero.
    Page(u32),
    /// A leaf of the map from pages to records.
    Leaf(u32),
}

const LEAF_BIT: u32 = 1 << 31;

impl Label {
    pub(crate) fn to_bytes(self) -> [u8; 4] {
        match self {
            Self::Page(index) => index.to_be_bytes(),
            Self::Leaf(index) => (index | LEAF_BIT).to_be_bytes(),
        }
    }

    pub(crate) fn from_bytes(bytes: [u8; 4]) -> Self {
        let id = u32::from_be_bytes(bytes);
        if id & LEAF_BIT == 0 { Self::Page(id) } else { Self::Leaf(id & !LEAF_BIT) }
    }
}

/// Where the record in `slot` starts.
pub(crate) fn offset_of(slot: u16) -> usize {
    HEADER.len() + usize::from(slot) * RECORD
}

/// How many records come before a root at `offset`, if a root can be there.
pub(crate) fn records_before(offset: u32) -> Option<u16> {
    let records = u16::try_from((offset as usize).checked_sub(HEADER.len())? / RECORD).ok()?;
    (records <= MAX_RECORDS && offset_of(records) == offset as usize).then_some(records)
}

/// The bytes that end a blob whose root starts at `offset`.
pub(crate) fn trailer(offset: u32) -> [u8; TRAILER] {
    let mut trailer = [0; TRAILER];
    trailer[4..].copy_from_slice(ROOT_MARK);
    trailer[..4].copy_from_slice(&offset.to_be_bytes());
    trailer
}

/// Ends a sealed blob with a commit's root.
pub(crate) fn append_root(blob: &mut Vec<u8>, root: &[u8]) {
    let trailer = trailer(blob.len() as u32);
    blob.reserve_exact(root.len() + TRAILER);
    blob.extend_from_slice(root);
    blob.extend_from_slice(&trailer);
}

/// Consecutive records of one blob, as the store gave them.
pub(crate) struct Span {
    pub(crate) blob: BlobId,
    pub(crate) first: u16,
    pub(crate) end: u16,
    bytes: Vec<u8>,
    skip: usize,
}

impl Span {
    /// Gets the records `first..end`, and `extra` bytes after them.
    pub(crate) fn fetch(
        blobs: &mut dyn Blobs,
        blob: BlobId,
        (first, end): (u16, u16),
        extra: usize,
    ) -> Result<Self, Error> {
        let range = Self::range(blob, (first, end), extra);
        Self::of(range, (first, end), blobs.get(blob, range.offset, range.len)?)
    }

    pub(crate) fn range(blob: BlobId, (first, end): (u16, u16), extra: usize) -> BlobRange {
        let start = if first == 0 { 0 } else { offset_of(first) };
        BlobRange { blob, offset: start as u32, len: (offset_of(end) + extra - start) as u32 }
    }

    /// What the store gave for that [`range`](Self::range).
    pub(crate) fn of(
        range: BlobRange,
        (first, end): (u16, u16),
        bytes: Option<Vec<u8>>,
    ) -> Result<Self, Error> {
        let bytes = bytes.ok_or_else(|| Error::corrupt(range.blob, "is missing"))?;
        if bytes.len() != range.len as usize {
            return Err(Error::corrupt(range.blob, "has the wrong length"));
        }
        Ok(Self {
            blob: range.blob,
            first,
            end,
            bytes,
            skip: offset_of(first) - range.offset as usize,
        })
    }

    /// Apart from `fetch`, because only the root can say whether another header is a newer format.
    pub(crate) fn check_header(&self) -> Result<(), Error> {
        if self.bytes[..self.skip] != HEADER[..self.skip] {
            return Err(Error::corrupt(self.blob, "has an altered header"));
        }
        Ok(())
    }

    pub(crate) fn len(&self) -> u16 {
        self.end - self.first
    }

    pub(crate) fn extra(&self) -> &[u8] {
        &self.bytes[self.start_of(self.end)..]
    }

    pub(crate) fn open(&self, cipher: &Cipher, slot: u16, out: &mut Page) -> Result<Label, Error> {
        let mut record = [0; RECORD];
        record.copy_from_slice(&self.bytes[self.start_of(slot)..][..RECORD]);
        let text = cipher.open(slot.into(), &[], &mut record);
        let Some((label, page)) = text.and_then(<[u8]>::split_first_chunk) else {
            return Err(Error::corrupt(self.blob, "has an altered record"));
        };
        out.copy_from_slice(page);
        Ok(Label::from_bytes(*label))
    }

    fn start_of(&self, slot: u16) -> usize {
        self.skip + usize::from(slot - self.first) * RECORD
    }
}

/// A blob being filled. It is encrypted only when it is finished, so a record can be rewritten
/// until then without using its nonce twice.
pub(crate) struct OpenBlob(Vec<u8>);

impl OpenBlob {
    /// Most commits fit in this many records. One that does not gets room for a whole blob.
    const SMALL: u16 = 16;

    pub(crate) fn new() -> Self {
        let mut bytes = Vec::with_capacity(offset_of(Self::SMALL + 1));
        bytes.extend(HEADER);
        Self(bytes)
    }

    pub(crate) fn records(&self) -> u16 {
        (self.0.len() / RECORD) as u16
    }

    pub(crate) fn push(&mut self, label: Label, page: &Page) -> u16 {
        let slot = self.records();
        if slot == Self::SMALL {
            self.0.reserve_exact(offset_of(MAX_RECORDS + 1) - self.0.len());
        }
        self.0.extend_from_slice(&label.to_bytes());
        self.0.extend_from_slice(page);
        self.0.extend_from_slice(&[0; TAG]);
        slot
    }

    pub(crate) fn page(&mut self, slot: u16) -> &mut Page {
        self.0[offset_of(slot) + 4..].first_chunk_mut().expect("the slot was pushed")
    }

    pub(crate) fn seal(mut self, cipher: &Cipher) -> Vec<u8> {
        for (slot, record) in (0..).zip(self.0[HEADER.len()..].chunks_exact_mut(RECORD)) {
            cipher.seal(slot, &[], record);
        }
        self.0
    }
}
