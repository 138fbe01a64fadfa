//! Fetches and authenticates records, reading further ahead the longer a scan goes on.

use std::collections::{BTreeSet, HashMap};

use standby_proto::{
    blobs::{BlobRange, MAX_RANGES},
    storage::BlobId,
};

use crate::{
    backend::Blobs,
    blob::{Label, PAGE, Page, Span},
    error::Error,
    keys::{BlobKeys, Cipher},
    tree::{Leaf, Listed, PAGES_PER_LEAF, Place, Tree},
};

/// The most records in one get: half a megabyte.
pub(crate) const MAX_SPAN: u16 = 128;
/// The most in all the gets that are under way together.
pub(crate) const MAX_PREFETCH: usize = 448;
/// How far a scan looks ahead: those gets, and the next ones.
pub(crate) const MAX_AHEAD: usize = 2 * MAX_PREFETCH;
/// Fetching this many unwanted records costs less than a get of its own.
const MAX_GAP: u16 = 4;
/// A blob of so few records is fetched whole. What one commit changed, the next is likely to read.
const SMALL_BLOB: u16 = 24;
const MAX_WINDOWS: usize = 2 * MAX_RANGES;
const MAX_WINDOW_RECORDS: usize = MAX_PREFETCH + MAX_SPAN as usize;
/// Enough to map 256 MiB.
const MAX_LEAVES: usize = 64;
const LEAVES_AHEAD: u32 = 8;

/// Its caches are keyed by a record's full name, so no commit or abort makes them stale.
pub(crate) struct Reader {
    pub(crate) blobs: Box<dyn Blobs>,
    pub(crate) keys: BlobKeys,
    /// The most recently used comes last.
    windows: Vec<Window>,
    /// Without their patches.
    leaves: HashMap<(BlobId, u16), Leaf>,
    /// What the store has been told to expect.
    expected: Vec<Wanted>,
    /// Round trips to a slow store, since the last commit.
    pub(crate) waits: usize,
}

/// The first slot of some records, and the one after their last.
type Wanted = (BlobId, u16, u16);

struct Window {
    span: Span,
    cipher: Cipher,
}

impl Reader {
    pub(crate) fn new(blobs: Box<dyn Blobs>, keys: BlobKeys) -> Self {
        let (windows, leaves, expected) = Default::default();
        Self { blobs, keys, windows, leaves, expected, waits: 0 }
    }

    /// One with empty caches, which never waits for this one.
    pub(crate) fn twin(&self) -> Self {
        Self::new(self.blobs.twin(), self.keys.clone())
    }

    /// Where `page` lies in `tree`.
    pub(crate) fn locate(&mut self, tree: &Tree, page: u32) -> Result<Place, Error> {
        let index = page / PAGES_PER_LEAF;
        let stored = self.stored_leaf(tree, index)?.map_or(Place::NOWHERE, |leaf| leaf.get(page));
        let mut place = stored.to_bytes();
        tree.patch(Label::Leaf(index), (page % PAGES_PER_LEAF) as usize * place.len(), &mut place);
        Ok(Place::from_bytes(place))
    }

    /// Without its patch.
    pub(crate) fn stored_leaf(&mut self, tree: &Tree, index: u32) -> Result<Option<&Leaf>, Error> {
        let place = tree.leaf_place(index);
        if place == Place::NOWHERE {
            return Ok(None);
        }
        let name = (tree.blob_at(place)?.id, place.slot);
        if !self.leaves.contains_key(&name) {
            let mut leaf = Leaf::empty();
            self.read_stored(tree, place, Label::Leaf(index), &mut leaf.0)?;
            self.keep_leaf(name, leaf);
        }
        Ok(self.leaves.get(&name))
    }

    pub(crate) fn keep_leaf(&mut self, name: (BlobId, u16), leaf: Leaf) {
        if self.leaves.len() == MAX_LEAVES {
            self.leaves.clear();
        }
        self.leaves.insert(name, leaf);
    }

    pub(crate) fn read_page(
        &mut self,
        tree: &Tree,
        page: u32,
        out: &mut Page,
    ) -> Result<(), Error> {
        let place = self.locate(tree, page)?;
        self.read_stored(tree, place, Label::Page(page), out)?;
        tree.patch(Label::Page(page), 0, out);
        Ok(())
    }

