//! The limit on SQLite's heap, which rusqlite does not wrap.

#![allow(unsafe_code)]

use standby_enclave_runtime::rusqlite::ffi;

pub(crate) const MAX_HEAP_BYTES: i64 = 52 << 20;

/// Runs `work` under the limit, which is the whole process's. Outside it are the vault's commit, and
/// the reading of a row, where rusqlite would panic if an allocation failed.
pub(crate) fn limited<T>(work: impl FnOnce() -> T) -> T {
    set_limit(MAX_HEAP_BYTES);
    let result = work();
    set_limit(0);
    result
}

fn set_limit(bytes: i64) {
    // SAFETY: it takes no pointer, and SQLite locks its own allocator.
    unsafe { ffi::sqlite3_hard_heap_limit64(bytes) };
}
