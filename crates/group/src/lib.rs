//! Keys and values that a group of processes keeps in memory, and on no disk.
//!
//! A host can put an old disk back, so nothing here is ever read from one. A process that restarts
//! has lost its votes and its log, and is therefore a new member with a new [`MemberId`].
//!
//! Each member has a [`Group`]. It reads its own copy of the [`Records`], once [`Group::confirm`]
//! has asked a quorum how new that must be. It writes with [`Group::commit`], which applies a
//! [`Change`] only if the revisions that it expects still hold. openraft orders the changes.
//!
//! The leader also looks after the membership. A newcomer is a learner until it has caught up. It
//! then fills an empty seat, or takes that of a voter who is silent or leaving.
//!
//! This crate has no sockets and no keys. Its caller decides who may join, and provides a [`Wire`]
//! that carries each [`Letter`] to the member that it names.

// Internal: see "Libraries" in docs/compatibility.md.
#![doc(hidden)]

mod change;
mod group;
mod letter;
mod log;
mod machine;
mod network;
mod records;
mod runtime;
mod seating;
mod standing;
mod transfer;
mod types;
mod upkeep;

pub use change::{Change, Committed};
pub use group::{Error, Group};
pub use letter::{Answer, Letter, MAX_LETTER_BYTES, Wire};
pub use records::{Found, Records};
pub use standing::{Seat, Standing};
pub use types::{Charter, MemberId, Node};