    /// Reads the record at `place`, which must hold `label`, without its patch.
    pub(crate) fn read_stored(
        &mut self,
        tree: &Tree,
        place: Place,
        label: Label,
        out: &mut Page,
    ) -> Result<(), Error> {
        if place == Place::NOWHERE {
            out.fill(0);
            return Ok(());
        }
        let listed = tree.blob_at(place)?;
        if self.record(listed, place.slot, out)?? != label {
            return Err(Error::corrupt(listed.id, "holds another page than the map says"));
        }
        Ok(())
    }

    /// The outer error is that of fetching it, and the inner one that of opening it.
    pub(crate) fn record(
        &mut self,
        listed: Listed,
        slot: u16,
        out: &mut Page,
    ) -> Result<Result<Label, Error>, Error> {
        if !self.recall(listed.id, slot) {
            self.fetch(listed, slot)?;
        }
        let Window { span, cipher } = self.windows.last().expect("just found or fetched");
        Ok(span.open(cipher, slot, out))
    }

    /// Whether reading it would take no get.
    pub(crate) fn holds(&mut self, tree: &Tree, place: Place) -> bool {
        tree.blob_at(place).is_ok_and(|listed| self.recall(listed.id, place.slot))
    }

    pub(crate) fn holds_page(&mut self, tree: &Tree, page: u32) -> bool {
        self.holds_leaf(tree, page / PAGES_PER_LEAF)
            && self.locate(tree, page).is_ok_and(|place| self.holds(tree, place))
    }

    /// Fetches as many of `pages` as fit, together. If they are more, the store starts on the next.
    pub(crate) fn prefetch_pages(&mut self, tree: &Tree, mut pages: Vec<u32>) -> Result<(), Error> {
        pages.retain(|page| *page < tree.pages);
        let mut leaves = BTreeSet::from_iter(pages.iter().map(|page| page / PAGES_PER_LEAF));
        leaves.retain(|index| !self.holds_leaf(tree, *index));
        leaves.extend(leaves.last().map_or(0..0, |last| *last..last + LEAVES_AHEAD));
        self.prefetch(tree, leaves.iter().map(|index| tree.leaf_place(*index)))?;
        for index in leaves {
            if self.holds_leaf(tree, index) {
                // A fault is for the read that needs it to report.
                _ = self.stored_leaf(tree, index);
            }
        }
        pages.retain(|page| self.holds_leaf(tree, page / PAGES_PER_LEAF));
        let places =
            Vec::from_iter(pages.into_iter().filter_map(|page| self.locate(tree, page).ok()));
        self.prefetch(tree, places.iter().copied().take(MAX_PREFETCH))?;
        if places.len() > MAX_PREFETCH {
            self.expected = self.plan(tree, places);
            self.blobs.expect(&ranges_of(&self.expected));
        }
        Ok(())
    }

    /// Fetches as many of the first `places` as fit, together. It fails only if the store does.
    pub(crate) fn prefetch(
        &mut self,
        tree: &Tree,
        places: impl IntoIterator<Item = Place>,
    ) -> Result<(), Error> {
        let mut wanted = self.plan(tree, places);
        let Some(&(next, slot, _)) = wanted.first() else { return Ok(()) };
        if self
            .expected
            .iter()
            .any(|&(blob, first, end)| blob == next && (first..end).contains(&slot))
        {
            wanted = std::mem::take(&mut self.expected);
        }
        let records = wanted.iter().map(|(_, first, end)| usize::from(end - first)).sum();
        self.make_room(wanted.len(), records);
        let ranges = ranges_of(&wanted);
        let fetched = self.blobs.get_all(&ranges)?;
        self.waits += usize::from(self.blobs.is_slow());
        for ((range, (_, first, end)), bytes) in ranges.into_iter().zip(wanted).zip(fetched) {
            if let Some(span) =
                Span::of(range, (first, end), bytes).ok().filter(|it| it.check_header().is_ok())
            {
                self.windows.push(Window { cipher: self.keys.cipher(span.blob), span });
            }
        }
        Ok(())
    }

