//! Each user's head. Its compare-and-swap is the commit point of every write.

use standby_proto::{
    Der, Digest,
    authority::{Reason, Refusal, Reply},
    operator::{Account, PAGE},
    storage::{Contents, Head},
};

use super::{
    certificates,
    context::{Context, app},
    epochs, leases,
};
use crate::{
    records::{self, Pauses},
    state::{Transaction, scan, transact},
};

const MAX_PAUSE_SECONDS: u64 = 24 * 3600;

pub(super) fn login(context: &Context, id: Digest, chain: &[Der]) -> Result<Reply, Refusal> {
    let client = certificates::verify(context, chain)?;
    let (revoked, lease) = (records::revoked(&client.user), records::lease(id));
    transact(context.state, |state| {
        state.fetch(&[records::POLICY, &revoked, &lease, records::EPOCH, records::FREEZE])?;
        let policy = context.policy_in(state)?;
        certificates::check_not_revoked(state, &client)?;
        let mut lease = leases::working(context, state, id)?;
        match &lease.user {
            Some(user) if *user == client.user => {}
            Some(_) => return Err(Reason::NoLease.because("the instance is another user's")),
            None if leases::is_retiring(&policy, &lease) => {
                return Err(Reason::NoLease.because("the policy no longer accepts this instance"));
            }
            None => {
                lease.user = Some(client.user.clone());
                state.put(&records::lease(id), &lease);
                state.expendable();
            }
        }
        let vault_secrets = app(&policy, &lease.app)?.vault_secrets.clone();
        let head = current(context, state, &Account { app: lease.app, user: client.user.clone() })?;
        Ok(Reply::LoggedIn { head, vault_secrets })
    })
}

pub(super) fn read(context: &Context, id: Digest) -> Result<Reply, Refusal> {
    transact(context.state, |state| {
        let account = account_of(context, state, id)?;
        current(context, state, &account).map(Reply::Head)
    })
}

pub(super) fn swap(
    context: &Context,
    id: Digest,
    expected: Head,
    new: Head,
) -> Result<Reply, Refusal> {
    let follows =
        new.epoch == expected.epoch && Some(new.version) == expected.version.checked_add(1);
    if !follows || expected.contents == Contents::Erased || new.contents == Contents::Empty {
        return Err(Reason::Invalid.because("the new head does not follow the old one"));
    }
    transact(context.state, |state| {
        let account = account_of(context, state, id)?;
        match current(context, state, &account)? {
            // The answer to this very swap was lost. A backup may have begun between the read of
            // the pauses and the landing of the first copy, so nothing may be deleted.
            head if head == new => return Ok(Reply::Swapped { may_delete: false }),
            head if head == expected => state.put(&records::head(new.epoch, &account), &new),
            _ => return Ok(Reply::Moved),
        }
        Ok(Reply::Swapped { may_delete: !is_deletion_paused(context, state)? })
    })
}

/// The application and the user come from the lease, never from the request.
fn account_of(context: &Context, state: &mut Transaction, id: Digest) -> Result<Account, Refusal> {
    state.fetch(&[&records::lease(id), records::EPOCH, records::FREEZE, records::PAUSES])?;
    let lease = leases::working(context, state, id)?;
    let user = lease.user.ok_or_else(|| Reason::NoLease.because("nobody has logged in"))?;
    Ok(Account { app: lease.app, user })
}

fn current(context: &Context, state: &mut Transaction, account: &Account) -> Result<Head, Refusal> {
    let epoch = epoch(state)?;
    epochs::check_not_frozen(context, state)?;
    let head = state.get(&records::head(epoch, account))?;
    Ok(head.unwrap_or(Head { epoch, version: 0, contents: Contents::Empty }))
}

fn epoch(state: &mut Transaction) -> Result<u64, Refusal> {
    state.get(records::EPOCH)?.ok_or_else(|| {
        Reason::NotNow.because(
            "the authority has no heads, and creates nothing until the owner runs `standby store \
             start` for a new store, or `standby store restore` or `recover` for an existing one",
        )
    })
}

pub(super) fn is_deletion_paused(
    context: &Context,
    state: &mut Transaction,
) -> Result<bool, Refusal> {
    let pauses = state.get::<Pauses>(records::PAUSES)?.unwrap_or_default();
    Ok(pauses.values().any(|until| context.now.as_secs() < *until))
}

pub(super) fn pause_deletion(context: &Context, backup: u64, seconds: u64) -> Result<(), Refusal> {
    let now = context.now.as_secs();
    transact(context.state, |state| {
        let mut pauses = state.get::<Pauses>(records::PAUSES)?.unwrap_or_default();
        pauses.insert(backup, now + seconds.min(MAX_PAUSE_SECONDS));
        pauses.retain(|_, until| now < *until);
        state.put(records::PAUSES, &pauses);
        Ok(())
    })
}

pub(super) fn list(
    context: &Context,
    after: Option<&Account>,
) -> Result<Vec<(Account, Head)>, Refusal> {
    let prefix = records::heads(transact(context.state, epoch)?);
    let after = after.map(records::account).unwrap_or_default();
    let entry = |(key, head): (String, Head)| {
        let (app, user) = key.split_once('/')?;
        Some((Account { app: app.parse().ok()?, user: user.parse().ok()? }, head))
    };
    Ok(scan(context.state, &prefix, &after, PAGE)?.into_iter().filter_map(entry).collect())
}

/// Puts a tombstone in place, or takes one away. The version goes on, so no old head matches again.
pub(super) fn set_erased(
    context: &Context,
    account: &Account,
    erased: bool,
) -> Result<Head, Refusal> {
    transact(context.state, |state| {
        let head = current(context, state, account)?;
        let contents = match (head.contents, erased) {
            (Contents::Erased, true) | (Contents::Empty, false) => return Ok(head),
            (Contents::Database(_), false) => {
                return Err(Reason::Invalid.because(format!("{} is not erased", account.user)));
            }
            (_, true) => Contents::Erased,
            (Contents::Erased, false) => Contents::Empty,
        };
        let head = Head { version: head.version + 1, contents, ..head };
        state.put(&records::head(head.epoch, account), &head);
        Ok(head)
    })
}
