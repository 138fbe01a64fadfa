//! The wrappers that a router follows: which to claim from, and which to ask for more.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::SocketAddr,
    time::{Duration, Instant},
};

use siphasher::sip::SipHasher13;
use standby_proto::{
    UserName,
    pool::{Capacity, Figures, SILENCE, Snapshot},
};

use super::ids::WrapperId;

/// How long a new router waits to hear of running sessions before it risks duplicating one.
const SNAPSHOT_WAIT: Duration = Duration::from_secs(2);

/// What a router knows of a wrapper to which it is connected.
#[derive(Debug)]
pub struct Link {
    pub name: String,
    pub capacity: Capacity,
    pub figures: Figures,
    run: u64,
    seed: u64,
    terminating: bool,
    pub(super) heard: Instant,
    /// Claims that have not been answered.
    pub(super) claims: BTreeSet<UserName>,
    pub(super) demand: u32,
}

impl Link {
    /// Rendezvous hashing: every router agrees, and a new wrapper takes over only its own share.
    fn preference(&self, user: &UserName) -> (u64, u64) {
        (SipHasher13::new_with_keys(self.seed, 0).hash(user.as_str().as_bytes()), self.run)
    }

    fn claimable(&self) -> u32 {
        let ready = if self.terminating { 0 } else { self.capacity.ready };
        ready.saturating_sub(self.claims.len() as u32)
    }

    /// How many waiting users it could serve without a session ending.
    fn headroom(&self) -> u32 {
        if self.terminating {
            return 0;
        }
        let promising = if self.capacity.failure.is_some() { 0 } else { self.capacity.starting };
        self.claimable().saturating_add(promising).saturating_add(self.capacity.room)
    }
}

#[derive(Default)]
pub(super) struct Wrappers {
    addresses: BTreeMap<WrapperId, SocketAddr>,
    terminating: BTreeSet<WrapperId>,
    pub(super) links: BTreeMap<WrapperId, Link>,
    /// Nothing is claimed until these have been heard from or given up on.
    awaited: BTreeMap<WrapperId, Instant>,
    added: u32,
    last_pleaded: Option<WrapperId>,
}

impl Wrappers {
    pub(super) fn add(&mut self, now: Instant, address: SocketAddr) -> WrapperId {
        self.added += 1;
        let id = WrapperId(self.added);
        self.addresses.insert(id, address);
        // A wrapper that joins a running deployment is new, and must not hold up logins.
        if self.links.is_empty() {
            self.awaited.insert(id, now + SNAPSHOT_WAIT);
        }
        id
    }

    pub(super) fn remove(&mut self, id: WrapperId) {
        self.addresses.remove(&id);
        self.terminating.remove(&id);
    }

    pub(super) fn terminate(&mut self, id: WrapperId) {
        self.terminating.insert(id);
        self.links.entry(id).and_modify(|link| link.terminating = true);
    }

    /// Returns false if the wrapper is not listed, or is already followed at another address.
    pub(super) fn link(&mut self, now: Instant, id: WrapperId, snapshot: &Snapshot) -> bool {
        if !self.addresses.contains_key(&id) || self.links.values().any(|it| it.run == snapshot.run)
        {
            return false;
        }
        let link = Link {
            name: snapshot.name.clone(),
            capacity: snapshot.capacity.clone(),
            figures: Figures::default(),
            run: snapshot.run,
            seed: SipHasher13::new().hash(snapshot.name.as_bytes()),
            terminating: self.terminating.contains(&id),
            heard: now,
            claims: BTreeSet::new(),
            demand: 0,
        };
        self.links.insert(id, link);
        true
    }

    pub(super) fn unlink(&mut self, id: WrapperId) -> Option<Link> {
        self.awaited.remove(&id);
        self.links.remove(&id)
    }

    pub(super) fn stop_awaiting(&mut self, now: Instant) {
        self.awaited.retain(|_, until| now < *until);
    }

    pub(super) fn awaited_until(&self) -> Option<Instant> {
        self.awaited.values().copied().min()
    }

    pub(super) fn silent(&self, now: Instant) -> Vec<WrapperId> {
        let silent = self.links.iter().filter(|(_, link)| link.heard + SILENCE <= now);
        silent.map(|(id, _)| *id).collect()
    }

    pub(super) fn address(&self, id: WrapperId) -> SocketAddr {
        self.addresses[&id]
    }

    pub(super) fn listed(&self) -> impl Iterator<Item = (SocketAddr, Option<&Link>)> {
        self.addresses.iter().map(|(id, address)| (*address, self.links.get(id)))
    }

    pub(super) fn preference(&self, id: WrapperId, user: &UserName) -> (u64, u64) {
        self.links.get(&id).map_or((0, 0), |link| link.preference(user))
    }

    pub(super) fn is_claiming(&self, user: &UserName) -> bool {
        self.links.values().any(|link| link.claims.contains(user))
    }

    /// The user's most preferred among those that have a ready instance.
    pub(super) fn best_with_ready(&mut self, user: &UserName) -> Option<(WrapperId, &mut Link)> {
        let able = self.links.iter_mut().filter(|(_, link)| link.claimable() > 0);
        able.max_by_key(|(_, link)| link.preference(user)).map(|(id, link)| (*id, link))
    }

    /// Whether no instance can be had but from a reservation.
    pub(super) fn only_eviction_helps(&self) -> bool {
        self.staying().all(|(_, link)| link.claimable() == 0 && link.capacity.room == 0)
            && self.with_reservations().next().is_some()
    }

    /// Each in turn, of those that have reservations.
    pub(super) fn next_to_plead_with(&mut self) -> Option<WrapperId> {
        let next = self.with_reservations().find(|id| Some(*id) > self.last_pleaded);
        self.last_pleaded = next.or_else(|| self.with_reservations().next());
        self.last_pleaded
    }

    /// Shares out `wanted` starts, and returns the demands that changed. Demand stays where it is
    /// if it can, since moving it would start a second instance for one user.
    pub(super) fn spread(&mut self, wanted: u32) -> Vec<(WrapperId, u32)> {
        if wanted == 0 && self.links.values().all(|link| link.demand == 0) {
            return Vec::new();
        }
        let before: Vec<_> = self.links.values().map(|link| link.demand).collect();
        let mut total = 0;
        for link in self.links.values_mut() {
            link.demand = link.demand.min(link.headroom());
            total += link.demand;
        }
        for _ in wanted..total {
            let asked = self.links.values_mut().filter(|link| link.demand > 0);
            let least_begun = asked.max_by_key(|it| it.demand.saturating_sub(it.capacity.starting));
            least_begun.expect("the demand is somewhere").demand -= 1;
        }
        for _ in total..wanted {
            let able = self.links.values_mut().filter(|link| link.demand < link.headroom());
            match able.max_by_key(|it| (it.capacity.failure.is_none(), it.headroom() - it.demand)) {
                Some(roomiest) => roomiest.demand += 1,
                None => break,
            }
        }
        let changed = self.links.iter().zip(before).filter(|((_, link), old)| link.demand != *old);
        changed.map(|((id, link), _)| (*id, link.demand)).collect()
    }

    fn with_reservations(&self) -> impl Iterator<Item = WrapperId> {
        let able = |link: &Link| link.capacity.reserved > 0 && !link.capacity.draining;
        self.staying().filter(move |(_, link)| able(link)).map(|(id, _)| *id)
    }

    fn staying(&self) -> impl Iterator<Item = (&WrapperId, &Link)> {
        self.links.iter().filter(|(_, link)| !link.terminating)
    }
}
