//! Calling the authority. Every call blocks.
//!
//! [`Replicas`] sends one request until some replica answers it, which is safe because each request
//! may be heard twice. An instance uses that directly. A wrapper uses [`ForWrapper`], and an
//! operator or the owner [`Remote`].

// Internal: see "Libraries" in docs/compatibility.md.
#![doc(hidden)]

mod error;
mod for_wrapper;
mod remote;
mod replicas;

pub use error::Error;
pub use for_wrapper::ForWrapper;
pub use remote::{Line, Remote};
pub use replicas::{Answer, Replicas};
