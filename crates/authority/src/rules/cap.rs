//! The cap on an application's leases, which holds however replicas race.
//!
//! One count would put every admission and release in a queue for one key. So leases are counted in
//! stripes, each with its share of the cap, and a stripe changes in the same transaction as its
//! lease. While no stripe is over its share, the total cannot be over the cap.

use std::sync::{Mutex, MutexGuard, PoisonError};

use standby_proto::{
    AppName, Digest,
    authority::{Reason, Refusal},
};

use crate::{
    records,
    state::{Failure, Transaction},
};

const STRIPES: u8 = 16;

/// Within a replica, changes to one stripe take turns and do not collide.
#[derive(Default)]
pub(super) struct StripeLocks([Mutex<()>; STRIPES as usize]);

impl StripeLocks {
    pub(super) fn wait(&self, lease: Digest) -> MutexGuard<'_, ()> {
        self.0[usize::from(preferred(lease))].lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Counts one more lease, and returns the stripe that counts it.
pub(super) fn take(
    state: &mut Transaction,
    app: &AppName,
    lease: Digest,
    cap: u32,
) -> Result<u8, Refusal> {
    let counts = counts(state, app)?;
    let count = |stripe: u8| counts[usize::from(stripe)];
    let share = |stripe: u8| {
        cap / u32::from(STRIPES) + u32::from(u32::from(stripe) < cap % u32::from(STRIPES))
    };
    let mut stripes = (0..STRIPES).map(|step| (preferred(lease) + step) % STRIPES);
    let free = stripes.find(|&stripe| count(stripe) < share(stripe));
    let Some(stripe) = free.filter(|_| counts.iter().sum::<u32>() < cap) else {
        return Err(Reason::NotNow.because(format!(
            "all {cap} leases are in use: raise `apps.{app}.max_leases`, or run fewer instances"
        )));
    };
    // Once the cap is lowered a stripe can be over its share, and then only the sum will do.
    let is_uneven = (0..STRIPES).any(|stripe| count(stripe) > share(stripe));
    for relied_on in (0..STRIPES).filter(|&other| other == stripe || is_uneven) {
        state.get::<u32>(&records::lease_count(app, relied_on))?;
    }
    state.put(&records::lease_count(app, stripe), &(count(stripe) + 1));
    Ok(stripe)
}

pub(super) fn give_back(state: &mut Transaction, app: &AppName, stripe: u8) -> Result<(), Failure> {
    let key = records::lease_count(app, stripe);
    let count = state.get::<u32>(&key)?.unwrap_or(0);
    state.put(&key, &count.saturating_sub(1));
    Ok(())
}

pub(super) fn in_use(state: &mut Transaction, app: &AppName) -> Result<u32, Failure> {
    Ok(counts(state, app)?.iter().sum())
}

pub(super) fn keys(app: &AppName) -> Vec<String> {
    (0..STRIPES).map(|stripe| records::lease_count(app, stripe)).collect()
}

fn counts(state: &mut Transaction, app: &AppName) -> Result<Vec<u32>, Failure> {
    let keys = keys(app);
    state.fetch(&keys)?;
    keys.iter().map(|key| Ok(state.peek(key)?.unwrap_or(0))).collect()
}

fn preferred(lease: Digest) -> u8 {
    lease.0[0] % STRIPES
}
