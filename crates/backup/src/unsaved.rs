//! What a restore makes of an account to which the backup gives no database.

use standby_proto::{
    operator::Account,
    storage::{Contents, Head, RootRef},
};

use crate::{
    Doubt, Error, Store,
    plan::wrong_store,
    roots::{self, root_of},
    store::Listing,
};

/// `then` is its head in the backup, and `roots` are those of its top version in the store.
pub(crate) fn without_backup(
    (store, store_is_lost): (&Store, bool),
    account: &Account,
    (then, now): (Option<Head>, Option<Head>),
    (listing, roots): (Option<&Listing>, &[RootRef]),
    doubts: &mut Vec<Doubt>,
) -> Result<Contents, Error> {
    // Anything older was left by an erasure during a backup, or by a store that was put back.
    let top = roots.first().filter(|top| then.is_none_or(|then| roots::follows(top, then)));
    let unclaimed = |root: &RootRef| Doubt::Unclaimed { account: account.clone(), blob: root.blob };
    // The listing is older than the heads.
    let has = |blob| {
        Ok::<_, Error>(
            listing.is_some_and(|it| it.contains(&blob)) || store.get(account, blob)?.is_some(),
        )
    };
    Ok(match (now.map(|head| head.contents), then) {
        (Some(Contents::Database(root)), _) if !has(root.blob)? => {
            if !store_is_lost {
                return Err(wrong_store(store, account));
            }
            match top {
                Some(&root) if roots::is_complete((store, listing), account, root)? => {
                    doubts.push(Doubt::Replaced { account: account.clone(), taken: root.blob });
                    Contents::Database(root)
                }
                _ => {
                    doubts.push(Doubt::NoRoot(account.clone()));
                    Contents::Empty
                }
            }
        }
        (Some(Contents::Empty), Some(then)) if root_of(&then).is_some() => {
            doubts.push(Doubt::Reopened(account.clone()));
            Contents::Empty
        }
        // An erasure can leave a commit too, so only the owner can say.
        (Some(Contents::Empty), _) => {
            doubts.extend(top.map(unclaimed));
            Contents::Empty
        }
        (Some(Contents::Database(root)), _) => {
            let Some(top) = top.filter(|top| roots::age(top.blob) > roots::age(root.blob)) else {
                return Ok(Contents::Database(root));
            };
            if !roots::is_complete((store, listing), account, *top)? {
                Contents::Database(root)
            } else if store_is_lost && now.is_some_and(|now| roots::follows(top, now)) {
                doubts.push(Doubt::Replaced { account: account.clone(), taken: top.blob });
                Contents::Database(*top)
            } else {
                doubts.push(unclaimed(top));
                Contents::Database(root)
            }
        }
        (Some(Contents::Erased), _) => Contents::Erased,
        (None, Some(then)) if top.is_none() => then.contents,
        (None, _) => {
            roots::settle(account, roots, doubts).map_or(Contents::Empty, Contents::Database)
        }
    })
}
