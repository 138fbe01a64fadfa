//! A program with its files in the vault: finding all that it runs, and starting it with the shield inside.

mod contents;
mod executable;
mod homes;
mod rehearsal;

pub use contents::{Contents, HERE};
pub use homes::Homes;
pub use rehearsal::rehearse;
