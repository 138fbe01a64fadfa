//! The limit on SQLite's heap, which rusqlite does not wrap.

#![allow(unsafe_code)]

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use rusqlite::{Connection, ffi};
use standby_enclave_runtime::{MAX_SCHEMA_BYTES, schema_is_over};

const USUAL_BYTES: i64 = 40 << 20;
/// What statements have at least, beside the schema.
const WORK_BYTES: i64 = 12 << 20;

static LIMIT: AtomicI64 = AtomicI64::new(USUAL_BYTES);

pub(crate) fn limit() -> i64 {
    LIMIT.load(Relaxed)
}

/// Only a large schema gets more than is usual, since the enclave then has little to spare.
pub(crate) fn fit(db: &Connection) {
    let is_large = schema_is_over(db, (USUAL_BYTES - WORK_BYTES) as u64);
    LIMIT.store(if is_large { MAX_SCHEMA_BYTES as i64 + WORK_BYTES } else { USUAL_BYTES }, Relaxed);
}

/// Runs `work` under the limit, which is the whole process's. Outside it are the vault's commit, and
/// the reading of a row, where rusqlite would panic if an allocation failed.
pub(crate) fn limited<T>(work: impl FnOnce() -> T) -> T {
    set_limit(limit());
    let result = work();
    set_limit(0);
    result
}

fn set_limit(bytes: i64) {
    // SAFETY: it takes no pointer, and SQLite locks its own allocator.
    unsafe { ffi::sqlite3_hard_heap_limit64(bytes) };
}
