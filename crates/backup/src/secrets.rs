//! Whether the keys in a backup still open it, once vault secrets have been retired.

use std::collections::BTreeSet;

use standby_proto::{AppName, Digest, operator::Account, orders::Record};
use standby_vault::{SlotLabel, slot_labels};

use crate::{
    Archive, Doubt, Error, Site,
    manifest::{Entry, Manifest},
    shelf::Shelf,
    site::Records,
};

impl Site<'_> {
    /// Refuses a restore after which a key that works now would not. Where the store cannot show
    /// which keys work, there is no working commit to lose, so it only doubts.
    pub(crate) fn check_secrets(
        self,
        (archive, manifest): (Archive, &Manifest),
        records: &Records,
        in_force: &[Digest],
    ) -> Result<Vec<Doubt>, Error> {
        if manifest.secrets.iter().all(|secret| in_force.contains(secret)) {
            return Ok(Vec::new());
        }
        if !manifest.shares_a_secret(in_force) {
            let needed = self.runner.each(&manifest.accounts, |entry| {
                Ok(secrets_of(&entry.account, &saved_slots(archive, entry)?))
            })?;
            let needed = BTreeSet::from_iter(needed.into_iter().flatten());
            return Err(Error::OtherBackup {
                place: archive.to_string(),
                needs: (!needed.is_empty()).then(|| name(&needed)),
            });
        }

        let opens = |slot: &SlotLabel| in_force.iter().any(|secret| slot.needs(secret));
        let found = self.runner.each(&manifest.accounts, |entry| {
            let account = &entry.account;
            let (open, mut shut): (Vec<_>, Vec<_>) =
                saved_slots(archive, entry)?.into_iter().partition(opens);
            let record = records.get(account);
            if shut.is_empty() || record.is_some_and(|record| record.now.head.root().is_none()) {
                return Ok((false, Vec::new()));
            }
            let live = self.live_slots(account, record)?;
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
        Err(Error::LocksOut { place: archive.to_string(), needs: name(&needed) })
    }

    /// Those of the head's commit, or of the store's latest if the head is lost.
    fn live_slots(
        self,
        account: &Account,
        record: Option<&Record>,
    ) -> Result<Option<Vec<SlotLabel>>, Error> {
        let placed = match record {
            Some(record) => Some(record.now),
            None => self
                .latest(account, &Shelf::of(self.store, account)?)?
                .map(|latest| latest.placed()),
        };
        let commit = placed.and_then(|it| Some((it.generation, it.head.root()?)));
        commit.map_or(Ok(None), |(generation, root)| self.home(account, generation).slots(root))
    }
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

fn saved_slots(archive: Archive, entry: &Entry) -> Result<Vec<SlotLabel>, Error> {
    let Some(root) = entry.head.root() else { return Ok(Vec::new()) };
    Ok(archive
        .blob_of(entry, root.blob)?
        .and_then(|bytes| slot_labels(root, &bytes))
        .unwrap_or_default())
}
