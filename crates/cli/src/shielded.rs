//! A program with its files in the vault: finding all that it runs, and starting it with the shield inside.

mod contents;
mod executable;
mod homes;
mod rehearsal;

pub(crate) use contents::{Contents, HERE};
pub(crate) use homes::Homes;
pub(crate) use rehearsal::rehearse;
