//! A pool's instances, found by id, by state or by when each next needs attention.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};
use standby_proto::{UserName, pool::InstanceId};

/// The least that a start is given.
pub(super) const START_DEADLINE: Duration = Duration::from_secs(10);
pub(super) const EXIT_DEADLINE: Duration = Duration::from_secs(15);
/// Rare, so that a large idle pool costs almost nothing. A reservation brings the next one forward.
const PING_READY: Duration = Duration::from_secs(120);
const PING_RESERVED: Duration = Duration::from_secs(1);
const PING_ACTIVE: Duration = Duration::from_secs(10);

/// Where an instance is in its life. Only `Reserved` ever goes back, to `Ready`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Starting,
    Ready,
    Reserved,
    Active,
    Leaving,
}

/// What to do about an instance if nothing is heard from it first.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Due {
    GiveUp,
    Ping,
    Stop,
    Kill,
}

pub(super) struct Entry {
    state: State,
    alarm: Option<(Instant, Due)>,
    /// When it entered its state.
    pub(super) since: Instant,
    pub(super) port: u16,
    pub(super) user: Option<UserName>,
    pub(super) resident: bool,
    /// Its reservation was evicted in favour of this user.
    pub(super) heir: Option<UserName>,
}

impl Entry {
    pub(super) fn state(&self) -> State {
        self.state
    }
}

#[derive(Default)]
pub(super) struct Roster {
    instances: BTreeMap<InstanceId, Entry>,
    by_state: [BTreeSet<InstanceId>; 5],
    alarms: BTreeSet<(Instant, InstanceId)>,
    started: u64,
}

impl Roster {
    pub(super) fn add(&mut self, now: Instant) -> InstanceId {
        self.started += 1;
        let id = InstanceId(self.started);
        let instance = Entry {
            state: State::Starting,
            alarm: None,
            since: now,
            port: 0,
            user: None,
            resident: false,
            heir: None,
        };
        self.instances.insert(id, instance);
        self.enter(now, id, State::Starting);
        id
    }

    pub(super) fn remove(&mut self, id: InstanceId) {
        self.set_alarm(id, None);
        let instance = self.instances.remove(&id).expect("a listed instance");
        self.by_state[instance.state as usize].remove(&id);
    }

    pub(super) fn enter(&mut self, now: Instant, id: InstanceId, state: State) {
        let instance = self.at(id);
        instance.since = now;
        instance.heir = None;
        let old = std::mem::replace(&mut instance.state, state);
        self.by_state[old as usize].remove(&id);
        self.by_state[state as usize].insert(id);
        let (wait, due) = match state {
            State::Starting => (START_DEADLINE, Due::GiveUp),
            // Instances that started together should not all be pinged together.
            State::Ready => (PING_READY - PING_READY * (id.0 * 37 % 100) as u32 / 100, Due::Ping),
            State::Reserved => (PING_RESERVED, Due::Ping),
            State::Active => (PING_ACTIVE, Due::Ping),
            State::Leaving => (EXIT_DEADLINE, Due::Kill),
        };
        self.set_alarm(id, Some((now + wait, due)));
    }

    /// Puts off the next ping. No answer puts off the deadline of a start, an eviction or an exit.
    pub(super) fn answered_ping(&mut self, now: Instant, id: InstanceId) {
        let instance = self.at(id);
        let wait = match instance.state {
            State::Ready => PING_READY,
            State::Reserved | State::Active if instance.heir.is_none() => PING_ACTIVE,
            _ => return,
        };
        self.set_alarm(id, Some((now + wait, Due::Ping)));
    }

    pub(super) fn set_alarm(&mut self, id: InstanceId, alarm: Option<(Instant, Due)>) {
        if let Some((at, _)) = std::mem::replace(&mut self.at(id).alarm, alarm) {
            self.alarms.remove(&(at, id));
        }
        self.alarms.extend(alarm.map(|(at, _)| (at, id)));
    }

    pub(super) fn pop_due(&mut self, now: Instant) -> Option<(InstanceId, Due)> {
        let (_, id) = *self.alarms.first().filter(|(at, _)| *at <= now)?;
        let (_, due) = self.at(id).alarm?;
        self.set_alarm(id, None);
        Some((id, due))
    }

    pub(super) fn next_deadline(&self) -> Option<Instant> {
        self.alarms.first().map(|(at, _)| *at)
    }

    pub(super) fn get(&self, id: InstanceId) -> Option<&Entry> {
        self.instances.get(&id)
    }

    pub(super) fn at(&mut self, id: InstanceId) -> &mut Entry {
        self.instances.get_mut(&id).expect("a listed instance")
    }

    /// Oldest first.
    pub(super) fn in_state(&self, state: State) -> impl Iterator<Item = InstanceId> {
        self.by_state[state as usize].iter().copied()
    }

    pub(super) fn oldest(&self, state: State) -> Option<InstanceId> {
        self.in_state(state).next()
    }

    pub(super) fn count(&self, state: State) -> u32 {
        self.by_state[state as usize].len() as u32
    }

    pub(super) fn total(&self) -> u32 {
        self.instances.len() as u32
    }
}
