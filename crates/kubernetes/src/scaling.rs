//! How many wrappers there should be, as a state machine with no I/O.

use std::{
    collections::{HashMap, VecDeque},
    time::{Duration, Instant},
};

use standby_proto::pool::Capacity;

use crate::Error;

const MOST_REPLICAS: u32 = 1000;
/// A wrapper that takes no users for this long is no longer thought to be starting.
const STARTING_TIME: Duration = Duration::from_secs(20);

#[derive(Debug, Clone, Copy)]
pub struct Scaling {
    pub min_replicas: u32,
    pub max_replicas: u32,
    /// The percentage of the pools' places that may be busy. Only a ready instance is not.
    pub target: u32,
    /// How long demand must stay low before a wrapper is removed.
    pub window: Duration,
    /// The time between looks at the pools.
    pub interval: Duration,
}

impl Scaling {
    pub fn check(&self) -> Result<(), Error> {
        let require = |holds: bool, rule| holds.then_some(()).ok_or(Error::Scaling(rule));
        require(
            (1..=self.max_replicas).contains(&self.min_replicas),
            "the fewest replicas must be at least 1, and no more than the most",
        )?;
        require(self.max_replicas <= MOST_REPLICAS, "the most replicas must be 1,000 at most")?;
        require((1..=99).contains(&self.target), "the target must be from 1 to 99 percent")?;
        require(self.window.as_secs() <= 24 * 3600, "the window must be a day at most")?;
        require(
            (Duration::from_millis(100)..=Duration::from_secs(60)).contains(&self.interval),
            "the interval must be from 100ms to 1m",
        )
    }
}

/// What one look at a wrapper's Pod showed.
pub(crate) struct Sighting {
    pub(crate) name: String,
    pub(crate) terminating: bool,
    /// None if it did not answer.
    pub(crate) pool: Option<Capacity>,
}

impl Sighting {
    pub(crate) fn sessions(&self) -> u32 {
        self.pool.as_ref().map_or(0, |pool| pool.reserved.saturating_add(pool.active))
    }

    /// Starts count, since short sessions spend most of their instances' lives on them.
    fn busy(&self) -> u64 {
        let of = |it: &Capacity| [it.starting, it.reserved, it.active, it.leaving].map(u64::from);
        self.pool.iter().flat_map(of).sum()
    }

    /// Its pool's size, if it takes new users.
    fn places(&self) -> Option<u64> {
        let pool = self.pool.as_ref()?;
        (!self.terminating && !pool.draining && pool.failure.is_none()).then_some(pool.max.into())
    }
}

pub(crate) struct Planner {
    scaling: Scaling,
    /// What the looks of the last window called for, oldest first.
    wishes: VecDeque<(Instant, u32)>,
    /// Since when each Pod has taken no new users.
    idle_since: HashMap<String, Instant>,
}

impl Planner {
    pub(crate) fn new(scaling: Scaling) -> Self {
        Self { scaling, wishes: VecDeque::new(), idle_since: HashMap::new() }
    }

    /// How many replicas there should be. More takes two looks in a row, and fewer a whole window.
    pub(crate) fn decide(&mut self, now: Instant, replicas: u32, pods: &[Sighting]) -> u32 {
        // Someone has stopped the service, which an HPA respects too.
        if replicas == 0 {
            self.forget();
            return 0;
        }
        let Scaling { min_replicas, max_replicas, window, .. } = self.scaling;
        let wish = self.wish(now, pods).unwrap_or(replicas);
        if self.wishes.is_empty() {
            // Nothing is known of the demand before now.
            self.wishes.push_back((now, replicas));
        }
        let lasting = self.wishes.back().map_or(wish, |(_, last)| wish.min(*last));
        self.wishes.retain(|(at, _)| now < *at + window);
        self.wishes.push_back((now, wish));
        let peak = self.wishes.iter().fold(wish, |peak, (_, wish)| peak.max(*wish));
        replicas.clamp(lasting, peak).clamp(min_replicas, max_replicas)
    }

    /// A look has failed. Time that was not seen is no evidence of low demand.
    pub(crate) fn forget(&mut self) {
        self.wishes.clear();
    }

    /// None if no wrapper takes users: the fault is then elsewhere, and more would not help.
    fn wish(&mut self, now: Instant, pods: &[Sighting]) -> Option<u32> {
        let idle = pods.iter().filter(|pod| !pod.terminating && pod.places().is_none());
        let since = |pod: &Sighting| *self.idle_since.get(&pod.name).unwrap_or(&now);
        self.idle_since = idle.map(|pod| (pod.name.clone(), since(pod))).collect();
        let lost = self.idle_since.values().filter(|since| **since + STARTING_TIME <= now).count();

        let sizes: Vec<_> = pods.iter().filter_map(Sighting::places).collect();
        let size = sizes.iter().sum::<u64>().checked_div(sizes.len() as u64)?.max(1);
        let busy: u64 = pods.iter().map(Sighting::busy).sum();
        let needed = (busy * 100).div_ceil(size * u64::from(self.scaling.target)).max(1);
        Some((needed + lost as u64).min(MOST_REPLICAS.into()) as u32)
    }
}

#[cfg(test)]
mod tests;
