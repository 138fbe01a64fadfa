//! One attempt at a commit: the next tree, and the blobs that it has written so far.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
};

use standby_proto::{
    Digest, random_bytes,
    storage::{BlobId, Head, RootRef},
};

use crate::{
    blob::{Label, MAX_RECORDS, OpenBlob, PAGE, Page, Span, append_root},
    error::Error,
    fingerprint::Fingerprint,
    patch::Patch,
    quota::Quota,
    reader::Reader,
    recent::Recent,
    root::{Preface, TAIL},
    tree::{Leaf, Listed, PAGES_PER_LEAF, Place, Tree},
};

/// 32 GiB: room to rewrite the largest database and compact it, and a root that fits its blob.
const MAX_BLOBS: u16 = 16_384;
/// Every commit writes all the patches again, so they are few.
const MAX_PATCHES: usize = 32;
const MAX_PATCHED_BYTES: usize = 5 << 10;
/// A commit that has written this many records gains too little from a patch to look for one.
pub(crate) const SMALL_COMMIT: u32 = 32;

pub(crate) struct Draft {
    pub(crate) tree: Tree,
    /// Leaves that have changed, with their patches applied.
    changed: BTreeMap<u32, Leaf>,
    /// The pages that this attempt has patched.
    patched: BTreeSet<u32>,
    open: OpenBlob,
    /// The number of `open` in the tree, once it has a record.
    open_number: Option<u16>,
    open_id: BlobId,
    has_sent_root: bool,
    quota: Quota,
    max_pages: u32,
}

impl Draft {
    /// Starts the commit that follows `head`, whose tree is `tree`.
    pub(crate) fn new(tree: Tree, head: Head, quota: Quota) -> Self {
        let version = head.version + 1;
        Self {
            changed: BTreeMap::new(),
            patched: BTreeSet::new(),
            open: OpenBlob::new(),
            open_number: None,
            open_id: BlobId { epoch: head.epoch, version, writer: random_bytes(), part: 0 },
            has_sent_root: false,
            quota,
            max_pages: quota.max_pages(tree.pages),
            tree,
        }
    }

    pub(crate) fn read(
        &mut self,
        reader: &mut Reader,
        page: u32,
        out: &mut Page,
    ) -> Result<(), Error> {
        let place = self.locate(reader, Label::Page(page))?;
        if self.is_open(place.blob) {
            *out = *self.open.page(place.slot);
            return Ok(());
        }
        reader.read_stored(&self.tree, place, Label::Page(page), out)?;
        self.tree.patch(Label::Page(page), 0, out);
        Ok(())
    }

    pub(crate) fn write(
        &mut self,
        reader: &mut Reader,
        page: u32,
        data: &Page,
    ) -> Result<(), Error> {
        if page >= self.max_pages {
            return Err(self.quota.exceeded());
        }
        if self.may_patch() {
            let (label, mut stored) = (Label::Page(page), [0; PAGE]);
            let place = self.locate(reader, label)?;
            // A get would cost more than the patch saves.
            if reader.holds(&self.tree, place)
                && reader.read_stored(&self.tree, place, label, &mut stored).is_ok()
                && self.patch(label, &stored, data)
            {
                self.patched.insert(page);
                return Ok(());
            }
        }
        self.write_record(reader, page, data)
    }

    pub(crate) fn write_record(
        &mut self,
        reader: &mut Reader,
        page: u32,
        data: &Page,
    ) -> Result<(), Error> {
        let index = page / PAGES_PER_LEAF;
        let old = self.change_leaf(reader, index)?.get(page);
        if self.is_open(old.blob) {
            *self.open.page(old.slot) = *data;
            return Ok(());
        }
        self.tree.patches.remove(&Label::Page(page));
        self.release(old);
        let new = self.append(reader, Label::Page(page), data)?;
        self.change_leaf(reader, index)?.set(page, new);
        self.tree.pages = self.tree.pages.max(page + 1);
        Ok(())
    }

    pub(crate) fn truncate(&mut self, reader: &mut Reader, pages: u32) -> Result<(), Error> {
        for page in pages..self.tree.pages {
            let leaf = self.change_leaf(reader, page / PAGES_PER_LEAF)?;
            let old = leaf.get(page);
            leaf.set(page, Place::NOWHERE);
            self.tree.patches.remove(&Label::Page(page));
            self.release(old);
        }
        for index in self.changed.split_off(&pages.div_ceil(PAGES_PER_LEAF)).into_keys() {
            self.release_leaf(index);
        }
        self.tree.pages = pages;
        Ok(())
    }

