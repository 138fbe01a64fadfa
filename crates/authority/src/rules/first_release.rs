//! How the first release's command replaces every head at once, until the store is upgraded: it
//! freezes the old ones, stages the new ones, and begins their epoch.
//!
//! The new heads are made from the old, so a commit in between would be lost. No clock decides
//! whether there was one: a commit expects the freeze to be absent, and a new epoch expects it there.

use standby_proto::{
    authority::{Reason, Refusal},
    operator::Account,
    storage::Head,
};

use super::{context::Context, epochs};
use crate::{
    records::{self, Freeze},
    state::{MAX_KEYS, Transaction, transact},
};

/// How long users wait for an owner's command that has died.
const FREEZE_SECONDS: u64 = 120;

/// It takes the place of any other, so that a command which was killed can be run again at once.
/// No two get the same epoch, or each would take the other's beginning for its own.
pub(super) fn freeze(context: &Context, earliest: u64) -> Result<u64, Refusal> {
    transact(context.state, |state| {
        check_is_later(state, earliest)?;
        let epoch = epochs::hand_out_from(state, earliest)?;
        put_freeze(context, state, epoch);
        Ok(epoch)
    })
}

pub(super) fn thaw(context: &Context, epoch: u64) -> Result<(), Refusal> {
    transact(context.state, |state| {
        if is_frozen_for(state, epoch)? {
            state.delete(records::FREEZE);
        }
        Ok(())
    })
}

pub(super) fn stage(
    context: &Context,
    epoch: u64,
    heads: &[(Account, Head)],
) -> Result<(), Refusal> {
    transact(context.state, |state| {
        if is_frozen_for(state, epoch)? {
            put_freeze(context, state, epoch);
        }
        Ok(())
    })?;
    // Nothing reads them until their epoch begins, so they need not arrive together.
    heads.chunks(MAX_KEYS).try_for_each(|heads| {
        transact(context.state, |state| {
            check_is_later(state, epoch)?;
            for (account, head) in heads {
                state.put(&records::head(epoch, account), &Head { epoch, ..*head });
            }
            Ok(())
        })
    })
}

pub(super) fn begin(context: &Context, epoch: u64, replaces: Option<u64>) -> Result<(), Refusal> {
    transact(context.state, |state| match state.get::<u64>(records::EPOCH)? {
        current if current == Some(epoch) => Ok(()),
        _ if state.is_upgraded()? => Err(outdated()),
        current if current == replaces && current < Some(epoch) => {
            if current.is_some() && !is_frozen_for(state, epoch)? {
                return Err(Reason::Invalid.because(
                    "heads may have moved meanwhile, since this took over two minutes or another \
                     order began: run it again, if need be with the wrappers stopped",
                ));
            }
            state.delete(records::FREEZE);
            state.put(records::EPOCH, &epoch);
            Ok(())
        }
        _ => Err(Reason::Invalid.because(
            "the authority already has heads, of another epoch: if a restore or a recovery ran \
             meanwhile, run this again",
        )),
    })
}

pub(super) fn check_not_frozen(context: &Context, state: &mut Transaction) -> Result<(), Refusal> {
    match state.get::<Freeze>(records::FREEZE)? {
        Some(freeze) if context.now.as_secs() < freeze.until => {
            return Err(Reason::NotNow.because("the owner is restoring or recovering data"));
        }
        Some(_) => state.delete(records::FREEZE),
        None => {}
    }
    Ok(())
}

pub(super) fn outdated() -> Refusal {
    Reason::Invalid.because("the store has been upgraded, so that needs a newer standby")
}

fn check_is_later(state: &mut Transaction, epoch: u64) -> Result<(), Refusal> {
    if state.is_upgraded()? {
        return Err(outdated());
    }
    if state.get::<u64>(records::EPOCH)? >= Some(epoch) {
        return Err(Reason::Invalid.because(
            "that epoch is not later than the current one: if a restore or a recovery ran \
             meanwhile, run this again",
        ));
    }
    Ok(())
}

fn is_frozen_for(state: &mut Transaction, epoch: u64) -> Result<bool, Refusal> {
    Ok(state.get::<Freeze>(records::FREEZE)?.is_some_and(|freeze| freeze.epoch == epoch))
}

fn put_freeze(context: &Context, state: &mut Transaction, epoch: u64) {
    state.put(records::FREEZE, &Freeze { epoch, until: context.now.as_secs() + FREEZE_SECONDS });
}
