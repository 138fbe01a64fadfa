//! The untrusted ends of a member of the authority's group.
//!
//! A [`Host`] starts one member and fetches and stores things for it. It never holds a key.
//!
//! The [`Owner`] attests a member before giving it anything. [`Owner::provision`] starts the first
//! group, and [`Owner::recover`] one that takes the place of a dead one. That begins from a
//! checkpoint of the host's choosing, so it is mended from each operator's [`Logbook`].

// Internal: see "Libraries" in docs/compatibility.md.
#![doc(hidden)]

mod host;
mod link;
mod logbook;
mod metrics;
mod owner;
mod papers;
mod post;
mod provision;
mod recover;
mod retire;

pub use host::{Host, Settings, reserve, spawn};
pub use link::{survey, vouch};
pub use logbook::{Line, Logbook};
pub use metrics::metrics;
pub use owner::Owner;
pub use papers::Papers;
pub use post::Post;
pub use provision::Shape;
pub use recover::{Checkpoint, Recovery, checkpoints_in};
pub use standby_member::protocol::{BLANK, Life, STOPPED, Stage, Status};
