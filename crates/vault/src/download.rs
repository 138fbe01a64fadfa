//! The committed database as a plain SQLite file, with nothing in its unused space.
//!
//! `secure_delete` wipes a row where it lies when it is deleted, but not the copies that moving
//! cells between pages or rolling back to a savepoint have left elsewhere.

use std::sync::Arc;

use crate::{
    blob::{PAGE, Page},
    error::Error,
    pages::Pages,
    tree::{Listed, Place, Tree},
};

/// One commit, being read from start to end. Its vault deletes none of its blobs while it exists.
pub struct Snapshot {
    pub(crate) tree: Arc<Tree>,
    free: Vec<bool>,
    next: u32,
}

impl Snapshot {
    pub(crate) fn of_latest(pages: &mut Pages) -> Result<Self, Error> {
        Ok(Self { free: free_pages(pages)?, tree: Arc::new(pages.committed.clone()), next: 0 })
    }

    /// About how many bytes it holds.
    pub fn memory(&self) -> usize {
        let Tree { leaves, blobs, .. } = &*self.tree;
        self.free.len() + leaves.len() * size_of::<Place>() + 2 * blobs.len() * size_of::<Listed>()
    }

    pub(crate) fn read(&mut self, pages: &mut Pages, most: usize) -> Result<Vec<u8>, Error> {
        let count = (most / PAGE).max(1).min((self.tree.pages - self.next) as usize);
        let mut piece = vec![0; count * PAGE];
        for (page, data) in (self.next..).zip(piece.as_chunks_mut().0) {
            if !self.free[page as usize] {
                pages.reader.read_page(&self.tree, page, data)?;
                wipe_gap(data, if page == 0 { 100 } else { 0 });
            }
        }
        self.next += count as u32;
        Ok(piece)
    }
}

/// For each page, whether it is a leaf of SQLite's free list.
fn free_pages(pages: &mut Pages) -> Result<Vec<bool>, Error> {
    let word = |data: &Page, index: usize| u32::from_be_bytes(data.as_chunks().0[index]);
    let mut free = vec![false; pages.committed.pages as usize];
    let mut data = [0; PAGE];
    pages.read_committed(0, &mut data)?;
    let mut next_trunk = word(&data, 8);
    while let Some(trunk) = next_trunk.checked_sub(1) {
        pages.read_committed(trunk, &mut data)?;
        next_trunk = word(&data, 0);
        for index in (2..PAGE / 4).take(word(&data, 1) as usize) {
            if let Some(is_free) = free.get_mut(word(&data, index).wrapping_sub(1) as usize) {
                *is_free = true;
            }
        }
    }
    Ok(free)
}

/// Zeroes a b-tree page between its cell pointers and its cells. Every other page in use starts
/// with a page number, whose first byte is zero in a database of this size.
fn wipe_gap(data: &mut Page, header: usize) {
    let field =
        |at: usize| usize::from(u16::from_be_bytes([data[header + at], data[header + at + 1]]));
    let pointers = match data[header] {
        2 | 5 => header + 12,
        10 | 13 => header + 8,
        _ => return,
    };
    let gap = pointers + 2 * field(3)..field(5);
    if let Some(gap) = data.get_mut(gap) {
        gap.fill(0);
    }
}
