//! Whether a recovery may take the commit that the owner has chosen. A warning gives that advice,
//! and it may be followed long after, when the user has written again.

use standby_proto::{
    operator::Account,
    storage::{BlobId, Head, RootRef},
};

use crate::{
    Error, Store,
    roots::{self, age, root_of},
    store::{Listing, home},
};

/// The owner's word on which commit is the latest, for some accounts.
#[derive(Debug, Clone, Copy)]
pub struct Choices<'a> {
    pub blobs: &'a [BlobId],
    /// Whether one may take the place of what its user has written since.
    pub discard_later: bool,
}

impl Choices<'_> {
    pub(crate) fn check(
        self,
        store: (&Store, Option<&Listing>),
        account: &Account,
        choice: RootRef,
        head: Option<Head>,
    ) -> Result<(), Error> {
        let (home, blob) = (home(account), choice.blob);
        if !roots::is_complete(store, account, choice)? {
            return Err(Error::Refused(format!(
                "{} lacks blobs that {home}/{blob} needs, so it cannot be taken",
                store.0
            )));
        }
        if !self.discard_later && has_written_since(store, account, blob, head)? {
            return Err(Error::Refused(format!(
                "{home} has written since {blob}, so taking it would lose acknowledged writes. To \
                 give those up, add --discard-later"
            )));
        }
        Ok(())
    }
}

/// A damaged commit of an earlier epoch does not count: giving it up is what the warning offered.
fn has_written_since(
    store: (&Store, Option<&Listing>),
    account: &Account,
    blob: BlobId,
    head: Option<Head>,
) -> Result<bool, Error> {
    let is_later = |root: &RootRef| age(root.blob) > age(blob);
    if let Some(head) = head
        && let Some(root) = root_of(&head).filter(is_later)
        && (root.blob.epoch == head.epoch || roots::is_complete(store, account, root)?)
    {
        return Ok(true);
    }
    // The authority may have lost its heads, or been rolled back.
    let stored = roots::last_complete(store, account, None)?.filter(is_later);
    Ok(stored.is_some_and(|root| head.is_none_or(|head| roots::follows(&root, head))))
}
