//! Whether the keys in a backup still open it, once vault secrets have been retired.

use std::collections::{BTreeMap, BTreeSet};

use standby_proto::{AppName, Digest, operator::Account, storage::Head};
use standby_vault::SlotLabel;

use crate::{
    Doubt, Error, Store,
    manifest::{Entry, Manifest},
    roots::{self, root_of, slots},
    store::in_parallel,
};

/// Refuses a restore after which a key that works now would not. Where the store cannot show which
/// keys work, there is no working commit to lose, so it only doubts.
pub(crate) fn check(
    (backup, manifest): (&Store, &Manifest),
    (store, heads): (Option<&Store>, &BTreeMap<Account, Head>),
    in_force: &[Digest],
) -> Result<Vec<Doubt>, Error> {
    if manifest.secrets.iter().all(|secret| in_force.contains(secret)) {
        return Ok(Vec::new());
    }
    if let Err(unrelated) = manifest.check_deployment(backup, in_force) {
        let needed = in_parallel(&manifest.accounts, |entry| {
            Ok(secrets_of(&entry.account, &saved_slots(backup, entry)?))
        })?;
        let needed = BTreeSet::from_iter(needed.into_iter().flatten());
        return Err(if needed.is_empty() {
            unrelated
        } else {
            Error::Refused(format!("{unrelated}. If it is this one's, put back {}", name(&needed)))
        });
    }

    let opens = |slot: &SlotLabel| in_force.iter().any(|secret| slot.needs(secret));
    let found = in_parallel(&manifest.accounts, |entry| {
        let account = &entry.account;
        let (open, mut shut): (Vec<_>, Vec<_>) =
            saved_slots(backup, entry)?.into_iter().partition(opens);
        let head = heads.get(account);
        if shut.is_empty() || head.is_some_and(|head| root_of(head).is_none()) {
            return Ok((false, Vec::new()));
        }
        let live = store.map(|store| live_slots(store, account, head)).transpose()?.flatten();
        if let Some(live) = &live {
            shut.retain(|slot| successors(slot, live, &open).any(opens));
        }
        Ok((live.is_some(), secrets_of(account, &shut)))
    })?;
    let gather = |is_live| {
        let found = found.iter().filter(|found| found.0 == is_live);
        BTreeSet::from_iter(found.flat_map(|found| found.1.clone()))
    };
    let needed = gather(true);
    if needed.is_empty() {
        let doubt = |(app, version)| Doubt::Secret { app, version };
        return Ok(gather(false).into_iter().map(doubt).collect());
    }
    Err(Error::Refused(format!(
        "restoring {backup} would lock users out: their keys in it need {}, which the policy has \
         retired or changed. Put that back as it was, and upload the policy",
        name(&needed)
    )))
}

fn name(secrets: &BTreeSet<(AppName, u32)>) -> String {
    let one = |(app, version): &_| format!("version {version} of `apps.{app}.vault_secrets`");
    Vec::from_iter(secrets.iter().map(one)).join(" and ")
}

/// The `live` slots whose users would be left with `slot`: itself, or if it has been rotated or
/// revoked, those of its role, unless the backup has an `open` one for that role.
fn successors<'a>(
    slot: &'a SlotLabel,
    live: &'a [SlotLabel],
    open: &[SlotLabel],
) -> impl Iterator<Item = &'a SlotLabel> {
    let by_role =
        live.iter().all(|it| it.id != slot.id) && open.iter().all(|it| it.role != slot.role);
    live.iter().filter(move |it| it.id == slot.id || (by_role && it.role == slot.role))
}

fn secrets_of(account: &Account, slots: &[SlotLabel]) -> Vec<(AppName, u32)> {
    slots.iter().map(|slot| (account.app.clone(), slot.secret_version)).collect()
}

/// None for a damaged root, which the copy refuses.
fn saved_slots(backup: &Store, entry: &Entry) -> Result<Vec<SlotLabel>, Error> {
    Ok(slots(backup, &entry.account, root_of(&entry.head))?.unwrap_or_default())
}

/// Those of the head's commit, or of the store's latest if the head is lost.
fn live_slots(
    store: &Store,
    account: &Account,
    head: Option<&Head>,
) -> Result<Option<Vec<SlotLabel>>, Error> {
    let root = match head {
        Some(head) => root_of(head),
        None => roots::top(store, account, &store.list_account(account)?)?.first().copied(),
    };
    slots(store, account, root)
}
