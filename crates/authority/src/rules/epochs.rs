//! Handing out epochs, and the orders that they are for.

use standby_proto::{
    Digest,
    authority::{Reason, Refusal},
    orders::Order,
    people::AuditEntry,
};

use super::{audit, context::Context, upgrade};
use crate::{
    records::{self, Unfinished},
    state::{Transaction, transact},
};

/// One more pushes out the oldest, which then starts afresh if it is run again.
const MAX_UNFINISHED: usize = 100;
/// The year 10,000 and more, in milliseconds. A higher one could use up the epochs.
const LAST_EPOCH: u64 = 1 << 48;

/// An epoch that nobody else gets. The clock keeps them rising when the last one has been lost.
pub(super) fn hand_out(
    context: &Context,
    state: &mut Transaction,
    above: u64,
) -> Result<u64, Refusal> {
    let last = state.get(records::EPOCH)?.unwrap_or(0).max(above.min(LAST_EPOCH));
    hand_out_from(state, (context.now.as_millis() as u64).max(last + 1))
}

pub(super) fn hand_out_from(state: &mut Transaction, earliest: u64) -> Result<u64, Refusal> {
    let given = state.get::<u64>(records::EPOCH_GIVEN)?.unwrap_or(0);
    let epoch = earliest.max(given.saturating_add(1));
    state.put(records::EPOCH_GIVEN, &epoch);
    Ok(epoch)
}

/// The latest that was handed out, unless the heads are lost.
pub(super) fn latest(state: &mut Transaction) -> Result<Option<u64>, Refusal> {
    let first = state.get(records::EPOCH)?;
    if !state.is_upgraded()? {
        return Ok(first);
    }
    let given = state.get(records::EPOCH_GIVEN)?;
    let is_settled = state.get::<bool>(records::UNSETTLED)?.is_none();
    Ok(first.max(given).filter(|_| first.is_some() && is_settled))
}

pub(super) fn start(context: &Context) -> Result<(), Refusal> {
    transact(context.state, |state| {
        if state.get::<u64>(records::EPOCH)?.is_none() {
            let epoch = hand_out(context, state, 0)?;
            state.put(records::EPOCH, &epoch);
            state.put(records::KNOWS_EVERYONE, &true);
            state.upgrade();
        }
        state.delete(records::UNSETTLED);
        Ok(())
    })
}

/// A run that resumes an order gets an epoch of its own too, so no two ever share a generation.
pub(super) fn begin(
    context: &Context,
    (digest, entry): (Digest, u64),
    undoes: Option<u64>,
    above: u64,
) -> Result<Order, Refusal> {
    transact(context.state, |state| {
        upgrade::require(state)?;
        let epoch = hand_out(context, state, above)?;
        if state.get::<u64>(records::EPOCH)?.is_none() {
            state.put(records::EPOCH, &epoch);
            state.put(records::UNSETTLED, &true);
        }
        let mut orders: Vec<Unfinished> = state.get(records::ORDERS)?.unwrap_or_default();
        let earlier = orders.extract_if(.., |order| order.digest == digest).last();
        let (id, undoes) = earlier.map_or((epoch, undoes), |order| (order.id, order.undoes));
        orders.push(Unfinished { digest, id, undoes, entry });
        state.put(records::ORDERS, &&orders[orders.len().saturating_sub(MAX_UNFINISHED)..]);
        Ok(Order { id, epoch, undoes })
    })
}

pub(super) fn finish(context: &Context, id: u64, settles: bool) -> Result<(), Refusal> {
    transact(context.state, |state| {
        let mut orders: Vec<Unfinished> = state.get(records::ORDERS)?.unwrap_or_default();
        let Some(order) = orders.extract_if(.., |order| order.id == id).last() else {
            return match state.get::<u64>(records::EPOCH)? {
                Some(_) => Ok(()),
                None => Err(Reason::Invalid.because("the authority has lost its heads meanwhile")),
            };
        };
        state.put(records::ORDERS, &orders);
        if settles {
            state.delete(records::UNSETTLED);
        }
        audit::conclude(state, order.entry, None)
    })
}

pub(super) fn unfinished(context: &Context) -> Result<Vec<AuditEntry>, Refusal> {
    transact(context.state, |state| {
        let orders: Vec<Unfinished> = state.get(records::ORDERS)?.unwrap_or_default();
        orders.iter().filter_map(|order| audit::get(state, order.entry).transpose()).collect()
    })
}
