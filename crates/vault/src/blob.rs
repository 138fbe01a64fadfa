//! The layout of a blob: a header, records of one size and, in a commit's last blob, the root.

use standby_proto::storage::BlobId;

use crate::{
    backend::Blobs,
    error::Error,
    keys::{Cipher, TAG},
};

pub(crate) const FORMAT: u8 = 1;
pub(crate) const HEADER: [u8; 8] = *b"\x01standby";
pub(crate) const PAGE: usize = 4096;
pub(crate) const RECORD: usize = 4 + PAGE + TAG;
pub(crate) const MAX_RECORDS: u16 = 512;
pub(crate) const TRAILER: usize = 12;

pub(crate) type Page = [u8; PAGE];

/// What a record holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Label {
    /// A page of the SQLite file, counted from zero.
    Page(u32),
    /// A leaf of the map from pages to records.
    Leaf(u32),
}

const LEAF_BIT: u32 = 1 << 31;

impl Label {
    fn to_bytes(self) -> [u8; 4] {
        match self {
            Self::Page(index) => index.to_be_bytes(),
            Self::Leaf(index) => (index | LEAF_BIT).to_be_bytes(),
        }
    }

    fn from_bytes(bytes: [u8; 4]) -> Self {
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
    let mut trailer = *b"....stbyroot";
    trailer[..4].copy_from_slice(&offset.to_be_bytes());
    trailer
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
        let skip = if first == 0 { HEADER.len() } else { 0 };
        let start = offset_of(first) - skip;
        let len = offset_of(end) + extra - start;
        let Some(bytes) = blobs.get(blob, start as u32, len as u32)? else {
            return Err(Error::corrupt(blob, "is missing"));
        };
        if bytes.len() != len {
            return Err(Error::corrupt(blob, "has the wrong length"));
        }
        Ok(Self { blob, first, end, bytes, skip })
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

    /// Encrypts the records, and appends the root if there is one.
    pub(crate) fn seal(mut self, cipher: &Cipher, root: Option<&[u8]>) -> Vec<u8> {
        for (slot, record) in (0..).zip(self.0[HEADER.len()..].chunks_exact_mut(RECORD)) {
            cipher.seal(slot, &[], record);
        }
        if let Some(root) = root {
            let trailer = trailer(self.0.len() as u32);
            self.0.reserve_exact(root.len() + TRAILER);
            self.0.extend_from_slice(root);
            self.0.extend_from_slice(&trailer);
        }
        self.0
    }
}
