//! Framed, versioned, authenticated control connections, over any byte stream.
//!
//! A frame is a 32-bit big-endian length and a postcard message. The side that connects first
//! sends a greeting with its protocol, its version and perhaps a token, and the other side welcomes
//! it or says why not.
//!
//! One side calls [`connect`]. The other hears a [`Visitor`], and decides whether to welcome it. Each
//! then has a [`Sender`] and a [`Receiver`], typed by a protocol of `standby-proto`. A thread with no
//! runtime uses [`blocking`] instead.
//!
//! `tests/released` holds the bytes of every released message, since old callers are never rebuilt.

// Internal: see "Libraries" in docs/compatibility.md.
#![doc(hidden)]

pub mod blocking;

mod error;
mod frame;
mod greeting;
mod halves;

pub use error::Error;
pub use greeting::{GREETING_TIMEOUT, Visitor, connect};
pub use halves::{Receiver, Sender};
