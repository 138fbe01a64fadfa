//! How many requests are answered at once.

use tokio::sync::Semaphore;

use crate::monitor::Kind;

/// Enough to keep every core and the disk busy, and few enough that a burst makes no more threads.
pub const MAX_REQUESTS: usize = 32;
/// Of those, how many may need collateral. A slow source then stops nothing else.
const MAX_ATTESTING: usize = 16;

pub(crate) struct Turns {
    all: Semaphore,
    attesting: Semaphore,
}

impl Turns {
    pub(crate) fn new() -> Self {
        Self { all: Semaphore::new(MAX_REQUESTS), attesting: Semaphore::new(MAX_ATTESTING) }
    }

    /// Waits for a turn, which lasts until the result is dropped.
    pub(crate) async fn take(&self, kind: Kind) -> impl Send {
        let share = match kind {
            Kind::Admit | Kind::Reattest | Kind::Collateral => Some(self.attesting.acquire().await),
            _ => None,
        };
        (share, self.all.acquire().await)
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
    fn requests_that_are_stuck_on_collateral_leave_turns_for_logins_and_commits() {
        let context = &mut Context::from_waker(Waker::noop());
        for kind in [Kind::Admit, Kind::Reattest, Kind::Collateral] {
            let turns = Turns::new();
            let mut stuck = [(); MAX_REQUESTS].map(|()| Box::pin(turns.take(kind)));
            let _held = stuck.each_mut().map(|request| request.as_mut().poll(context));
            assert!(pin!(turns.take(kind)).poll(context).is_pending());
            assert!(pin!(turns.take(Kind::Login)).poll(context).is_ready());
            assert!(pin!(turns.take(Kind::SwapHead)).poll(context).is_ready());
        }
    }
}