    pub(crate) fn locate(&self, reader: &mut Reader, label: Label) -> Result<Place, Error> {
        match label {
            Label::Leaf(index) => Ok(self.tree.leaf_place(index)),
            Label::Page(page) => match self.changed.get(&(page / PAGES_PER_LEAF)) {
                Some(leaf) => Ok(leaf.get(page)),
                None => reader.locate(&self.tree, page),
            },
        }
    }

    /// Takes a leaf out of its record, to be written again when the draft is finished.
    pub(crate) fn move_leaf(&mut self, reader: &mut Reader, index: u32) -> Result<(), Error> {
        self.change_leaf(reader, index)?;
        self.release_leaf(index);
        Ok(())
    }

    /// Writes one patch that this attempt has not changed into a record, if there is little room for more.
    pub(crate) fn retire_a_patch(&mut self, reader: &mut Reader) -> Result<(), Error> {
        if self.tree.patches.len() <= MAX_PATCHES / 2
            && self.patched_bytes() <= MAX_PATCHED_BYTES * 3 / 4
        {
            return Ok(());
        }
        let is_idle = |label: &Label| match label {
            Label::Page(page) => !self.patched.contains(page),
            Label::Leaf(index) => !self.changed.contains_key(index),
        };
        let idle = self.tree.patches.iter().filter(|(label, _)| is_idle(label));
        match idle.max_by_key(|(_, patch)| patch.bytes().len()) {
            Some((&Label::Page(page), _)) => {
                let mut data = [0; PAGE];
                self.read(reader, page, &mut data)?;
                self.write_record(reader, page, &data)
            }
            Some((&Label::Leaf(index), _)) => self.move_leaf(reader, index),
            None => Ok(()),
        }
    }

    pub(crate) fn is_open(&self, number: u16) -> bool {
        self.open_number == Some(number)
    }

    pub(crate) fn records_written(&self) -> u32 {
        self.open_id.part * u32::from(MAX_RECORDS) + u32::from(self.open.records())
    }

    /// Every blob that the store may have from this attempt.
    pub(crate) fn blobs_sent(&self) -> impl Iterator<Item = BlobId> + use<> {
        let open = self.open_id;
        (0..open.part).map(move |part| BlobId { part, ..open })
    }

    /// Whether a head may name them, or a recovery take them, whatever the store answered.
    pub(crate) fn has_sent_root(&self) -> bool {
        self.has_sent_root
    }

    /// Stores all so far, so that `tree` can be read like that of a commit.
    pub(crate) fn flush(&mut self, reader: &mut Reader) -> Result<(), Error> {
        self.write_leaves(reader)?;
        self.spill(reader)
    }

    /// Writes the changed leaves and the root. All is then durable, and only the swap remains.
    pub(crate) fn finish(
        &mut self,
        reader: &mut Reader,
        preface: &Preface,
        recent: &Recent,
    ) -> Result<RootRef, Error> {
        let mut hot = BTreeSet::from_iter(self.tree.patches.keys().copied());
        let used = recent.pages().filter(|page| self.tree.is_upgraded && *page < self.tree.pages);
        hot.extend(used.flat_map(|page| [Label::Page(page), Label::Leaf(page / PAGES_PER_LEAF)]));
        let (pages, leaves): (Vec<_>, Vec<_>) =
            hot.into_iter().partition(|it| matches!(it, Label::Page(_)));
        let pages = pages.into_iter().map(|label| self.locate(reader, label));
        self.tree.hot = pages.collect::<Result<_, _>>()?;
        self.write_leaves(reader)?;
        for label in leaves {
            self.tree.hot.push(self.locate(reader, label)?);
        }

        let records = self.open.records();
        let (blob, number, mut bytes) = self.seal(reader);
        let own = self.tree.is_upgraded.then(|| Fingerprint::of_records(&bytes));
        let root = preface.seal(&self.tree, own, &reader.keys.cipher(blob));
        let at = RootRef {
            blob,
            offset: bytes.len() as u32,
            len: root.len() as u32,
            hash: Digest::of(&root),
        };
        self.set_fingerprint(number, own.map(|own| own.with_root(at.hash)));
        // So that the next commit of this opening can patch them.
        let kept = (self.tree.is_upgraded && (1..=TAIL).contains(&records)).then(|| bytes.clone());
        append_root(&mut bytes, &root);
        self.has_sent_root = true;
        reader.blobs.put(blob, bytes)?;
        if kept.is_some() {
            reader.keep_span(Span::of(Span::range(blob, (0, records), 0), (0, records), kept)?)?;
        }
        Ok(at)
    }

    pub(crate) fn set_fingerprint(
        &mut self,
        number: Option<u16>,
        fingerprint: Option<Fingerprint>,
    ) {
        if let Some(listed) = number.and_then(|number| self.tree.blobs.get_mut(&number)) {
            listed.fingerprint = fingerprint;
        }
    }

