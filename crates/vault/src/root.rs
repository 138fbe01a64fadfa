//! The root of a commit: key slots and blob names that can be read without a key, then an encrypted body.

use std::collections::BTreeMap;

use standby_proto::{
    Digest,
    storage::{BlobId, MAX_BLOB_BYTES, RootRef},
};

use crate::{
    backend::Blobs,
    blob::{HEADER, Label, Span, TRAILER, records_before, trailer},
    error::Error,
    fingerprint::Fingerprint,
    history::Run,
    keys::{Cipher, TAG, put_blob_id, put_text},
    patch::Patch,
    slots::{Lock, NamedLock, SlotId, SlotLabel},
    tree::{Listed, PAGES_PER_LEAF, Place, Tree},
};

/// The latest format of a root. That of a blob is the first byte of its header.
const FORMAT: u8 = 2;
/// The patches are padded to a multiple of this, so that a root's size says little of what changed.
const PADDING: usize = 1 << 10;
/// The nonce of the body, which no record's slot can equal.
const BODY_COUNTER: u32 = u32::MAX;
/// How many records come with the root: all those of a small commit.
pub(crate) const TAIL: u16 = 12;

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
    let later = |found: Option<(&u8, _)>, known| {
        found.map(|(format, _)| *format).filter(|format| *format > known)
    };
    later(of_blob, HEADER[0]).or(later(of_root, FORMAT))
}

/// Every blob that a commit needs, given the whole of the blob that holds its root. Those written
/// in format 1 have no fingerprint. `None` if that is not the root which `at` names. It needs no key.
pub fn blobs_needed(at: RootRef, bytes: &[u8]) -> Option<BTreeMap<BlobId, Option<Fingerprint>>> {
    let clear = clear_part(at, bytes)?;
    let own = (at.blob, clear.own.map(|own| own.with_root(at.hash)));
    Some(clear.blobs.into_iter().chain([own]).collect())
}

/// What the key slots of a commit show without a key. The arguments are those of [`blobs_needed`].
pub fn slot_labels(at: RootRef, bytes: &[u8]) -> Option<Vec<SlotLabel>> {
    let locks = clear_part(at, bytes)?.locks;
    let label = |Lock { id, role, secret_version, secret_mark, .. }| SlotLabel {
        id,
        role,
        secret_version,
        secret_mark,
    };
    Some(locks.into_iter().map(label).collect())
}

fn clear_part(at: RootRef, bytes: &[u8]) -> Option<Clear> {
    find_root(at.blob, bytes).filter(|found| *found == at)?;
    parse_clear(&mut Fields(&bytes[at.offset as usize..]))
}

/// The offset and the bytes of the root that a blob's trailer points to.
pub(crate) fn root_in(bytes: &[u8]) -> Option<(u32, &[u8])> {
    let (rest, end) = bytes.split_last_chunk::<TRAILER>()?;
    let offset = u32::from_be_bytes(*end.first_chunk()?);
    records_before(offset).filter(|_| *end == trailer(offset))?;
    Some((offset, rest.get(offset as usize..)?))
}

/// What a root holds beside the tree: all that a login needs, unless its receipt is from an earlier run.
#[derive(Clone)]
pub(crate) struct Preface {
    pub(crate) slots: Vec<NamedLock>,
    /// A copy of SQLite's `user_version`.
    pub(crate) migrations: u32,
    /// A copy of the last row of the history.
    pub(crate) run: Run,
}