    /// Checks and keeps the records that came with a root.
    pub(crate) fn keep_span(&mut self, span: Span) -> Result<(), Error> {
        let cipher = self.keys.cipher(span.blob);
        for slot in span.first..span.end {
            span.open(&cipher, slot, &mut [0; PAGE])?;
        }
        self.make_room(1, span.len().into());
        self.windows.push(Window { span, cipher });
        Ok(())
    }

    /// Drops what was fetched but not yet authenticated, so that a mended blob is fetched again.
    pub(crate) fn forget(&mut self) {
        self.windows.clear();
        self.expected.clear();
    }

    /// As many of the first `places` as fit in one round of gets, but for those that it holds.
    fn plan(&mut self, tree: &Tree, places: impl IntoIterator<Item = Place>) -> Vec<Wanted> {
        let (mut wanted, mut records) = (Vec::<Wanted>::new(), 0);
        for place in places {
            let (Ok(Listed { id, .. }), slot) = (tree.blob_at(place), place.slot) else { continue };
            if records + usize::from(MAX_GAP) >= MAX_PREFETCH {
                break;
            }
            if self.recall(id, slot) {
                continue;
            }
            let is_beside = |(blob, first, end): &&mut Wanted| {
                *blob == id
                    && slot + MAX_GAP >= *first
                    && slot < *end + MAX_GAP
                    && (*end).max(slot + 1) - slot.min(*first) <= MAX_SPAN
            };
            if let Some((_, first, end)) = wanted.iter_mut().rev().find(is_beside) {
                records -= usize::from(*end - *first);
                (*first, *end) = (slot.min(*first), (slot + 1).max(*end));
                records += usize::from(*end - *first);
            } else if wanted.len() < MAX_RANGES {
                wanted.push((id, slot, slot + 1));
                records += 1;
            }
        }
        wanted
    }

    fn holds_leaf(&mut self, tree: &Tree, index: u32) -> bool {
        let place = tree.leaf_place(index);
        tree.blob_at(place).is_ok_and(|it| self.leaves.contains_key(&(it.id, place.slot)))
            || self.holds(tree, place)
    }

    /// Makes the window that holds the record the most recently used, if there is one.
    fn recall(&mut self, blob: BlobId, slot: u16) -> bool {
        let holds = |span: &Span| (span.first..span.end).contains(&slot) && span.blob == blob;
        let found = self.windows.iter().rposition(|window| holds(&window.span));
        found.map(|found| self.windows[found..].rotate_left(1)).is_some()
    }

    fn fetch(&mut self, listed: Listed, slot: u16) -> Result<(), Error> {
        // A scan skips the records of other tables and dead ones, so it need not resume exactly.
        let resumes = |span: &Span| {
            span.blob == listed.id && (span.end..span.end + span.len().max(4)).contains(&slot)
        };
        let len = match self.windows.iter().rposition(|window| resumes(&window.span)) {
            Some(found) => {
                let span = &self.windows[found].span;
                let len = MAX_SPAN.min(span.len() * 4);
                // A short one is not yet a scan, and may be wanted again to make a patch.
                if span.len() > MAX_GAP {
                    self.windows.remove(found);
                }
                len
            }
            None => 1,
        };
        let (first, end) = match listed.total {
            total @ ..=SMALL_BLOB => (0, total),
            total => (slot, total.min(slot + len)),
        };
        self.make_room(1, (end - first).into());
        let span = Span::fetch(&mut *self.blobs, listed.id, (first, end), 0)?;
        self.waits += usize::from(self.blobs.is_slow());
        span.check_header()?;
        self.windows.push(Window { span, cipher: self.keys.cipher(listed.id) });
        Ok(())
    }

    fn make_room(&mut self, windows: usize, records: usize) {
        let mut held: usize =
            self.windows.iter().map(|window| usize::from(window.span.len())).sum();
        while self.windows.len() + windows > MAX_WINDOWS || held + records > MAX_WINDOW_RECORDS {
            held -= usize::from(self.windows.remove(0).span.len());
        }
    }
}

fn ranges_of(wanted: &[Wanted]) -> Vec<BlobRange> {
    wanted.iter().map(|&(blob, first, end)| Span::range(blob, (first, end), 0)).collect()
}
