//! One member of an authority that runs as a group of enclaves, on machines that nobody trusts.
//!
//! A member starts *blank*: it has a new key, a quote for that key, and no secret. It then enters
//! one group, for good. Either the owner attests it and has it found the group, or a member of the
//! group attests it and lets it join. From then on it answers instances and operators by the same
//! rules as any authority, over records that `standby-group` keeps in the members' memory.
//!
//! | To follow | Read |
//! |---|---|
//! | A request | `office`, `view`, `packing` |
//! | How a member gets in | `orders` for the first, `joining` for the others |
//! | The members' own traffic | `peers` |
//! | What leaves for a disk | [`checkpoint`] |
//!
//! `standby-member-client` has the other ends of [`protocol`]: the host's and the owner's.

// Internal: see "Libraries" in docs/compatibility.md.
#![doc(hidden)]

pub mod checkpoint;
pub mod packing;
pub mod protocol;

mod collateral;
mod joining;
mod member;
mod office;
mod orders;
mod peers;
mod start;
mod terms;
mod view;

pub use start::{ENCLAVE_MIB, NAME, run};
