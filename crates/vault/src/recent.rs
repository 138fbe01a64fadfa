//! The pages that an opening has used, which the next is likely to need too.

use std::collections::VecDeque;

use crate::{blob::Page, btree::Outline};

const FIRST: usize = 16;
const LAST: usize = 32;

/// The first few are the schema and the tops of the trees, and the last are where it has got to.
#[derive(Default)]
pub(crate) struct Recent {
    first: Vec<u32>,
    /// The latest comes first.
    last: VecDeque<u32>,
    /// That of the latest.
    outline: Option<Outline>,
}

impl Recent {
    pub(crate) fn note(&mut self, page: u32, data: &Page) {
        if self.first.contains(&page) {
            return;
        }
        if self.first.len() < FIRST {
            return self.first.push(page);
        }
        let outline = Outline::of(data);
        // Of a run of pages, only the end is worth keeping.
        if self.outline.replace(outline).is_some_and(|latest| latest.leads_to(outline))
            && self.last.front().is_some_and(|latest| page.wrapping_sub(*latest) == 1)
        {
            self.last.pop_front();
        }
        self.last.retain(|other| *other != page);
        self.last.push_front(page);
        self.last.truncate(LAST);
    }

    pub(crate) fn pages(&self) -> impl Iterator<Item = u32> {
        self.first.iter().chain(&self.last).copied()
    }
}
