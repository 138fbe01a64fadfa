//! Who goes where, who waits, who may claim, and how large a pool should be.
//!
//! A router embeds a [`dispatch::Dispatcher`] and a wrapper a [`pool::Pool`]. Both are state
//! machines with no sockets, clock or threads. After each call, take the actions from `poll_action`
//! and carry them out in order, and see that `tick` is called at `next_deadline`.
//!
//! ```text
//! a connection names a user ──▶ Dispatcher ──claim──▶ Pool ──start, stop──▶ processes
//!          route or refusal ◀──            ◀─events──      ◀──reports──────
//! ```
//!
//! The pool has the last word on which user gets which instance. A dispatcher only follows its
//! events, so routers share no state. `tests/simulation` steps several of each through virtual time,
//! from a seed, with lost messages and crashes.

// Internal: see "Libraries" in docs/compatibility.md.
#![doc(hidden)]

pub mod dispatch;
pub mod pool;

mod strategy;

pub use strategy::{Strategy, UnknownStrategy};
