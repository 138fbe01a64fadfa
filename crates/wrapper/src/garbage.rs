//! Deletes in the background what commits have left unreachable.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use standby_proto::blobs::BlobReply;
use standby_store::{Failure, Store};
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::{Instant, sleep_until, timeout},
};

use crate::calls::Failures;

/// Batches in the background. The next waits for one of them.
const MAX_BATCHES: u32 = 64;
/// In a run of commits, a delete after each would hold up the next one's syncs, on the same disk.
/// So only a few in each such span go at once, and the others are gathered until its end.
const SPAN: Duration = Duration::from_millis(100);
const AT_ONCE: u32 = 4;
/// As many as a bucket deletes in one request.
const FULL: usize = 1_000;

pub(crate) struct Garbage {
    store: Store,
    failures: Failures,
    batches: Arc<Semaphore>,
    span: Arc<Mutex<Span>>,
}

struct Span {
    ends: Instant,
    requests: u32,
    /// Not empty only while a batch waits to take it.
    gathered: Vec<String>,
}

impl Garbage {
    pub(crate) fn new(store: Store, failures: Failures) -> Self {
        let batches = Arc::new(Semaphore::new(MAX_BATCHES as usize));
        let span = Span { ends: Instant::now(), requests: 0, gathered: Vec::new() };
        Self { store, failures, batches, span: Arc::new(span.into()) }
    }

    /// A refusal is no failure, since the commit stands and a sweep finds the garbage.
    pub(crate) async fn add(&self, mut paths: Vec<String>, patience: Duration) -> BlobReply {
        let Ok(permit) = timeout(patience, self.batches.clone().acquire_owned()).await else {
            return BlobReply::Unavailable("the store is behind with its deletions".into());
        };
        let mut span = self.span.lock().unwrap_or_else(PoisonError::into_inner);
        if Instant::now() >= span.ends {
            (span.ends, span.requests) = (Instant::now() + SPAN, 0);
        }
        span.requests += 1;
        let is_gathered = span.requests > AT_ONCE && span.gathered.len() + paths.len() <= FULL;
        if is_gathered {
            let is_awaited = !span.gathered.is_empty();
            span.gathered.append(&mut paths);
            if is_awaited {
                return BlobReply::Done;
            }
        }
        let (store, failures) = (self.store.clone(), self.failures.clone());
        let (ends, span) = (span.ends, self.span.clone());
        // With no deadline, since giving up would free the permit and not the thread.
        tokio::spawn(async move {
            if is_gathered {
                sleep_until(ends).await;
                paths.append(&mut span.lock().unwrap_or_else(PoisonError::into_inner).gathered);
            }
            if let Err(Failure(reason)) = store.delete(paths).await {
                failures.note(&reason);
            }
            drop(permit);
        });
        BlobReply::Done
    }

    /// Waits until every batch is done, and lets no other start.
    pub(crate) async fn hold_all(&self) -> Option<SemaphorePermit<'_>> {
        self.batches.acquire_many(MAX_BATCHES).await.ok()
    }
}

#[cfg(test)]
mod tests {
    use futures_util::StreamExt;

    use super::*;

    #[tokio::test]
    async fn a_run_of_deletes_takes_few_batches_and_leaves_nothing() {
        let (store, paths) = (Store::in_memory(), (0..500).map(|number| format!("a/{number}")));
        for path in paths.clone() {
            store.put(&path, Vec::new()).await.unwrap();
        }
        let garbage = Garbage::new(store.clone(), Failures::default());
        // One batch for each would run out of them, since none gets to run meanwhile.
        for path in paths {
            let add = tokio::task::unconstrained(garbage.add(vec![path], Duration::ZERO));
            assert!(matches!(add.await, BlobReply::Done));
        }
        assert!(garbage.batches.available_permits() > 0);
        garbage.hold_all().await;
        assert_eq!(store.list("a").count().await, 0);
    }
}
