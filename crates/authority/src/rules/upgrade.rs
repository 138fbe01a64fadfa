//! The step from the first release's state to generations, and what is kept apart until it is taken.

use std::collections::BTreeMap;

use standby_proto::{
    AppName,
    authority::{Reason, Refusal},
    operator::Outcome,
};

use super::{context::Context, leases};
use crate::{
    records::{self, Lease, Pin},
    state::{MAX_KEYS, Transaction, scan, transact},
};

pub(super) fn upgrade(context: &Context, force: bool) -> Result<(), Refusal> {
    if transact(context.state, |state| Ok(state.is_upgraded()?))? {
        return Ok(());
    }
    let (mut older, mut after) = (BTreeMap::<AppName, u64>::new(), None);
    while let page @ [.., (last, _)] = &leases::page(context, after)?[..] {
        after = Some(*last);
        for (id, lease) in page.iter().filter(|(_, lease)| !leases::is_over(context, lease)) {
            match transact(context.state, |state| Ok(state.get::<Pin>(&records::pin(*id))?))? {
                Some(_) => {}
                None if force => _ = older.insert(lease.app.clone(), lease.attested_until),
                None => return Err(Reason::NotNow.because(OLDER_WRAPPERS)),
            }
        }
    }
    for (app, until) in older {
        transact(context.state, |state| {
            state.put(&records::first_release(&app), &until);
            Ok(())
        })?;
    }
    transact(context.state, |state| {
        state.delete(records::FREEZE);
        state.upgrade();
        Ok(())
    })
}

const OLDER_WRAPPERS: &str = "that needs an upgraded store, and a wrapper of the first release still \
     holds leases. Upgrade the wrappers, or run `standby store upgrade`, after which only newer \
     ones serve an account that has been restored or reopened";

pub(super) fn require(state: &mut Transaction) -> Result<(), Refusal> {
    let refusal = || Reason::Invalid.because("that needs `standby store upgrade` first");
    state.is_upgraded()?.then_some(()).ok_or_else(refusal)
}

/// Keeps new roots from the application for as long as this lease, if its instance cannot read them.
pub(super) fn note_lease(state: &mut Transaction, pin: Option<&Pin>, lease: &Lease) {
    if !pin.is_some_and(|pin| pin.has_joined) {
        state.put(&records::first_release(&lease.app), &lease.expires);
    }
}

pub(super) fn allows_new_roots(
    context: &Context,
    state: &mut Transaction,
    app: &AppName,
) -> Result<bool, Refusal> {
    let until = state.peek::<u64>(&records::first_release(app))?.unwrap_or(0);
    Ok(state.is_upgraded()? && until <= context.now.as_secs())
}

/// The first release filed a copy of every head under each epoch that it began, or meant to.
pub(super) fn drop_old_heads(context: &Context, after: &str) -> Result<Outcome, Refusal> {
    let page = scan::<serde::de::IgnoredAny>(context.state, records::HEADS, after, MAX_KEYS)?;
    transact(context.state, |state| {
        require(state)?;
        let current = state.get(records::EPOCH)?.map(records::heads).unwrap_or_default();
        let keys = page.iter().map(|(key, _)| format!("{}{key}", records::HEADS));
        let count =
            keys.filter(|key| !key.starts_with(&current)).map(|key| state.delete(&key)).count();
        Ok(Outcome::Dropped { count: count as u64, next: page.last().map(|(key, _)| key.clone()) })
    })
}
