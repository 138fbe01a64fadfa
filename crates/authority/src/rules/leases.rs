//! Leases, by which the authority's clock and the owner's word reach a running instance.
//!
//! A lease that a power cut loses only ends its instance, so most changes here are expendable.

use std::time::Duration;

use standby_proto::{
    Digest,
    authority::{Reason, Refusal, Reply},
    operator::{LeaseChange, LeaseSummary, PAGE},
};

use super::{
    admission::CERTIFICATE_LIFE,
    cap,
    context::{Context, app},
    upgrade,
};
use crate::{
    Policy,
    records::{self, Lease, Pin},
    state::{Transaction, scan, transact},
};

/// More than replicas' clocks differ by, and less than half of a default lease.
const MAX_SKEW: Duration = Duration::from_secs(120);

pub(super) fn grant(
    context: &Context,
    id: Digest,
    mut lease: Lease,
    (max, pin): (u32, Option<Pin>),
) -> Result<(), Refusal> {
    let _lock = context.stripes.wait(id);
    transact(context.state, |state| {
        state.fetch(&[cap::keys(&lease.app), vec![records::lease(id)]].concat())?;
        if state.get::<Lease>(&records::lease(id))?.is_some() {
            // The same instance asks again when an answer is lost.
            let same = working(context, state, id)?.app == lease.app;
            return same
                .then_some(())
                .ok_or_else(|| Reason::Invalid.because("the lease is in use"));
        }
        lease.stripe = cap::take(state, &lease.app, id, max)?;
        pin.iter().for_each(|pin| state.put(&records::pin(id), pin));
        upgrade::note_lease(state, pin.as_ref(), &lease);
        state.put(&records::lease(id), &lease);
        state.expendable();
        Ok(())
    })
}

/// The peer's own lease, provided that it is neither over nor suspended.
pub(super) fn working(
    context: &Context,
    state: &mut Transaction,
    id: Digest,
) -> Result<Lease, Refusal> {
    let lease = live(context, state, id)?;
    if lease.suspended {
        return Err(Reason::NotNow.because("an operator has suspended this instance"));
    }
    Ok(lease)
}

fn live(context: &Context, state: &mut Transaction, id: Digest) -> Result<Lease, Refusal> {
    let own = |lease: &Lease| lease.key == Digest::of(context.peer) && !is_over(context, lease);
    let lease = state.get::<Lease>(&records::lease(id))?.filter(own);
    lease.ok_or_else(|| Reason::NoLease.because("the instance's lease has expired or was ended"))
}

pub(super) fn is_over(context: &Context, lease: &Lease) -> bool {
    context.now.as_secs() >= lease.expires.min(lease.attested_until)
}

/// Whether the policy has stopped naming the code that holds `lease`.
pub(super) fn is_retiring(policy: &Policy, lease: &Lease) -> bool {
    !app(policy, &lease.app).is_ok_and(|app| app.accept.check(&lease.attested).is_ok())
}

pub(super) fn renew(context: &Context, id: Digest) -> Result<Reply, Refusal> {
    let policy = context.policy()?;
    transact(context.state, |state| {
        state.fetch(&[records::lease(id), records::pin(id)])?;
        let mut lease = live(context, state, id)?;
        if lease.attested_until > (context.now + CERTIFICATE_LIFE + MAX_SKEW).as_secs() {
            let cause = "the authority's clock has gone back since this instance was admitted";
            return Err(Reason::NoLease.because(cause));
        }
        lease.expires = (context.now + policy.lease_life()).as_secs();
        let pin = state.peek(&records::pin(id))?;
        upgrade::note_lease(state, pin.as_ref(), &lease);
        state.put(&records::lease(id), &lease);
        state.expendable();
        Ok(Reply::Renewed {
            retiring: is_retiring(&policy, &lease),
            lease_life: policy.lease_life(),
        })
    })
}

pub(super) fn release(context: &Context, id: Digest) -> Result<Reply, Refusal> {
    end_if(context, id, Transaction::expendable, |_| true).map(|_| Reply::Done)
}

pub(super) fn change(context: &Context, id: Digest, change: LeaseChange) -> Result<(), Refusal> {
    let found = match change {
        LeaseChange::Terminate => end_if(context, id, |_| (), |_| true)?,
        LeaseChange::Suspend | LeaseChange::Resume => transact(context.state, |state| {
            let Some(lease) = state.get::<Lease>(&records::lease(id))? else { return Ok(false) };
            let suspended = matches!(change, LeaseChange::Suspend);
            state.put(&records::lease(id), &Lease { suspended, ..lease });
            Ok(true)
        })?,
    };
    found.then_some(()).ok_or_else(|| Reason::Invalid.because(format!("there is no lease {id}")))
}

pub(super) fn list(context: &Context, after: Option<Digest>) -> Result<Vec<LeaseSummary>, Refusal> {
    let summary = |(id, lease): (Digest, Lease)| LeaseSummary {
        lease: id,
        app: lease.app,
        mrenclave: lease.attested.enclave.mrenclave,
        user: lease.user,
        suspended: lease.suspended,
        expires: lease.expires,
    };
    Ok(page(context, after)?.into_iter().map(summary).collect())
}

pub(super) fn page(
    context: &Context,
    after: Option<Digest>,
) -> Result<Vec<(Digest, Lease)>, Refusal> {
    let after = after.map(|id| id.to_string()).unwrap_or_default();
    let leases = scan::<Lease>(context.state, records::LEASES, &after, PAGE)?.into_iter();
    Ok(leases.filter_map(|(id, lease)| Some((id.parse().ok()?, lease))).collect())
}

pub(super) fn end_if<'a>(
    context: &Context<'a>,
    id: Digest,
    durability: impl Fn(&mut Transaction<'a>),
    condition: impl Fn(&Lease) -> bool,
) -> Result<bool, Refusal> {
    let _lock = context.stripes.wait(id);
    transact(context.state, |state| {
        let Some(lease) = state.get::<Lease>(&records::lease(id))?.filter(&condition) else {
            return Ok(false);
        };
        cap::give_back(state, &lease.app, lease.stripe)?;
        state.delete(&records::lease(id));
        state.delete(&records::pin(id));
        durability(state);
        Ok(true)
    })
}
