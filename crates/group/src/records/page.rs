//! A few kilobytes of neighbouring records. Each key leaves out what it shares with the one before.

use std::{cmp::Ordering, collections::BTreeMap, iter, sync::Arc};

use serde::{Deserialize, Serialize};

use super::Found;

/// A larger one is split evenly. A record that is larger by itself gets a page of its own.
const PAGE_BYTES: usize = 4096;
/// The allocator's header, the counts of references, and the page's place in the list.
const OVERHEAD_BYTES: usize = 64;

/// Never empty.
#[derive(Clone, PartialEq)]
pub(crate) struct Page(Arc<[u8]>);

#[derive(Serialize, Deserialize)]
struct Line<'a> {
    shared: usize,
    #[serde(with = "serde_bytes")]
    rest: &'a [u8],
    revision: u64,
    #[serde(with = "serde_bytes")]
    value: &'a [u8],
}

impl Page {
    pub(super) fn fill(records: &BTreeMap<Vec<u8>, Found>) -> Vec<Self> {
        let whole = Self::fill_to(records, usize::MAX);
        match whole.first().map(|page| page.0.len()) {
            Some(len) if len > PAGE_BYTES => {
                Self::fill_to(records, len.div_ceil(len.div_ceil(PAGE_BYTES / 8 * 7)))
            }
            _ => whole,
        }
    }

    fn fill_to(records: &BTreeMap<Vec<u8>, Found>, enough: usize) -> Vec<Self> {
        let (mut pages, mut open, mut before) = (Vec::new(), Vec::new(), &[][..]);
        for (key, &Found { value, revision }) in records {
            if !open.is_empty() && (open.len() >= enough || value.len() >= enough) {
                pages.push(Self::from(&open[..]));
                open.clear();
                before = &[];
            }
            let shared = iter::zip(before, key).take_while(|(a, b)| a == b).count();
            let line = Line { shared, rest: &key[shared..], revision, value };
            postcard::to_io(&line, &mut open).expect("writing to memory cannot fail");
            before = key;
        }
        pages.extend((!open.is_empty()).then(|| Self::from(&open[..])));
        pages
    }

    pub(super) fn first_key(&self) -> &[u8] {
        self.lines().next().map_or(&[], |line| line.rest)
    }

    pub(super) fn find(&self, wanted: &[u8]) -> Option<Found<'_>> {
        let mut key = Vec::with_capacity(wanted.len());
        for line in self.lines() {
            let found = line.read(&mut key);
            match key.as_slice().cmp(wanted) {
                Ordering::Less => {}
                Ordering::Equal => return Some(found),
                Ordering::Greater => break,
            }
        }
        None
    }

    pub(super) fn records(&self) -> impl Iterator<Item = (Vec<u8>, Found<'_>)> {
        self.lines().scan(Vec::new(), |key, line| {
            let found = line.read(key);
            Some((key.clone(), found))
        })
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub(super) fn memory(&self) -> usize {
        self.0.len() + OVERHEAD_BYTES
    }

    fn lines(&self) -> impl Iterator<Item = Line<'_>> {
        let mut rest = self.bytes();
        iter::from_fn(move || {
            let line;
            (line, rest) = (!rest.is_empty())
                .then(|| postcard::take_from_bytes(rest).expect("only members make pages"))?;
            Some(line)
        })
    }
}

impl<'a> Line<'a> {
    /// Turns the key of the line before into this one's.
    fn read(&self, key: &mut Vec<u8>) -> Found<'a> {
        key.truncate(self.shared);
        key.extend_from_slice(self.rest);
        Found { value: self.value, revision: self.revision }
    }
}

impl From<&[u8]> for Page {
    fn from(bytes: &[u8]) -> Self {
        Self(bytes.into())
    }
}
