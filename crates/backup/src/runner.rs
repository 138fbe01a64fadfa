//! The clock and the threads that an order runs with. A test gives it its own.

use std::{
    sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    thread,
    time::{Duration, UNIX_EPOCH},
};

use crate::Error;

pub struct Runner {
    /// How many accounts are worked on at once, and how many blobs of each.
    pub width: usize,
    /// The time since the Unix epoch. Nothing is safe only because of it.
    pub clock: Box<dyn Fn() -> Duration + Send + Sync>,
}

impl Default for Runner {
    fn default() -> Self {
        Self { width: 8, clock: Box::new(|| UNIX_EPOCH.elapsed().unwrap_or_default()) }
    }
}

impl Runner {
    pub(crate) fn now(&self) -> Duration {
        (self.clock)()
    }

    /// Does `work` for each item, and keeps their order. It starts no more after a failure.
    pub(crate) fn each<T: Sync, R: Send>(
        &self,
        items: impl IntoIterator<Item = T>,
        work: impl Fn(&T) -> Result<R, Error> + Sync,
    ) -> Result<Vec<R>, Error> {
        let (items, next, has_failed) =
            (Vec::from_iter(items), AtomicUsize::new(0), AtomicBool::new(false));
        let worker = || {
            let places = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
            let places = places.take_while(|at| *at < items.len() && !has_failed.load(Relaxed));
            let run = |at| (at, work(&items[at]).inspect_err(|_| has_failed.store(true, Relaxed)));
            Vec::from_iter(places.map(run))
        };
        let mut results = thread::scope(|scope| {
            let helpers =
                Vec::from_iter((1..self.width.min(items.len())).map(|_| scope.spawn(worker)));
            let mut results = worker();
            results
                .extend(helpers.into_iter().flat_map(|it| it.join().expect("work does not panic")));
            results
        });
        results.sort_by_key(|(at, _)| *at);
        results.into_iter().map(|(_, result)| result).collect()
    }
}