impl Preface {
    /// `own` is of the records before the root, if the tree is upgraded.
    pub(crate) fn seal(&self, tree: &Tree, own: Option<Fingerprint>, cipher: &Cipher) -> Vec<u8> {
        let mut root = vec![if tree.is_upgraded { FORMAT } else { 1 }, self.slots.len() as u8];
        for NamedLock { lock, .. } in &self.slots {
            root.extend(lock.label());
            root.extend(lock.salt);
            root.extend(lock.wrapped);
        }
        root.extend((tree.blobs.len() as u16).to_be_bytes());
        tree.blobs.values().for_each(|listed| put_blob_id(&mut root, listed.id));
        if tree.is_upgraded {
            let fingerprints = tree.blobs.values().map(|listed| listed.fingerprint).chain([own]);
            root.extend(fingerprints.flat_map(|known| known.map_or([0; 16], |known| known.0)));
        }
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
        if tree.is_upgraded {
            let start = root.len();
            root.push(tree.hot.len() as u8);
            root.extend(tree.hot.iter().flat_map(|place| place.to_bytes()));
            root.push(tree.patches.len() as u8);
            for (label, patch) in &tree.patches {
                root.extend(label.to_bytes());
                root.extend((patch.bytes().len() as u16).to_be_bytes());
                root.extend(patch.bytes());
            }
            root.resize(start + (root.len() - start).next_multiple_of(PADDING), 0);
        }
        root.extend([0; TAG]);
        let (clear, body) = root.split_at_mut(clear);
        cipher.seal(BODY_COUNTER, clear, body);
        root
    }
}

/// What a root shows without a key.
pub(crate) struct Clear {
    pub(crate) locks: Vec<Lock>,
    blobs: Vec<(BlobId, Option<Fingerprint>)>,
    /// Of the records before it. Only format 1 has none.
    own: Option<Fingerprint>,
}

/// A root that matches the head's hash, and whose body is still encrypted.
pub(crate) struct SealedRoot {
    pub(crate) clear: Clear,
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
        let mut clear = clear.ok_or_else(altered)?;
        for (_, fingerprint) in clear.blobs.iter_mut().filter(|(blob, _)| *blob == at.blob) {
            *fingerprint = clear.own.map(|own| own.with_root(at.hash));
        }
        let body = len - fields.0.len()..len;
        Ok(Self { clear, tail, body })
    }

    pub(crate) fn open(&self, cipher: &Cipher) -> Result<(Preface, Tree), Error> {
        let root = self.tail.extra();
        let mut body = root[self.body.clone()].to_vec();
        cipher
            .open(BODY_COUNTER, &root[..self.body.start], &mut body)
            .and_then(|body| parse_body(&mut Fields(body), &self.clear))
            .ok_or_else(|| Error::corrupt(self.tail.blob, "has an altered root"))
    }
}

fn parse_clear(fields: &mut Fields) -> Option<Clear> {
    let [format @ 1..=FORMAT, count] = fields.take()? else { return None };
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
    let ids: Vec<_> = (0..count).map(blob).collect::<Option<_>>()?;
    let mut fingerprint =
        || Some(if format == 1 { None } else { Fingerprint::from_bytes(fields.take()?) });
    let blobs = ids.into_iter().map(|id| Some((id, fingerprint()?))).collect::<Option<_>>()?;
    Some(Clear { locks, blobs, own: fingerprint()? })
}

fn parse_body(fields: &mut Fields, Clear { locks, blobs, own }: &Clear) -> Option<(Preface, Tree)> {
    let migrations = fields.u32()?;
    let run = Run { id: fields.u64()?, first_version: fields.u64()? };
    let mut tree = Tree { pages: fields.u32()?, is_upgraded: own.is_some(), ..Tree::default() };
    for _ in 0..tree.pages.div_ceil(PAGES_PER_LEAF) {
        tree.leaves.push(Place::from_bytes(fields.take()?));
    }
    for &(id, fingerprint) in blobs {
        let number = fields.u16()?;
        tree.blobs
            .insert(number, Listed { id, total: fields.u16()?, live: fields.u16()?, fingerprint });
    }
    let named = |lock: &Lock| Some(NamedLock { name: fields.text()?.into(), lock: lock.clone() });
    let slots = locks.iter().map(named).collect::<Option<_>>()?;
    if tree.is_upgraded {
        for _ in 0..fields.take::<1>()?[0] {
            tree.hot.push(Place::from_bytes(fields.take()?));
        }
        for _ in 0..fields.take::<1>()?[0] {
            let (label, len) = (Label::from_bytes(fields.take()?), fields.u16()?);
            tree.patches.insert(label, Patch::from_bytes(fields.0.split_off(..usize::from(len))?));
        }
    }
    fields
        .0
        .iter()
        .all(|padding| *padding == 0)
        .then_some((Preface { slots, migrations, run }, tree))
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
