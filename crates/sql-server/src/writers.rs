//! One writer at a time, in the order in which they came. Those that wait hold no thread, which the
//! open transaction's next request needs.

use std::{sync::Arc, time::Duration};

use standby_enclave_runtime::{Error, Reply, Request};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};

pub(crate) const BUSY: &str = "database is locked: other transactions have kept it for too long";
const PATIENCE: Duration = Duration::from_secs(20);
/// Fewer than a role's connections.
const MAX_WAITING: usize = 64;

/// The right to write.
pub(crate) type Turn = OwnedSemaphorePermit;

#[derive(Clone)]
pub(crate) struct Writers {
    turn: Arc<Semaphore>,
    waiting: Arc<Semaphore>,
}

impl Default for Writers {
    fn default() -> Self {
        Self { turn: Semaphore::new(1).into(), waiting: Semaphore::new(MAX_WAITING).into() }
    }
}

impl Writers {
    pub(crate) fn if_free(&self) -> Option<Turn> {
        self.turn.clone().try_acquire_owned().ok()
    }

    /// `work` gets no turn if the queue is full, or has not moved in time.
    pub(crate) fn in_turn(
        &self,
        request: &mut Request,
        work: impl FnOnce(&mut Request, Option<Turn>) -> Result<Reply, Error> + Send + 'static,
    ) -> Result<Reply, Error> {
        match (self.if_free(), self.waiting.clone().try_acquire_owned()) {
            // Guests do not queue, or each could take a turn ahead of their user.
            (None, Ok(place)) if !request.is_guest() => {
                let turn = self.turn.clone().acquire_owned();
                let wait = async move {
                    let _place = place;
                    timeout(PATIENCE, turn).await.ok()?.ok()
                };
                Ok(request.resume_after(wait, work))
            }
            (turn, _) => work(request, turn),
        }
    }
}
