//! SQLite's heap, which the whole process shares and an application may limit.

#![allow(unsafe_code)]

use std::{
    ops::{Deref, DerefMut},
    ptr::NonNull,
    slice,
};

use rusqlite::{Connection, ffi};

/// What a database's parsed tables, indexes, views and triggers may take.
pub const MAX_SCHEMA_BYTES: u64 = 40 << 20;

pub(crate) fn used() -> u64 {
    // SAFETY: it takes no pointer, and SQLite locks its own allocator.
    unsafe { ffi::sqlite3_memory_used() }.cast_unsigned()
}

/// Whether the schema that this connection has parsed takes more than `bytes`.
pub fn schema_is_over(db: &Connection, bytes: u64) -> bool {
    let (mut now, mut most) = (0, 0);
    // It walks the whole schema.
    if used() > bytes {
        // SAFETY: the connection is open and this thread's, and both numbers are writable.
        unsafe {
            ffi::sqlite3_db_status(
                db.handle(),
                ffi::SQLITE_DBSTATUS_SCHEMA_USED,
                &mut now,
                &mut most,
                0,
            )
        };
    }
    u64::from(now.cast_unsigned()) > bytes
}

/// Bytes that count towards the heap.
pub(crate) struct Counted(NonNull<u8>, usize);

// SAFETY: it owns them.
unsafe impl Send for Counted {}

impl Counted {
    /// `None` at the heap's limit.
    pub(crate) fn copy_of(bytes: &[u8]) -> Option<Self> {
        // SAFETY: a new allocation of this length is filled from a slice that it cannot overlap.
        unsafe {
            let start = NonNull::new(ffi::sqlite3_malloc64(bytes.len() as u64).cast::<u8>())?;
            start.as_ptr().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
            Some(Self(start, bytes.len()))
        }
    }
}

impl Deref for Counted {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: `copy_of` filled that many.
        unsafe { slice::from_raw_parts(self.0.as_ptr(), self.1) }
    }
}

impl DerefMut for Counted {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: the same, and nothing else points to them.
        unsafe { slice::from_raw_parts_mut(self.0.as_ptr(), self.1) }
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        // SAFETY: SQLite allocated it, and it is freed once.
        unsafe { ffi::sqlite3_free(self.0.as_ptr().cast()) }
    }
}
