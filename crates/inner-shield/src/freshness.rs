//! Which of the bytes that have arrived the program may see. One confirmation serves all that wait.

use std::sync::{
    Mutex,
    atomic::{AtomicU64, Ordering::SeqCst},
};

use crate::locked;

/// Each arrival gets a number. A question to the authority vouches for those before it was asked.
#[derive(Default)]
pub(crate) struct Freshness {
    arrived: AtomicU64,
    confirmed: AtomicU64,
    asking: Mutex<()>,
}

impl Freshness {
    pub(crate) fn arrive(&self) -> u64 {
        self.arrived.fetch_add(1, SeqCst) + 1
    }

    pub(crate) fn covers(&self, arrival: u64) -> bool {
        self.confirmed.load(SeqCst) >= arrival
    }

    /// Calls `confirm`, unless a confirmation has begun since the arrival and has succeeded.
    pub(crate) fn demand<E>(
        &self,
        arrival: u64,
        confirm: impl FnOnce() -> Result<(), E>,
    ) -> Result<(), E> {
        let _turn = locked(&self.asking);
        if self.covers(arrival) { Ok(()) } else { self.vouch(confirm) }
    }

    /// `work` must succeed only if the head was this instance's at some moment while it ran.
    pub(crate) fn vouch<T, E>(&self, work: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        let latest = self.arrived.load(SeqCst);
        work().inspect(|_| _ = self.confirmed.fetch_max(latest, SeqCst))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_confirmation_covers_all_that_came_before_it_and_nothing_that_came_during_it() {
        let freshness = Freshness::default();
        let (first, second) = (freshness.arrive(), freshness.arrive());
        assert!(freshness.demand(first, || Err(())).is_err() && !freshness.covers(first));
        let during = freshness.vouch(|| Ok::<_, ()>(freshness.arrive())).unwrap();
        assert_eq!(freshness.demand(second, || Err(())), Ok(()));
        assert!(!freshness.covers(during));
    }
}
