//! Keeping instances from deleting blobs, so that a backup can catch up with a busy account.

use standby_proto::authority::Refusal;

use super::context::Context;
use crate::{
    records::{self, Pauses},
    state::{Transaction, transact},
};

const MAX_SECONDS: u64 = 24 * 3600;

pub(super) fn is_paused(context: &Context, state: &mut Transaction) -> Result<bool, Refusal> {
    let pauses = state.get::<Pauses>(records::PAUSES)?.unwrap_or_default();
    Ok(pauses.values().any(|until| context.now.as_secs() < *until))
}

pub(super) fn pause(context: &Context, backup: u64, seconds: u64) -> Result<(), Refusal> {
    let now = context.now.as_secs();
    transact(context.state, |state| {
        let mut pauses = state.get::<Pauses>(records::PAUSES)?.unwrap_or_default();
        pauses.insert(backup, now + seconds.min(MAX_SECONDS));
        pauses.retain(|_, until| now < *until);
        state.put(records::PAUSES, &pauses);
        Ok(())
    })
}
