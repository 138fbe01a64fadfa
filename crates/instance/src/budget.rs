//! One amount of memory, for all that an instance holds on its clients' behalf.
//!
//! Each party has a reserve that no other can touch, and they compete for the rest. So the total is
//! bounded, and no party can leave another with nothing.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::Notify;

struct Budget {
    reserves: Vec<usize>,
    common: usize,
    used: Mutex<Vec<usize>>,
    freed: Notify,
}

/// One party's claim on the budget.
#[derive(Clone)]
pub struct Share {
    budget: Arc<Budget>,
    party: usize,
}

/// Bytes that count against a share until this is dropped.
pub struct Charge {
    share: Share,
    bytes: usize,
}

impl Share {
    /// Divides `total` bytes, with one share for each of `reserves`.
    pub fn divide(total: usize, reserves: Vec<usize>) -> Vec<Self> {
        let (parties, common) = (reserves.len(), total - reserves.iter().sum::<usize>());
        let used = Mutex::new(vec![0; parties]);
        let budget = Arc::new(Budget { reserves, common, used, freed: Notify::new() });
        (0..parties).map(|party| Self { budget: budget.clone(), party }).collect()
    }

    /// What it can have whatever the others do.
    pub fn reserve(&self) -> usize {
        self.budget.reserves[self.party]
    }

    /// What it can have while the others are idle.
    pub fn most(&self) -> usize {
        self.reserve() + self.budget.common
    }

    pub fn try_charge(&self, bytes: usize) -> Option<Charge> {
        let mut charge = Charge { share: self.clone(), bytes: 0 };
        charge.try_add(bytes).then_some(charge)
    }

    /// Waits until there is room.
    pub async fn charge(&self, bytes: usize) -> Charge {
        loop {
            let freed = self.budget.freed.notified();
            match self.try_charge(bytes) {
                Some(charge) => return charge,
                None => freed.await,
            }
        }
    }

    fn used(&self) -> MutexGuard<'_, Vec<usize>> {
        self.budget.used.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Charge {
    /// Returns whether there was room for `bytes` more.
    pub fn try_add(&mut self, bytes: usize) -> bool {
        let (Share { budget, party }, mut used) = (&self.share, self.share.used());
        let beyond_reserve =
            used.iter().zip(&budget.reserves).enumerate().map(|(other, (used, reserve))| {
                (used + if other == *party { bytes } else { 0 }).saturating_sub(*reserve)
            });
        let fits = beyond_reserve.sum::<usize>() <= budget.common;
        if fits {
            used[*party] += bytes;
            self.bytes += bytes;
        }
        fits
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        if self.bytes > 0 {
            self.share.used()[self.share.party] -= self.bytes;
            self.share.budget.freed.notify_waiters();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{
        pin::pin,
        task::{Context, Waker},
    };

    use super::*;

    #[test]
    fn one_party_can_take_all_that_is_common_and_none_of_anothers_reserve() {
        let shares = Share::divide(100, vec![10, 20]);
        assert!(shares[0].try_charge(81).is_none());
        let _greedy = shares[0].try_charge(80).unwrap();
        let mut modest = shares[1].try_charge(20).unwrap();
        assert!(!modest.try_add(1) && shares[0].try_charge(1).is_none());
    }

    #[test]
    fn a_charge_that_waits_gets_what_another_party_gives_back() {
        let (shares, context) =
            (Share::divide(100, vec![10, 20]), &mut Context::from_waker(Waker::noop()));
        let greedy = shares[0].try_charge(80).unwrap();
        let mut waiting = pin!(shares[1].charge(90));
        assert!(waiting.as_mut().poll(context).is_pending());
        drop(greedy);
        assert!(waiting.poll(context).is_ready());
    }
}
