//! The committed database as a plain SQLite file, with nothing in its unused space.
//!
//! `secure_delete` wipes a row where it lies when it is deleted, but not the copies that moving
//! cells between pages or rolling back to a savepoint have left elsewhere.

use std::sync::{Arc, Mutex, PoisonError};

use crate::{
    blob::{PAGE, Page},
    error::Error,
    pages::Pages,
    reader::{MAX_AHEAD, Reader},
    tree::{Listed, Place, Tree},
};

/// One commit, being read from start to end. Its vault deletes none of its blobs while it exists.
pub struct Snapshot {
    pub(crate) tree: Arc<Tree>,
    /// All snapshots share it, so that more of them take no more memory.
    reader: Arc<Mutex<Reader>>,
    free: Vec<bool>,
    next: u32,
}

impl Snapshot {
    pub(crate) fn of_latest(pages: &mut Pages) -> Result<Self, Error> {
        let twin = || Arc::new(Mutex::new(pages.reader.twin()));
        let reader = pages.twin.upgrade().unwrap_or_else(twin);
        pages.twin = Arc::downgrade(&reader);
        Ok(Self {
            free: free_pages(pages)?,
            tree: Arc::new(pages.committed.clone()),
            reader,
            next: 0,
        })
    }

    /// About how many bytes it holds.
    pub fn memory(&self) -> usize {
        let Tree { leaves, blobs, .. } = &*self.tree;
        self.free.len() + leaves.len() * size_of::<Place>() + 2 * blobs.len() * size_of::<Listed>()
    }

    /// Like [`Vault::read_snapshot`](crate::Vault::read_snapshot), while others use the vault. It
    /// cannot tell damage from a head that has moved on.
    pub fn read(&mut self, most: usize) -> Result<Vec<u8>, Error> {
        let mut reader = self.reader.lock().unwrap_or_else(PoisonError::into_inner);
        let count = (most / PAGE).max(1).min((self.tree.pages - self.next) as usize);
        let mut piece = vec![0; count * PAGE];
        for (page, data) in (self.next..).zip(piece.as_chunks_mut().0) {
            if !self.free[page as usize] {
                if reader.blobs.is_slow() && !reader.holds_page(&self.tree, page) {
                    let ahead = (page..self.tree.pages).filter(|page| !self.free[*page as usize]);
                    reader.prefetch_pages(&self.tree, ahead.take(MAX_AHEAD).collect())?;
                }
                reader.read_page(&self.tree, page, data).inspect_err(|_| reader.forget())?;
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
