//! A lease works in one generation for all its life, so its late puts and deletes land only there.

use standby_proto::{
    Digest,
    authority::{Reason, Refusal, Reply, Whereabouts},
    operator::Account,
    storage::Generation,
};

use super::{accounts, context::Context};
use crate::{
    records::{self, Lease, Pin},
    state::{Transaction, transact},
};

/// `None` before its first login.
pub(super) fn generation(
    state: &mut Transaction,
    id: Digest,
) -> Result<Option<Generation>, Refusal> {
    Ok(state.get::<Pin>(&records::pin(id))?.map_or(Some(Generation::FIRST), |pin| pin.generation))
}

/// False for an instance of the first release.
pub(super) fn has_joined(state: &mut Transaction, id: Digest) -> Result<bool, Refusal> {
    Ok(state.get::<Pin>(&records::pin(id))?.is_some_and(|pin| pin.has_joined))
}

pub(super) fn hold(state: &mut Transaction, id: Digest, wanted: Generation) -> Result<(), Refusal> {
    let cause = match state.get::<Pin>(&records::pin(id))? {
        Some(pin @ Pin { generation: None, .. }) => {
            state.put(&records::pin(id), &Pin { generation: Some(wanted), ..pin });
            return Ok(());
        }
        Some(pin) if pin.generation != Some(wanted) => {
            "the owner has restored or reopened the account"
        }
        None if wanted != Generation::FIRST => {
            "the account has been restored or reopened, and so needs a newer wrapper than this one"
        }
        _ => return Ok(()),
    };
    Err(Reason::NoLease.because(cause))
}

pub(super) fn vouch(context: &Context, id: Digest) -> Result<Reply, Refusal> {
    transact(context.state, |state| {
        let lease = lease(state, id)?;
        if state.get::<Pin>(&records::pin(id))?.is_none() {
            let generation = lease.user.map(|_| Generation::FIRST);
            state.put(&records::pin(id), &Pin { has_joined: false, generation });
            state.expendable();
        }
        Ok(Reply::Done)
    })
}

pub(super) fn locate(context: &Context, id: Digest) -> Result<Reply, Refusal> {
    transact(context.state, |state| {
        let Lease { app, user, .. } = lease(state, id)?;
        let user = user.ok_or_else(|| Reason::NotNow.because("nobody has logged in"))?;
        let key = accounts::key(context, state, &Account { app, user })?;
        let record = accounts::get(state, &key)?;
        Ok(Reply::Located(Whereabouts {
            generation: generation(state, id)?,
            erased_below: record.filter(|it| it.is_erased()).map(|it| it.now.generation),
            erased: record.and_then(|it| it.erased),
        }))
    })
}

fn lease(state: &mut Transaction, id: Digest) -> Result<Lease, Refusal> {
    state.fetch(&[&[&*records::lease(id), &records::pin(id)][..], &accounts::SHARED].concat())?;
    let ended = || Reason::NoLease.because("the instance's lease has expired or was ended");
    state.get(&records::lease(id))?.ok_or_else(ended)
}
