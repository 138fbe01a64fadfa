//! What a pool has to say, and the routers that listen.

use std::{
    collections::{BTreeMap, VecDeque},
    time::Instant,
};

use standby_proto::{
    instance::Order,
    pool::{InstanceId, PoolEvent, SILENCE},
};

/// Names one connection from a router. The caller chooses it and never uses it again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RouterId(pub u64);

/// What the wrapper must do.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Action {
    /// Start a process, and call `exited` once it has gone or could not be started.
    Start(InstanceId),
    Order(InstanceId, Order),
    Kill(InstanceId),
    Tell(RouterId, PoolEvent),
    /// Close the connection of a router that has gone silent.
    HangUp(RouterId),
}

pub(super) struct Follower {
    pub(super) heard: Instant,
    pub(super) demand: u32,
}

#[derive(Default)]
pub(super) struct Outbox {
    pub(super) routers: BTreeMap<RouterId, Follower>,
    pub(super) actions: VecDeque<Action>,
}

impl Outbox {
    pub(super) fn push(&mut self, action: Action) {
        self.actions.push_back(action);
    }

    pub(super) fn broadcast(&mut self, event: PoolEvent) {
        self.actions.extend(self.routers.keys().map(|id| Action::Tell(*id, event.clone())));
    }

    pub(super) fn demand(&self) -> u32 {
        self.routers.values().fold(0, |sum, router| sum.saturating_add(router.demand))
    }

    pub(super) fn hang_up_on_silent(&mut self, now: Instant) {
        let silent = self.routers.extract_if(.., |_, router| router.heard + SILENCE <= now);
        self.actions.extend(silent.map(|(id, _)| Action::HangUp(id)));
    }
}
