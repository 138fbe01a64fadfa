//! Fetching ahead from a slow store. SQLite asks for one page at a time and waits for it, so the only
//! way to have many gets under way is to guess what it will ask for next.
//!
//! There are three guesses: the next pages of a tree, the next pages of the file, and the
//! rows that an index's next entries point to. Each reaches further for as long as it comes true.

use std::collections::VecDeque;

use standby_proto::blobs::MAX_RANGES;

use crate::{
    blob::{PAGE, Page},
    btree::{self, Interior, Node},
    error::Error,
    reader::{MAX_AHEAD, Reader},
    tree::Tree,
};

const MAX_PARENTS: usize = 48;
const MAX_INDEX_LEAVES: usize = 4;
/// How many pages a scan may skip, and still be one.
const STRIDE: usize = 16;
const GROWTH: usize = 4;
/// About as many as a table's page has.
const MAX_CHILDREN: usize = 450;
/// How many pages after a parent are fetched for their children.
const UNCLES: usize = 6;
/// More levels than any table has.
const MAX_DEPTH: usize = 6;

/// In each list the latest comes first.
#[derive(Default)]
pub(crate) struct Foresight {
    parents: VecDeque<(u32, Interior)>,
    index_leaves: VecDeque<Vec<i64>>,
    in_file: Streak,
    among_children: Streak,
    in_index: Streak,
}

/// Misses that move one way through a list.
#[derive(Default)]
struct Streak {
    /// The place of the last miss, and how many from there on were fetched.
    at: usize,
    reach: usize,
}

impl Streak {
    /// How many to fetch for a miss `at` a place, and whether backwards, if that goes on from the last.
    fn step(&mut self, at: usize, most: usize) -> (usize, bool) {
        let (is_near, is_back) = (at.abs_diff(self.at) <= 2 * self.reach + STRIDE, at < self.at);
        let reach = if is_near { (self.reach * GROWTH).clamp(1, most) } else { 1 };
        *self = Self { at, reach };
        (if reach > 1 { reach } else { 0 }, is_back)
    }

    /// The places of those.
    fn follow(&mut self, at: usize, most: usize) -> impl Iterator<Item = usize> + use<> {
        let (reach, is_back) = self.step(at, most);
        (0..reach).filter_map(move |n| if is_back { at.checked_sub(n) } else { Some(at + n) })
    }
}

/// The rest of a list, from a place on.
fn onward(list: &[u32], from: Option<usize>, is_back: bool) -> Vec<u32> {
    match is_back {
        true => list[..from.map_or(list.len(), |at| at + 1)].iter().rev().copied().collect(),
        false => list[from.unwrap_or(0)..].to_vec(),
    }
}

impl Foresight {
    /// SQLite wants `page`, which is not at hand.
    pub(crate) fn miss(
        &mut self,
        reader: &mut Reader,
        tree: &Tree,
        page: u32,
    ) -> Result<(), Error> {
        if self.place_of(page).is_some() {
            // A parent that has been seen before says nothing of where a scan has got to.
            return Ok(());
        }
        let mut pages = self.relatives(reader, tree, page);
        if pages.is_empty() {
            pages.extend(self.in_file.follow(page as usize, MAX_AHEAD).map(|it| it as u32));
        }
        reader.prefetch_pages(tree, pages)
    }

    /// What follows `page` in its tree, if that is being scanned.
    fn relatives(&mut self, reader: &mut Reader, tree: &Tree, page: u32) -> Vec<u32> {
        let Some((parent, place)) = self.parent_of(page) else { return Vec::new() };
        let above = self.parent_of(self.parents[parent].0);
        let at = above.map_or(0, |(_, place)| place * MAX_CHILDREN) + place;
        let (reach, is_back) = self.among_children.step(at, MAX_AHEAD);
        let rest = |(parent, place): (usize, usize)| {
            onward(&self.parents[parent].1.children, Some(place), is_back)
        };
        let (mut pages, uncles) = (rest((parent, place)), above.map(rest).unwrap_or_default());
        let mut is_known = reach > GROWTH;
        for &uncle in uncles.iter().skip(1).take(if is_known { UNCLES } else { 0 }) {
            match self.interior(reader, tree, uncle) {
                Some(it) if is_known => {
                    pages.extend([uncle].into_iter().chain(onward(&it.children, None, is_back)))
                }
                Some(_) => {}
                None => {
                    // Early, so that its children are known by the time that they are due.
                    pages.insert(1, uncle);
                    is_known = false;
                }
            }
        }
        pages.truncate(reach);
        pages
    }

