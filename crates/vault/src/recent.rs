//! The pages that an opening has used, which the next is likely to need too.

use std::collections::VecDeque;

const FIRST: usize = 16;
const LAST: usize = 32;

/// The first few are the schema and the tops of the trees, and the last are where it has got to.
#[derive(Default)]
pub(crate) struct Recent {
    first: Vec<u32>,
    /// The latest comes first.
    last: VecDeque<u32>,
}

impl Recent {
    pub(crate) fn note(&mut self, page: u32) {
        if self.first.contains(&page) {
            return;
        }
        if self.first.len() < FIRST {
            return self.first.push(page);
        }
        self.last.retain(|other| *other != page);
        // Of a run of pages, only the ends are worth keeping.
        if self.last.iter().take(2).map(|other| page.wrapping_sub(*other)).eq([1, 2]) {
            self.last.pop_front();
        }
        self.last.push_front(page);
        self.last.truncate(LAST);
    }

    pub(crate) fn pages(&self) -> impl Iterator<Item = u32> {
        self.first.iter().chain(&self.last).copied()
    }
}
