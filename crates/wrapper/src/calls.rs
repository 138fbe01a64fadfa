//! Bounds the calls that the store is really working on.
//!
//! A call to a directory keeps its thread and its bytes until the disk answers, whether or not
//! anyone still waits. So a call keeps its turn for as long, and is never dropped.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use tokio::{
    sync::Semaphore,
    time::{Instant, timeout_at},
};

/// With the deletes, this leaves enough of tokio's 512 blocking threads to start instances. A
/// bucket that takes 100 ms gets through a call of each of a thousand instances in 400 ms.
const MAX_CALLS: usize = 256;
const TOO_SLOW: &str = "the store did not answer in time";
const HUNG: &str = "the store hangs: too many earlier calls are still unanswered";

pub(crate) struct Calls {
    turns: Arc<Semaphore>,
    /// How many turns are held by calls that nobody waits for.
    overdue: Arc<AtomicUsize>,
}

impl Calls {
    pub(crate) fn new() -> Self {
        Self { turns: Arc::new(Semaphore::new(MAX_CALLS)), overdue: Arc::default() }
    }

    /// Waits its turn while the store is busy, and refuses at once while it hangs.
    pub(crate) async fn make<T: Send + 'static>(
        &self,
        patience: Duration,
        call: impl Future<Output = T> + Send + 'static,
    ) -> Result<T, &'static str> {
        if self.overdue.load(Relaxed) >= MAX_CALLS {
            return Err(HUNG);
        }
        let deadline = Instant::now() + patience;
        let turn = timeout_at(deadline, self.turns.clone().acquire_owned()).await;
        let (turn, mut call) = (turn.map_err(|_| TOO_SLOW)?, Box::pin(call));
        if let Ok(result) = timeout_at(deadline, &mut call).await {
            return Ok(result);
        }
        let overdue = self.overdue.clone();
        overdue.fetch_add(1, Relaxed);
        tokio::spawn(async move {
            call.await;
            overdue.fetch_sub(1, Relaxed);
            drop(turn);
        });
        Err(TOO_SLOW)
    }
}

/// Counts the requests that the store has failed, or not answered in time.
#[derive(Clone, Default)]
pub(crate) struct Failures(Arc<AtomicU64>);

impl Failures {
    pub(crate) fn note(&self, reason: &str) {
        self.0.fetch_add(1, Relaxed);
        tracing::warn!(reason, "the store failed");
    }

    pub(crate) fn count(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;
    use tokio::{sync::watch, task::yield_now};

    use super::*;

    const LONG: Duration = Duration::from_secs(90);

    #[tokio::test]
    async fn a_hung_store_gets_only_so_many_calls_and_the_rest_are_refused_until_it_answers() {
        let (calls, store) = (Calls::new(), watch::Sender::new(()));
        for _ in 0..MAX_CALLS + 10 {
            let mut answer = store.subscribe();
            calls.make(Duration::ZERO, async move { answer.changed().await }).await.unwrap_err();
        }
        assert_eq!(store.receiver_count(), MAX_CALLS);
        assert_eq!(calls.make(LONG, async {}).await, Err(HUNG));
        store.send(()).unwrap();
        store.closed().await;
        assert_eq!(calls.make(LONG, async {}).await, Ok(()));
    }

    #[tokio::test]
    async fn a_thousand_calls_at_once_to_a_working_store_take_turns_and_all_succeed() {
        let calls = Calls::new();
        let results = join_all((0..1000).map(|_| calls.make(LONG, yield_now()))).await;
        assert!(results.iter().all(Result::is_ok));
    }
}