    /// SQLite has been given `page`, or has written it.
    pub(crate) fn saw(
        &mut self,
        (reader, tree): (&mut Reader, &Tree),
        (page, data): (u32, &Page),
        was_missed: bool,
    ) -> Result<(), Error> {
        match btree::parse(data) {
            Some(Node::Interior(interior)) => self.keep(page, interior),
            Some(Node::IndexLeaf(rows)) => {
                self.index_leaves.push_front(rows);
                self.index_leaves.truncate(MAX_INDEX_LEAVES);
                self.in_index.at = 0;
            }
            Some(Node::TableLeaf(lowest, highest)) if was_missed => {
                let last = self.in_index.at;
                let found = self.index_leaves.iter().find_map(|rows| {
                    let places =
                        (0..rows.len()).filter(|&at| (lowest..=highest).contains(&rows[at]));
                    Some((rows, places.min_by_key(|at| at.abs_diff(last))?))
                });
                if let Some((rows, at)) = found {
                    let rows = self.in_index.follow(at, MAX_RANGES).filter_map(|at| rows.get(at));
                    let rows = Vec::from_iter(rows.copied());
                    return self.fetch_rows(reader, tree, page, rows);
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Goes down the table that `leaf` is of, for all the rows at once.
    fn fetch_rows(
        &mut self,
        reader: &mut Reader,
        tree: &Tree,
        leaf: u32,
        rows: Vec<i64>,
    ) -> Result<(), Error> {
        let (mut root, mut depth) = (leaf, 0);
        while let Some((parent, _)) = self.parent_of(root).filter(|_| depth < MAX_DEPTH) {
            (root, depth) = (self.parents[parent].0, depth + 1);
        }
        let mut wanted = Vec::from_iter(rows.into_iter().map(|row| (root, row)));
        for _ in 0..depth {
            let mut below = Vec::new();
            for (page, row) in wanted {
                below.extend(
                    self.interior(reader, tree, page).map(|parent| (parent.child_with(row), row)),
                );
            }
            let unknown = below.iter().map(|(page, _)| *page);
            reader.prefetch_pages(
                tree,
                unknown.filter(|page| self.place_of(*page).is_none()).collect(),
            )?;
            wanted = below;
        }
        Ok(())
    }

    /// `None` if it is not one, or is not at hand.
    fn interior(&mut self, reader: &mut Reader, tree: &Tree, page: u32) -> Option<&Interior> {
        let mut data = [0; PAGE];
        let interior = match self.place_of(page) {
            Some(place) => self.parents.remove(place).map(|(_, interior)| interior),
            None if reader.holds_page(tree, page)
                && reader.read_page(tree, page, &mut data).is_ok() =>
            {
                let Some(Node::Interior(interior)) = btree::parse(&data) else { return None };
                Some(interior)
            }
            None => None,
        };
        self.keep(page, interior?);
        Some(&self.parents[0].1)
    }

    fn keep(&mut self, page: u32, interior: Interior) {
        self.parents.retain(|(other, _)| *other != page);
        self.parents.push_front((page, interior));
        self.parents.truncate(MAX_PARENTS);
    }

    fn place_of(&self, page: u32) -> Option<usize> {
        self.parents.iter().position(|(other, _)| *other == page)
    }

    /// The parent's place in the list, and the page's among its children.
    fn parent_of(&self, page: u32) -> Option<(usize, usize)> {
        let mut parents = self.parents.iter().enumerate();
        parents.find_map(|(at, (_, it))| {
            Some((at, it.children.iter().position(|child| *child == page)?))
        })
    }
}
