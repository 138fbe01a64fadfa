//! Erasing an account without its key.

use standby_authority::Remote;
use standby_proto::operator::{Account, Outcome, OwnerCommand};

use crate::{Error, Store, origin, roots::age};

/// The account is erased either way.
#[derive(Debug, PartialEq, Eq)]
pub enum Erased {
    Wholly {
        blobs: usize,
        /// The store lacked the last commit, as a copy of it would.
        is_behind: bool,
    },
    /// A running backup or restore may need the blobs. Erasing again, after it, deletes them.
    ButForBlobs,
}

/// Commits a tombstone unless there is one, and then deletes the account's blobs.
pub fn erase(remote: &mut Remote, store: &Store, account: &Account) -> Result<Erased, Error> {
    origin::check(remote, store, account)?;
    let tombstone = match remote.own(OwnerCommand::Erase(account.clone()))? {
        Outcome::Heads(heads) if heads.len() == 1 => heads[0].1,
        _ => return Err(Error::Refused("the authority's answer has no tombstone".into())),
    };
    // A backup that starts after this question copies the tombstone, and needs no blob.
    if remote.summary()?.deletion_paused {
        return Ok(Erased::ButForBlobs);
    }
    let unfinished = |error| Error::Unfinished(Box::new(error));
    let mut blobs = Vec::from_iter(store.list_traces(account).map_err(unfinished)?);
    // Anything later belongs to the account as it was reopened since.
    blobs.retain(|blob| age(*blob) <= (tombstone.epoch, tombstone.version));
    store.delete(account, &blobs).map_err(unfinished)?;
    let is_behind = (blobs.last())
        .is_some_and(|last| last.epoch == tombstone.epoch && last.version + 1 < tombstone.version);
    Ok(Erased::Wholly { blobs: blobs.len(), is_behind })
}
