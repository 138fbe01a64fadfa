//! Whether a store is this deployment's. Users' names are not, so another's can look just like it.

use std::collections::BTreeMap;

use standby_proto::{Digest, operator::Account};

use crate::{
    Error, Store, roots,
    store::{Listing, in_parallel},
};

/// The first batch nearly always settles it.
const BATCH: usize = 32;

/// Refuses a store that has commits, none of them with a key under one of these `secrets`.
pub(crate) fn check(
    store: &Store,
    stored: &BTreeMap<Account, Listing>,
    secrets: &[Digest],
) -> Result<(), Error> {
    let mut has_commits = false;
    for batch in Vec::from_iter(stored).chunks(BATCH) {
        let found =
            in_parallel(batch, |&(account, listing)| is_ours(store, account, listing, secrets))?;
        if found.contains(&Some(true)) {
            return Ok(());
        }
        has_commits |= found.contains(&Some(false));
    }
    if has_commits {
        return Err(Error::Refused(format!(
            "{store} is another deployment's store: check --store. If it is this one's, every vault \
             secret that its keys need has been retired: put one back"
        )));
    }
    Ok(())
}

/// The same, but it lists the whole store only if this account leaves a doubt.
pub(crate) fn check_for(store: &Store, account: &Account, secrets: &[Digest]) -> Result<(), Error> {
    match is_ours(store, account, &store.list_account(account)?, secrets)? {
        Some(false) => check(store, &store.list()?, secrets),
        Some(true) | None => Ok(()),
    }
}

/// `None` if the account has no commit.
fn is_ours(
    store: &Store,
    account: &Account,
    listing: &Listing,
    secrets: &[Digest],
) -> Result<Option<bool>, Error> {
    let slots =
        roots::slots(store, account, roots::top(store, account, listing)?.first().copied())?;
    Ok(slots.map(|slots| slots.iter().any(|slot| secrets.iter().any(|it| slot.needs(it)))))
}
