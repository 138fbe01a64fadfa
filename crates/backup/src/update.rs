//! What must hold before a backup copies or replaces anything.

use std::collections::BTreeMap;

use standby_proto::{
    operator::Account,
    storage::{Contents, Head},
};

use crate::{Error, Store, manifest::Entry, roots::root_of, store::home};

/// Refuses heads that are behind the `saved` ones. The backup is what mends such an authority, so
/// a scheduled update must not follow it back.
pub(crate) fn check_heads(
    backup: &Store,
    saved: &[Entry],
    heads: &[(Account, Head)],
) -> Result<(), Error> {
    let heads = BTreeMap::from_iter(heads.iter().map(|(account, head)| (account, head)));
    let has_kept_up = |then: &Entry| {
        heads.get(&then.account).is_some_and(|now| {
            let is_lost = now.contents == Contents::Empty && now.version == 0;
            let is_later = (now.epoch, now.version) > (then.head.epoch, then.head.version);
            !is_lost && (is_later || **now == then.head)
        })
    };
    match saved.iter().find(|then| root_of(&then.head).is_some() && !has_kept_up(then)) {
        None => Ok(()),
        Some(entry) => Err(Error::Refused(format!(
            "{backup} has newer data of {} than the authority knows, which an update would delete. \
             Recover the heads and follow its warnings, restore this backup, repeat a lost \
             erasure, or name another place",
            home(&entry.account)
        ))),
    }
}

/// Refuses a store that has no account's latest commit. An update with nothing to copy would not notice.
pub(crate) fn check_store(store: &Store, heads: &[(Account, Head)]) -> Result<(), Error> {
    let mut lacking = None;
    for (account, root) in heads.iter().filter_map(|(it, head)| Some((it, root_of(head)?))) {
        if store.get(account, root.blob)?.is_some() {
            return Ok(());
        }
        lacking = lacking.or(Some((account, root.blob)));
    }
    lacking.map_or(Ok(()), |(account, blob)| {
        Err(Error::Refused(format!(
            "{store} lacks the latest commit of every account, such as {}/{blob}. Check that this is \
             the wrappers' store, and that its volume is mounted",
            home(account)
        )))
    })
}
