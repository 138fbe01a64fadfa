//! One attempt at a commit: the next tree, and the blobs that it has written so far.

use std::{collections::BTreeMap, mem};

use standby_proto::{
    Digest, random_bytes,
    storage::{BlobId, Head, RootRef},
};

use crate::{
    blob::{Label, MAX_RECORDS, OpenBlob, Page, offset_of},
    error::Error,
    reader::Reader,
    root::Manifest,
    tree::{Leaf, Listed, MAX_PAGES, PAGES_PER_LEAF, Place, Tree},
};

/// 32 GiB: room to rewrite the largest database and compact it, and a root that fits its blob.
const MAX_BLOBS: u16 = 16_384;

pub(crate) struct Draft {
    pub(crate) tree: Tree,
    /// Leaves that have changed. They have no place in `tree` until the draft is finished.
    changed: BTreeMap<u32, Leaf>,
    open: OpenBlob,
    /// The number of `open` in the tree, once it has a record.
    open_number: Option<u16>,
    open_id: BlobId,
}

impl Draft {
    /// Starts the commit that follows `head`, whose tree is `tree`.
    pub(crate) fn new(tree: Tree, head: Head) -> Self {
        let version = head.version + 1;
        let open_id = BlobId { epoch: head.epoch, version, writer: random_bytes(), part: 0 };
        Self { tree, changed: BTreeMap::new(), open: OpenBlob::new(), open_number: None, open_id }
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
        reader.read(&self.tree, place, Label::Page(page), out)
    }

    pub(crate) fn write(
        &mut self,
        reader: &mut Reader,
        page: u32,
        data: &Page,
    ) -> Result<(), Error> {
        if page >= MAX_PAGES {
            return Err(Error::TooLarge("a database holds at most 4 GiB".into()));
        }
        let index = page / PAGES_PER_LEAF;
        let old = self.change_leaf(reader, index)?.get(page);
        if self.is_open(old.blob) {
            *self.open.page(old.slot) = *data;
            return Ok(());
        }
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
            self.release(old);
        }
        self.changed.split_off(&pages.div_ceil(PAGES_PER_LEAF));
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
    pub(crate) fn change_leaf(
        &mut self,
        reader: &mut Reader,
        index: u32,
    ) -> Result<&mut Leaf, Error> {
        if !self.changed.contains_key(&index) {
            let leaf = reader.leaf(&self.tree, index)?.cloned().unwrap_or_else(Leaf::empty);
            self.changed.insert(index, leaf);
            if let Some(place) = self.tree.leaves.get_mut(index as usize) {
                let old = mem::replace(place, Place::NOWHERE);
                self.release(old);
            }
        }
        Ok(self.changed.get_mut(&index).expect("just inserted"))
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

    /// Writes the changed leaves and the root. All is then durable, and only the swap remains.
    pub(crate) fn finish(
        &mut self,
        reader: &mut Reader,
        manifest: &Manifest,
    ) -> Result<RootRef, Error> {
        self.tree.leaves.resize(self.tree.pages.div_ceil(PAGES_PER_LEAF) as usize, Place::NOWHERE);
        for (index, leaf) in mem::take(&mut self.changed) {
            let place = self.append(reader, Label::Leaf(index), &leaf.0)?;
            self.tree.leaves[index as usize] = place;
            reader.keep_leaf((self.open_id, place.slot), leaf);
        }
        self.tree.blobs.retain(|_, listed| listed.live > 0);
        let root = manifest.seal(&self.tree, &reader.keys.cipher(self.open_id));
        let (blob, offset) = (self.open_id, offset_of(self.open.records()) as u32);
        self.send(reader, Some(&root))?;
        Ok(RootRef { blob, offset, len: root.len() as u32, hash: Digest::of(&root) })
    }

    fn append(&mut self, reader: &mut Reader, label: Label, data: &Page) -> Result<Place, Error> {
        if self.open.records() == MAX_RECORDS {
            self.send(reader, None)?;
        }
        let blob = match self.open_number {
            Some(number) => number,
            None => self.free_number()?,
        };
        self.open_number = Some(blob);
        let new = Listed { id: self.open_id, total: 0, live: 0 };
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

    fn send(&mut self, reader: &mut Reader, root: Option<&[u8]>) -> Result<(), Error> {
        // The name is spent before the put, whatever comes of it.
        let id = self.open_id;
        self.open_id.part += 1;
        self.open_number = None;
        self.tree.blobs.retain(|_, listed| listed.live > 0);
        let bytes =
            mem::replace(&mut self.open, OpenBlob::new()).seal(&reader.keys.cipher(id), root);
        Ok(reader.blobs.put(id, bytes)?)
    }
}
