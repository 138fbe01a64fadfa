//! Every connection that has named a user, found by id, by user, by source or by deadline.

use std::{
    collections::{BTreeSet, HashMap},
    hash::BuildHasher,
    time::{Duration, Instant},
};

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use slab::Slab;
use standby_proto::UserName;

use super::{
    ids::{ConnectionId, Route, Source, WrapperId},
    sources::{Sources, Stake},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    /// Just come, or just about to go.
    Passing,
    /// Its user has no instance, and none is being claimed.
    Seeking {
        since: Instant,
    },
    Claiming,
    /// The route failed, and is left alone until then unless it changes.
    Pausing {
        until: Instant,
        failed: Route,
    },
    /// It is `holding` while the instance is only reserved.
    Routed {
        route: Route,
        holding: bool,
    },
}

impl Phase {
    fn stake(&self) -> Option<Stake> {
        match self {
            Self::Seeking { .. } => Some(Stake::Seeking),
            Self::Claiming => Some(Stake::Claiming),
            Self::Pausing { .. } => Some(Stake::Pausing),
            Self::Routed { holding: true, .. } => Some(Stake::Holding),
            Self::Routed { holding: false, .. } | Self::Passing => None,
        }
    }

    fn alarm(&self, deadline: Instant) -> Option<Instant> {
        match self {
            Self::Seeking { .. } | Self::Claiming => Some(deadline),
            Self::Pausing { until, .. } => Some(deadline.min(*until)),
            Self::Routed { .. } | Self::Passing => None,
        }
    }
}

pub(super) struct Connection {
    id: ConnectionId,
    pub(super) user: UserName,
    pub(super) source: Source,
    pub(super) arrived: Instant,
    pub(super) phase: Phase,
    pub(super) failures: u8,
    /// It has had to wait for an instance to become ready.
    pub(super) cold: bool,
    /// Its instance has closed it, and only its client has not.
    is_spent: bool,
}

pub(super) struct Connections {
    by_id: ById,
    /// Oldest first.
    by_user: HashMap<UserName, Vec<ConnectionId>>,
    /// How many of each user's connections are seeking, if any are.
    seeking: HashMap<UserName, u32>,
    /// One for each connection that waits.
    alarms: BTreeSet<(Instant, ConnectionId)>,
    sources: Sources,
    patience: Duration,
}

/// A hash table is up to half empty, so it holds only each connection's place.
#[derive(Default)]
struct ById {
    places: HashTable<u32>,
    connections: Slab<Connection>,
    hasher: RandomState,
}

impl ById {
    fn insert(&mut self, connection: Connection) {
        let Self { places, connections, hasher } = self;
        let (hash, place) = (hasher.hash_one(connection.id), connections.insert(connection));
        places
            .insert_unique(hash, place as u32, |it| hasher.hash_one(connections[*it as usize].id));
    }

    fn remove(&mut self, id: ConnectionId) -> Option<Connection> {
        let is_it = |place: &u32| self.connections[*place as usize].id == id;
        let (place, _) = self.places.find_entry(self.hasher.hash_one(id), is_it).ok()?.remove();
        Some(self.connections.remove(place as usize))
    }

    fn place(&self, id: ConnectionId) -> Option<usize> {
        let is_it = |place: &u32| self.connections[*place as usize].id == id;
        Some(*self.places.find(self.hasher.hash_one(id), is_it)? as usize)
    }

    fn get(&self, id: ConnectionId) -> Option<&Connection> {
        self.connections.get(self.place(id)?)
    }

    fn get_mut(&mut self, id: ConnectionId) -> Option<&mut Connection> {
        self.place(id).map(|place| &mut self.connections[place])
    }

    fn iter(&self) -> impl Iterator<Item = (ConnectionId, &Connection)> {
        self.connections.iter().map(|(_, connection)| (connection.id, connection))
    }
}

impl Connections {
    pub(super) fn new(patience: Duration) -> Self {
        Self {
            by_id: ById::default(),
            by_user: HashMap::new(),
            seeking: HashMap::new(),
            alarms: BTreeSet::new(),
            sources: Sources::default(),
            patience,
        }
    }

    pub(super) fn add(&mut self, now: Instant, id: ConnectionId, user: UserName, source: Source) {
        self.by_user.entry(user.clone()).or_default().push(id);
        let phase = Phase::Passing;
        let connection = Connection {
            id,
            user,
            source,
            arrived: now,
            phase,
            failures: 0,
            cold: false,
            is_spent: false,
        };
        self.by_id.insert(connection);
    }