    fn may_patch(&self) -> bool {
        self.tree.is_upgraded && self.records_written() < SMALL_COMMIT
    }

    /// Returns whether the change was small enough, and there was room for it.
    fn patch(&mut self, label: Label, stored: &Page, data: &Page) -> bool {
        self.tree.patches.remove(&label);
        let Some(patch) = Patch::between(stored, data) else { return false };
        let len = patch.bytes().len();
        let fits = self.tree.patches.len() < MAX_PATCHES
            && self.patched_bytes() + len <= MAX_PATCHED_BYTES;
        if fits && len > 0 {
            self.tree.patches.insert(label, patch);
        }
        fits
    }

    fn patched_bytes(&self) -> usize {
        self.tree.patches.values().map(|patch| patch.bytes().len()).sum()
    }

    /// Its record stays in the tree for as long as a patch may do.
    fn change_leaf(&mut self, reader: &mut Reader, index: u32) -> Result<&mut Leaf, Error> {
        if !self.changed.contains_key(&index) {
            let mut leaf =
                reader.stored_leaf(&self.tree, index)?.cloned().unwrap_or_else(Leaf::empty);
            self.tree.patch(Label::Leaf(index), 0, &mut *leaf.0);
            self.changed.insert(index, leaf);
        }
        if !self.may_patch() {
            self.release_leaf(index);
        }
        Ok(self.changed.get_mut(&index).expect("just inserted"))
    }

    fn release_leaf(&mut self, index: u32) {
        if let Some(place) = self.tree.leaves.get_mut(index as usize) {
            let old = mem::replace(place, Place::NOWHERE);
            self.tree.patches.remove(&Label::Leaf(index));
            self.release(old);
        }
    }

    fn write_leaves(&mut self, reader: &mut Reader) -> Result<(), Error> {
        self.tree.leaves.resize(self.tree.pages.div_ceil(PAGES_PER_LEAF) as usize, Place::NOWHERE);
        for (index, leaf) in mem::take(&mut self.changed) {
            let stored = reader.stored_leaf(&self.tree, index)?;
            if stored.is_some_and(|stored| self.patch(Label::Leaf(index), &stored.0, &leaf.0)) {
                continue;
            }
            self.release_leaf(index);
            let place = self.append(reader, Label::Leaf(index), &leaf.0)?;
            self.tree.leaves[index as usize] = place;
            reader.keep_leaf((self.open_id, place.slot), leaf);
        }
        Ok(())
    }

    fn append(&mut self, reader: &mut Reader, label: Label, data: &Page) -> Result<Place, Error> {
        if self.open.records() == MAX_RECORDS {
            self.spill(reader)?;
        }
        let blob = match self.open_number {
            Some(number) => number,
            None => self.free_number()?,
        };
        self.open_number = Some(blob);
        let new = Listed { id: self.open_id, total: 0, live: 0, fingerprint: None };
        let listed = self.tree.blobs.entry(blob).or_insert(new);
        listed.total += 1;
        listed.live += 1;
        Ok(Place { blob, slot: self.open.push(label, data) })
    }

    fn free_number(&self) -> Result<u16, Error> {
        let free = (1..=MAX_BLOBS).find(|number| !self.tree.blobs.contains_key(number));
        free.filter(|_| self.open_id.part < MAX_BLOBS.into())
            .ok_or_else(|| Error::TooLarge("a transaction writes at most 32 GiB".into()))
    }

    fn release(&mut self, place: Place) {
        let Some(listed) = self.tree.blobs.get_mut(&place.blob) else { return };
        listed.live -= 1;
        if listed.live == 0 && !self.is_open(place.blob) {
            self.tree.blobs.remove(&place.blob);
        }
    }

    fn spill(&mut self, reader: &mut Reader) -> Result<(), Error> {
        let (id, number, bytes) = self.seal(reader);
        self.set_fingerprint(number, self.tree.is_upgraded.then(|| Fingerprint::of(&bytes)));
        Ok(reader.blobs.put(id, bytes)?)
    }

    /// The open blob's name, its number and its bytes. The name is spent, whatever comes of the put.
    fn seal(&mut self, reader: &Reader) -> (BlobId, Option<u16>, Vec<u8>) {
        let id = self.open_id;
        self.open_id.part += 1;
        self.tree.blobs.retain(|_, listed| listed.live > 0);
        let bytes = mem::replace(&mut self.open, OpenBlob::new()).seal(&reader.keys.cipher(id));
        (id, self.open_number.take(), bytes)
    }
}
