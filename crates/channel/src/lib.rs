//! Framed, versioned, authenticated control connections, over any byte stream.
//!
//! A frame is a 32-bit big-endian length and a postcard message. The side that connects first
//! sends a greeting with its protocol, its version and perhaps a token, and the other side welcomes
//! it or says why not.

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
