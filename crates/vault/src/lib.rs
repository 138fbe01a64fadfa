//! One user's SQLite database, encrypted, on storage that is not trusted.
//!
//! A commit writes immutable [`Blobs`] and then swaps the user's head through [`Heads`]. The head
//! authenticates everything that it reaches, so altered, missing or older data is refused, and of
//! two vaults opened at one head only one can commit. Pages load lazily and changed ones spill,
//! so neither a database nor a transaction need fit in memory. A vault opens no file and starts no
//! thread.
//!
//! Start at [`Vault`]. The bytes are specified in `docs/storage-format.md`.
//!
//! ```text
//! a transaction ──▶ sql ──▶ vfs ──▶ draft ──blobs──▶ the store
//!                            ▲        └────swap───▶ the authority: that is the commit
//!                         reader ◀── tree ◀── root ◀── the head
//! ```

// Internal: see "Libraries" in docs/compatibility.md.
#![doc(hidden)]

mod backend;
mod blob;
mod btree;
mod compaction;
mod database;
mod download;
mod draft;
mod error;
mod fingerprint;
mod foresight;
mod guests;
mod history;
mod journal;
mod keys;
mod ledger;
mod memory;
mod pages;
mod patch;
mod quota;
mod reader;
mod recent;
mod replies;
mod rework;
mod root;
mod scratch;
mod slots;
mod sql;
mod transaction;
mod tree;
mod upload;
mod vault;
mod vfs;

pub use backend::{Blobs, Heads, Swap, Unavailable};
pub use download::Snapshot;
pub use error::Error;
pub use fingerprint::Fingerprint;
pub use memory::{MAX_SCHEMA_BYTES, schema_is_over};
pub use quota::Usage;
pub use replies::Once;
pub use root::{blobs_needed, find_root, later_format, slot_labels};
pub use rusqlite;
pub use slots::{Slot, SlotId, SlotLabel};
pub use transaction::Transaction;
pub use vault::{Entry, Setup, Vault};
