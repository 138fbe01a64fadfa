//! Where each page of one version of the database lies.
//!
//! A blob and a slot name one ciphertext for ever, so positions alone authenticate the pages.

use std::collections::BTreeMap;

use standby_proto::storage::BlobId;

use crate::{
    blob::{Label, PAGE, Page},
    error::Error,
    fingerprint::Fingerprint,
    patch::Patch,
};

pub(crate) const PAGES_PER_LEAF: u32 = (PAGE / 4) as u32;
/// 4 GiB.
pub(crate) const MAX_PAGES: u32 = 1 << 20;

#[derive(Clone, Default)]
pub(crate) struct Tree {
    /// The length of the SQLite file.
    pub(crate) pages: u32,
    pub(crate) leaves: Vec<Place>,
    pub(crate) blobs: BTreeMap<u16, Listed>,
    /// Its root has format 2. Only such a one has fingerprints, and the two fields below.
    pub(crate) is_upgraded: bool,
    pub(crate) patches: BTreeMap<Label, Patch>,
    /// The records that the next opening is likely to need.
    pub(crate) hot: Vec<Place>,
}

/// A blob that the tree reaches.
#[derive(Clone, Copy)]
pub(crate) struct Listed {
    pub(crate) id: BlobId,
    pub(crate) total: u16,
    /// How many of its records the tree reaches.
    pub(crate) live: u16,
    pub(crate) fingerprint: Option<Fingerprint>,
}

impl Tree {
    /// The blob that holds `place`.
    pub(crate) fn blob_at(&self, place: Place) -> Result<Listed, Error> {
        let listed = self.blobs.get(&place.blob).filter(|listed| place.slot < listed.total);
        listed
            .copied()
            .ok_or_else(|| Error::Corrupt("the page map points outside its blobs".into()))
    }

    /// Brings `part` of a record, from `offset` on, up to date.
    pub(crate) fn patch(&self, label: Label, offset: usize, part: &mut [u8]) {
        self.patches.get(&label).into_iter().for_each(|patch| patch.apply(offset, part));
    }

    pub(crate) fn leaf_place(&self, leaf: u32) -> Place {
        self.leaves.get(leaf as usize).copied().unwrap_or(Place::NOWHERE)
    }
}

/// A record: the number of its blob in [`Tree::blobs`], and its slot there.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place {
    pub(crate) blob: u16,
    pub(crate) slot: u16,
}

impl Place {
    /// Stands for a page or a leaf of zeros, such as SQLite's lock page, which it never writes.
    pub(crate) const NOWHERE: Self = Self { blob: 0, slot: 0 };

    pub(crate) fn from_bytes([a, b, c, d]: [u8; 4]) -> Self {
        Self { blob: u16::from_be_bytes([a, b]), slot: u16::from_be_bytes([c, d]) }
    }

    pub(crate) fn to_bytes(self) -> [u8; 4] {
        (u32::from(self.blob) << 16 | u32::from(self.slot)).to_be_bytes()
    }
}

/// The places of [`PAGES_PER_LEAF`] consecutive pages.
#[derive(Clone)]
pub(crate) struct Leaf(pub(crate) Box<Page>);

impl Leaf {
    pub(crate) fn empty() -> Self {
        Self(Box::new([0; PAGE]))
    }

    pub(crate) fn get(&self, page: u32) -> Place {
        Place::from_bytes(self.0.as_chunks().0[(page % PAGES_PER_LEAF) as usize])
    }

    pub(crate) fn set(&mut self, page: u32, place: Place) {
        self.0.as_chunks_mut().0[(page % PAGES_PER_LEAF) as usize] = place.to_bytes();
    }
}
