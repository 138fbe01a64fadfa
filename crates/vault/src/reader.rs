//! Fetches and authenticates records, reading further ahead the longer a scan goes on.

use std::collections::HashMap;

use standby_proto::storage::BlobId;

use crate::{
    backend::Blobs,
    blob::{Label, PAGE, Page, Span},
    error::Error,
    keys::{BlobKeys, Cipher},
    tree::{Leaf, Listed, PAGES_PER_LEAF, Place, Tree},
};

/// The most records in one get: half a megabyte.
pub(crate) const MAX_SPAN: u16 = 128;
const MAX_WINDOWS: usize = 16;
const MAX_WINDOW_RECORDS: u16 = 2 * MAX_SPAN + 64;
/// Enough to map 256 MiB.
const MAX_LEAVES: usize = 64;

/// Its caches are keyed by a record's full name, so no commit or abort makes them stale.
pub(crate) struct Reader {
    pub(crate) blobs: Box<dyn Blobs>,
    pub(crate) keys: BlobKeys,
    /// The most recently used comes last.
    windows: Vec<Window>,
    leaves: HashMap<(BlobId, u16), Leaf>,
}

struct Window {
    span: Span,
    cipher: Cipher,
}

impl Reader {
    pub(crate) fn new(blobs: Box<dyn Blobs>, keys: BlobKeys) -> Self {
        Self { blobs, keys, windows: Vec::new(), leaves: HashMap::new() }
    }

    /// Where `page` lies in `tree`.
    pub(crate) fn locate(&mut self, tree: &Tree, page: u32) -> Result<Place, Error> {
        let leaf = self.leaf(tree, page / PAGES_PER_LEAF)?;
        Ok(leaf.map_or(Place::NOWHERE, |leaf| leaf.get(page)))
    }

    pub(crate) fn leaf(&mut self, tree: &Tree, index: u32) -> Result<Option<&Leaf>, Error> {
        let place = tree.leaf_place(index);
        if place == Place::NOWHERE {
            return Ok(None);
        }
        let name = (tree.blob_at(place)?.id, place.slot);
        if !self.leaves.contains_key(&name) {
            let mut leaf = Leaf::empty();
            self.read(tree, place, Label::Leaf(index), &mut leaf.0)?;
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
        self.read(tree, place, Label::Page(page), out)
    }

    /// Reads the record at `place`, which must hold `label`.
    pub(crate) fn read(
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
        let Window { span, cipher } = self.window(listed, place.slot)?;
        if span.open(cipher, place.slot, out)? != label {
            return Err(Error::corrupt(listed.id, "holds another page than the map says"));
        }
        Ok(())
    }

    /// Checks and keeps the records that came with the root.
    pub(crate) fn keep_span(&mut self, span: Span) -> Result<(), Error> {
        let cipher = self.keys.cipher(span.blob);
        for slot in span.first..span.end {
            span.open(&cipher, slot, &mut [0; PAGE])?;
        }
        self.windows.push(Window { span, cipher });
        Ok(())
    }

    /// Drops what was fetched but not yet authenticated, so that a mended blob is fetched again.
    pub(crate) fn forget(&mut self) {
        self.windows.clear();
    }

    fn window(&mut self, listed: Listed, slot: u16) -> Result<&Window, Error> {
        let holds = |span: &Span| span.blob == listed.id && (span.first..span.end).contains(&slot);
        match self.windows.iter().rposition(|window| holds(&window.span)) {
            Some(found) => self.windows[found..].rotate_left(1),
            None => self.fetch(listed, slot)?,
        }
        Ok(self.windows.last().expect("just found or fetched"))
    }

    fn fetch(&mut self, listed: Listed, slot: u16) -> Result<(), Error> {
        // A scan skips the records of other tables and dead ones, so it need not resume exactly.
        let resumes = |span: &Span| {
            span.blob == listed.id && (span.end..span.end + span.len().max(4)).contains(&slot)
        };
        let (len, cipher) = match self.windows.iter().rposition(|window| resumes(&window.span)) {
            Some(found) => {
                let Window { span, cipher } = self.windows.remove(found);
                (MAX_SPAN.min(span.len() * 4), cipher)
            }
            None => (1, self.keys.cipher(listed.id)),
        };
        while self.windows.len() >= MAX_WINDOWS || self.held() + len > MAX_WINDOW_RECORDS {
            self.windows.remove(0);
        }
        let span =
            Span::fetch(&mut *self.blobs, listed.id, (slot, listed.total.min(slot + len)), 0)?;
        span.check_header()?;
        self.windows.push(Window { span, cipher });
        Ok(())
    }

    fn held(&self) -> u16 {
        self.windows.iter().map(|window| window.span.len()).sum()
    }
}