    pub(super) fn remove(&mut self, now: Instant, id: ConnectionId) {
        self.set_phase(now, id, Phase::Passing);
        let Some(Connection { user, .. }) = self.by_id.remove(id) else { return };
        let others = self.by_user.get_mut(&user).expect("a connection is listed under its user");
        others.retain(|other| *other != id);
        if others.is_empty() {
            self.by_user.remove(&user);
        }
    }

    pub(super) fn set_phase(&mut self, now: Instant, id: ConnectionId, new: Phase) {
        let Some(connection) = self.by_id.get_mut(id) else { return };
        let old = std::mem::replace(&mut connection.phase, new);
        let deadline = connection.arrived + self.patience;
        if let Some(at) = old.alarm(deadline) {
            self.alarms.remove(&(at, id));
        }
        self.alarms.extend(new.alarm(deadline).map(|at| (at, id)));
        if let Phase::Seeking { since } = old {
            connection.cold |= since < now;
            let count = self.seeking.get_mut(&connection.user).expect("a seeker is counted");
            *count -= 1;
            if *count == 0 {
                self.seeking.remove(&connection.user);
            }
        }
        if let Phase::Seeking { .. } = new {
            *self.seeking.entry(connection.user.clone()).or_default() += 1;
        }
        let ticket = (connection.arrived, id);
        self.sources.restake(connection.source, ticket, old.stake(), new.stake());
    }

    /// Counts a failed route, and returns how many the connection has had.
    pub(super) fn count_failure(&mut self, id: ConnectionId) -> u8 {
        self.by_id.get_mut(id).map_or(0, |connection| {
            connection.failures += 1;
            connection.failures
        })
    }

    pub(super) fn set_spent(&mut self, id: ConnectionId) {
        self.by_id.get_mut(id).into_iter().for_each(|connection| connection.is_spent = true);
    }

    /// The oldest of a user's connections that is spent.
    pub(super) fn spent(&self, user: &UserName) -> Option<ConnectionId> {
        self.each_of(user).find(|(_, it)| it.is_spent).map(|(id, _)| id)
    }

    pub(super) fn get(&self, id: ConnectionId) -> Option<&Connection> {
        self.by_id.get(id)
    }

    pub(super) fn of(&self, user: &UserName) -> &[ConnectionId] {
        self.by_user.get(user).map_or(&[], Vec::as_slice)
    }

    pub(super) fn each_of(
        &self,
        user: &UserName,
    ) -> impl Iterator<Item = (ConnectionId, &Connection)> {
        self.of(user).iter().map(|&id| (id, self.get(id).expect("a listed connection")))
    }

    /// In order, so that the same events give the same actions.
    pub(super) fn routed_to(&self, wrapper: WrapperId) -> BTreeSet<ConnectionId> {
        let is_there =
            |phase| matches!(phase, Phase::Routed { route, .. } if route.wrapper == wrapper);
        self.by_id.iter().filter(|(_, it)| is_there(it.phase)).map(|(id, _)| id).collect()
    }

    /// Among a user's connections that `qualify`, the oldest of the source that has the most, if
    /// that source would still have as many as `newcomer` after giving way to it.
    pub(super) fn greediest(
        &self,
        user: &UserName,
        newcomer: Source,
        qualify: impl Fn(Phase) -> bool,
    ) -> Option<ConnectionId> {
        let qualified = || self.each_of(user).filter(|(_, it)| qualify(it.phase));
        let mut counts = HashMap::<Source, usize>::new();
        qualified().for_each(|(_, it)| *counts.entry(it.source).or_default() += 1);
        let own = counts.get(&newcomer).copied().unwrap_or(0);
        let most = counts.values().copied().max().filter(|most| *most > own + 1)?;
        qualified().find(|(_, it)| counts[&it.source] == most).map(|(id, _)| id)
    }

    pub(super) fn sources(&self) -> &Sources {
        &self.sources
    }

    pub(super) fn waiting(&self) -> usize {
        self.alarms.len()
    }

    pub(super) fn seeking_users(&self) -> u32 {
        self.seeking.len() as u32
    }

    pub(super) fn next_alarm(&self) -> Option<(Instant, ConnectionId)> {
        self.alarms.first().copied()
    }
}
