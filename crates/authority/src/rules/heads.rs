//! An instance and its user's head, whose compare-and-swap is the commit point of every write.

use standby_proto::{
    Der, Digest,
    authority::{Opened, Reason, Refusal, Reply, Terms},
    operator::Account,
    orders::{Placed, Record},
    storage::{Contents, Head},
};

use super::{
    accounts, certificates,
    context::{Context, app},
    epochs, keyless, leases, pauses, pins, services, upgrade, users,
};
use crate::{
    AppPolicy, records,
    state::{Transaction, transact},
};

pub(super) fn open(context: &Context, id: Digest, chain: &[Der]) -> Result<Box<Opened>, Refusal> {
    enter(context, id, chain, |_, _| Ok(()))
}

/// For an instance of the first release, or a shield with plain files.
pub(super) fn login(context: &Context, id: Digest, chain: &[Der]) -> Result<Reply, Refusal> {
    let Opened { head, vault_secrets, service, .. } =
        *enter(context, id, chain, keyless::hide_from_plain_shield)?;
    if service.is_some() {
        return Err(Reason::Denied.because("that is a service, and this instance cannot run one"));
    }
    Ok(Reply::LoggedIn { head, vault_secrets })
}

fn enter(
    context: &Context,
    id: Digest,
    chain: &[Der],
    may_see: fn(&AppPolicy, Head) -> Result<(), Refusal>,
) -> Result<Box<Opened>, Refusal> {
    let client = certificates::verify(context, chain)?;
    let own = [
        records::revoked(&client.user),
        records::user(&client.user),
        records::lease(id),
        records::pin(id),
    ];
    transact(context.state, |state| {
        state.fetch(
            &[&own.each_ref().map(String::as_str)[..], &accounts::SHARED, &[records::POLICY]]
                .concat(),
        )?;
        let policy = context.policy_in(state)?;
        certificates::check_not_revoked(state, &client)?;
        let mut lease = leases::working(context, state, id)?;
        let (service, sender) = services::receive(&policy, &lease.app, &client)?;
        match &lease.user {
            Some(user) if *user == client.user => {}
            Some(_) => return Err(Reason::NoLease.because("the instance is another user's")),
            None if leases::is_retiring(&policy, &lease) => {
                return Err(Reason::NoLease.because("the policy no longer accepts this instance"));
            }
            None => {
                lease.user = Some(client.user.clone());
                state.put(&records::lease(id), &lease);
            }
        }
        users::note(state, &client, &chain[0])?;
        state.expendable();
        let account = Account { app: lease.app, user: client.user.clone() };
        let key = accounts::key(context, state, &account)?;
        state.fetch(&[&key, &records::first_release(&account.app)])?;
        let record = current(state, &key)?;
        if !record.is_erased() {
            pins::hold(state, id, record.now.generation)?;
        }
        let app = app(&policy, &account.app)?;
        may_see(app, record.now.head)?;
        let is_upgraded = upgrade::allows_new_roots(context, state, &account.app)?;
        Ok(Box::new(Opened {
            head: record.now.head,
            vault_secrets: app.vault_secrets.clone(),
            generation: record.now.generation,
            terms: Terms { quota: app.quota.map(|quota| quota.0), is_upgraded },
            now: context.now.as_secs(),
            service,
            sender,
        }))
    })
}

pub(super) fn read(context: &Context, id: Digest) -> Result<Reply, Refusal> {
    transact(context.state, |state| {
        let key = key_of(context, state, id)?;
        let head = current(state, &key)?.now.head;
        if !pins::has_joined(state, id)? {
            let name = leases::working(context, state, id)?.app;
            keyless::hide_from_plain_shield(app(&*context.policy_in(state)?, &name)?, head)?;
        }
        Ok(Reply::Head(head))
    })
}

pub(super) fn swap(
    context: &Context,
    id: Digest,
    (expected, new): (Head, Head),
    bytes: Option<u64>,
) -> Result<Reply, Refusal> {
    let follows =
        new.epoch == expected.epoch && Some(new.version) == expected.version.checked_add(1);
    if !follows || expected.contents == Contents::Erased || new.contents == Contents::Empty {
        return Err(Reason::Invalid.because("the new head does not follow the old one"));
    }
    transact(context.state, |state| {
        let key = key_of(context, state, id)?;
        let mut record = current(state, &key)?;
        let is_erasure = new.contents == Contents::Erased;
        // No backup waits for an erased account's blobs, but one of the first release would fail.
        let ignores_pauses = is_erasure && state.is_upgraded()?;
        // The answer to this very swap was lost. A backup may have begun between the read of the
        // pauses and the landing of the first copy, so nothing else may be deleted.
        if record.now.head == new {
            return Ok(Reply::Swapped { may_delete: ignores_pauses });
        }
        if record.now.head != expected
            || pins::generation(state, id)? != Some(record.now.generation)
        {
            return Ok(Reply::Moved);
        }
        record.now = Placed { head: new, bytes, ..record.now };
        if is_erasure {
            (record.erased, record.mark) = (Some(new.stamp()), None);
        }
        if ignores_pauses {
            // Above that of every restore under way, so that what those have copied goes too.
            record.now.generation.0 = epochs::hand_out(context, state, new.epoch)?;
        }
        accounts::put(state, &key, record);
        Ok(Reply::Swapped { may_delete: ignores_pauses || !pauses::is_paused(context, state)? })
    })
}

/// The application and the user come from the lease, never from the request.
fn key_of(context: &Context, state: &mut Transaction, id: Digest) -> Result<String, Refusal> {
    state.fetch(
        &[&[&records::lease(id), &records::pin(id), records::PAUSES][..], &accounts::SHARED]
            .concat(),
    )?;
    let lease = leases::working(context, state, id)?;
    let user = lease.user.ok_or_else(|| Reason::NoLease.because("nobody has logged in"))?;
    accounts::key(context, state, &Account { app: lease.app, user })
}

fn current(state: &mut Transaction, key: &str) -> Result<Record, Refusal> {
    let record = accounts::get(state, key)?;
    accounts::or_blank(state, record)
}
