//! The root of a commit: key slots and blob names that can be read without a key, then an encrypted body.

use std::collections::BTreeSet;

use standby_proto::{
    Digest,
    storage::{BlobId, MAX_BLOB_BYTES, RootRef},
};

use crate::{
    backend::Blobs,
    blob::{FORMAT, HEADER, Span, TRAILER, records_before, trailer},
    error::Error,
    history::Run,
    keys::{Cipher, TAG, put_blob_id, put_text},
    slots::{Lock, NamedLock, SlotId, SlotLabel},
    tree::{Listed, PAGES_PER_LEAF, Place, Tree},
};

/// The nonce of the body, which no record's slot can equal.
const BODY_COUNTER: u32 = u32::MAX;
/// How many records come with the root: all those of a small commit.
const TAIL: u16 = 12;

/// Finds the root in the whole of a blob, if it holds one, for the recovery of lost heads.
///
/// It needs no key, and so proves nothing: a forged root is refused when the vault is opened, but
/// one that was written and never committed looks like any other.
pub fn find_root(blob: BlobId, bytes: &[u8]) -> Option<RootRef> {
    let (offset, root) = root_in(bytes)?;
    let whole = bytes.starts_with(&HEADER) && bytes.len() <= MAX_BLOB_BYTES;
    (whole && parse_clear(&mut Fields(root)).is_some()).then(|| RootRef {
        blob,
        offset,
        len: root.len() as u32,
        hash: Digest::of(root),
    })
}

/// The format that the whole of a blob claims, if it is later than this program reads. Such a blob
/// may hold a root that [`find_root`] does not see. With no key, the claim may be forged.
pub fn later_format(bytes: &[u8]) -> Option<u8> {
    let of_blob = bytes.split_first().filter(|(_, rest)| rest.starts_with(&HEADER[1..]));
    let of_root = root_in(bytes).and_then(|(_, root)| root.split_first());
    of_blob.into_iter().chain(of_root).map(|(format, _)| *format).find(|format| *format > FORMAT)
}

/// Every blob that a commit needs, for a backup, given the whole of the blob that holds its root.
/// `None` if that is not the root which `at` names. It needs no key.
pub fn blobs_needed(at: RootRef, bytes: &[u8]) -> Option<BTreeSet<BlobId>> {
    let (_, blobs) = clear_part(at, bytes)?;
    Some(blobs.into_iter().chain([at.blob]).collect())
}

/// What the key slots of a commit show without a key. The arguments are those of [`blobs_needed`].
pub fn slot_labels(at: RootRef, bytes: &[u8]) -> Option<Vec<SlotLabel>> {
    let (locks, _) = clear_part(at, bytes)?;
    let label = |Lock { id, role, secret_version, secret_mark, .. }| SlotLabel {
        id,
        role,
        secret_version,
        secret_mark,
    };
    Some(locks.into_iter().map(label).collect())
}

fn clear_part(at: RootRef, bytes: &[u8]) -> Option<(Vec<Lock>, Vec<BlobId>)> {
    find_root(at.blob, bytes).filter(|found| *found == at)?;
    parse_clear(&mut Fields(&bytes[at.offset as usize..]))
}

/// The offset and the bytes of the root that a blob's trailer points to.
fn root_in(bytes: &[u8]) -> Option<(u32, &[u8])> {
    let (rest, end) = bytes.split_last_chunk::<TRAILER>()?;
    let offset = u32::from_be_bytes(*end.first_chunk()?);
    records_before(offset).filter(|_| *end == trailer(offset))?;
    Some((offset, rest.get(offset as usize..)?))
}

/// What a root holds beside the tree: all that a login needs, unless its receipt is from an earlier run.
#[derive(Clone)]
pub(crate) struct Manifest {
    pub(crate) slots: Vec<NamedLock>,
    /// A copy of SQLite's `user_version`.
    pub(crate) migrations: u32,
    /// A copy of the last row of the history.
    pub(crate) run: Run,
}

impl Manifest {
    pub(crate) fn seal(&self, tree: &Tree, cipher: &Cipher) -> Vec<u8> {
        let mut root = vec![FORMAT, self.slots.len() as u8];
        for NamedLock { lock, .. } in &self.slots {
            root.extend(lock.label());
            root.extend(lock.salt);
            root.extend(lock.wrapped);
        }
        root.extend((tree.blobs.len() as u16).to_be_bytes());
        tree.blobs.values().for_each(|listed| put_blob_id(&mut root, listed.id));
        let clear = root.len();
        root.extend(self.migrations.to_be_bytes());
        root.extend(self.run.id.to_be_bytes());
        root.extend(self.run.first_version.to_be_bytes());
        root.extend(tree.pages.to_be_bytes());
        root.extend(tree.leaves.iter().flat_map(|place| place.to_bytes()));
        for (number, listed) in &tree.blobs {
            root.extend(number.to_be_bytes());
            root.extend(listed.total.to_be_bytes());
            root.extend(listed.live.to_be_bytes());
        }
        for slot in &self.slots {
            put_text(&mut root, &slot.name);
        }
        root.extend([0; TAG]);
        let (clear, body) = root.split_at_mut(clear);
        cipher.seal(BODY_COUNTER, clear, body);
        root
    }
}

/// A root that matches the head's hash, and whose body is still encrypted.
pub(crate) struct SealedRoot {
    pub(crate) locks: Vec<Lock>,
    blobs: Vec<BlobId>,
    /// The root, and the last records before it.
    pub(crate) tail: Span,
    body: std::ops::Range<usize>,
}

impl SealedRoot {
    /// Takes one get.
    pub(crate) fn fetch(blobs: &mut dyn Blobs, at: RootRef) -> Result<Self, Error> {
        let altered = || Error::corrupt(at.blob, "has an altered root");
        let len = at.len as usize;
        let end =
            records_before(at.offset).filter(|_| len <= MAX_BLOB_BYTES).ok_or_else(altered)?;
        let tail = Span::fetch(blobs, at.blob, (end.saturating_sub(TAIL), end), len + TRAILER)?;
        let (root, rest) = tail.extra().split_at(len);
        if Digest::of(root) != at.hash {
            return Err(altered());
        }
        if let Some(format) = root.first().filter(|format| **format > FORMAT) {
            return Err(Error::Newer(format!(
                "the database has storage format {format}, and this program reads up to {FORMAT}"
            )));
        }
        tail.check_header()?;
        let mut fields = Fields(root);
        let clear = parse_clear(&mut fields).filter(|_| rest == trailer(at.offset));
        let (locks, blobs) = clear.ok_or_else(altered)?;
        let body = len - fields.0.len()..len;
        Ok(Self { locks, blobs, tail, body })
    }

    pub(crate) fn open(&self, cipher: &Cipher) -> Result<(Manifest, Tree), Error> {
        let root = self.tail.extra();
        let mut body = root[self.body.clone()].to_vec();
        cipher
            .open(BODY_COUNTER, &root[..self.body.start], &mut body)
            .and_then(|body| parse_body(&mut Fields(body), &self.locks, &self.blobs))
            .ok_or_else(|| Error::corrupt(self.tail.blob, "has an altered root"))
    }
}

fn parse_clear(fields: &mut Fields) -> Option<(Vec<Lock>, Vec<BlobId>)> {
    let [FORMAT, count] = fields.take()? else { return None };
    let lock = |_| {
        Some(Lock {
            id: SlotId(fields.take()?),
            role: fields.text()?.parse().ok()?,
            secret_version: fields.u32()?,
            secret_mark: fields.take()?,
            salt: fields.take()?,
            wrapped: fields.take()?,
        })
    };
    let locks = (0..count).map(lock).collect::<Option<_>>()?;
    let count = fields.u16()?;
    let blob = |_| {
        Some(BlobId {
            epoch: fields.u64()?,
            version: fields.u64()?,
            writer: fields.take()?,
            part: fields.u32()?,
        })
    };
    Some((locks, (0..count).map(blob).collect::<Option<_>>()?))
}

fn parse_body(fields: &mut Fields, locks: &[Lock], blobs: &[BlobId]) -> Option<(Manifest, Tree)> {
    let migrations = fields.u32()?;
    let run = Run { id: fields.u64()?, first_version: fields.u64()? };
    let mut tree = Tree { pages: fields.u32()?, ..Tree::default() };
    for _ in 0..tree.pages.div_ceil(PAGES_PER_LEAF) {
        tree.leaves.push(Place::from_bytes(fields.take()?));
    }
    for &id in blobs {
        let number = fields.u16()?;
        tree.blobs.insert(number, Listed { id, total: fields.u16()?, live: fields.u16()? });
    }
    let named = |lock: &Lock| Some(NamedLock { name: fields.text()?.into(), lock: lock.clone() });
    let slots = locks.iter().map(named).collect::<Option<_>>()?;
    fields.0.is_empty().then_some((Manifest { slots, migrations, run }, tree))
}

/// What is left to parse.
struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }

    fn u16(&mut self) -> Option<u16> {
        self.take().map(u16::from_be_bytes)
    }

    fn u32(&mut self) -> Option<u32> {
        self.take().map(u32::from_be_bytes)
    }

    fn u64(&mut self) -> Option<u64> {
        self.take().map(u64::from_be_bytes)
    }

    fn text(&mut self) -> Option<&'a str> {
        let [len] = self.take()?;
        str::from_utf8(self.0.split_off(..usize::from(len))?).ok()
    }
}
