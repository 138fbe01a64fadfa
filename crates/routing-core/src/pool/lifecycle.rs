//! Moves instances from state to state, and tells routers of each session that begins or ends.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use standby_proto::{
    UserName,
    instance::Order,
    pool::{InstanceId, PoolEvent, Session},
};

use super::{
    outbox::{Action, Outbox},
    roster::{Due, Roster, State},
};

/// Long enough for most handshakes, so that a full pool still gets work done.
const EVICTABLE_AFTER: Duration = Duration::from_millis(250);
/// An evicted reservation that lasts this long is held by a connection that no router will close.
const RELEASE_DEADLINE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Lifecycle {
    pub(super) roster: Roster,
    pub(super) outbox: Outbox,
    /// The sessions that routers know of.
    sessions: BTreeMap<UserName, InstanceId>,
    residents: BTreeSet<UserName>,
    /// The residents who have no session.
    unhoused: BTreeSet<UserName>,
}

impl Lifecycle {
    /// Gives a ready instance to a user who has none here. Returns whether it did.
    pub(super) fn reserve(&mut self, now: Instant, id: InstanceId, user: UserName) -> bool {
        if self.sessions.contains_key(&user) {
            return false;
        }
        let resident = self.residents.contains(&user);
        self.roster.enter(now, id, State::Reserved);
        let instance = self.roster.at(id);
        (instance.user, instance.resident) = (Some(user.clone()), resident);
        // The instance must hear first, or it would turn away the connection that a router sends.
        self.outbox.push(Action::Order(id, Order::Reserve { user, resident }));
        self.show(id);
        true
    }

    /// Makes a reserved instance ready again, and returns the user to whom it was promised.
    pub(super) fn release(&mut self, now: Instant, id: InstanceId) -> Option<UserName> {
        self.hide(id, PoolEvent::Ended);
        let instance = self.roster.at(id);
        (instance.user, instance.resident) = (None, false);
        let heir = instance.heir.take();
        self.roster.enter(now, id, State::Ready);
        heir
    }

    pub(super) fn activate(&mut self, now: Instant, id: InstanceId) {
        self.roster.enter(now, id, State::Active);
        let user = self.roster.at(id).user.as_ref().expect("a reserved instance has a user");
        if self.sessions.get(user).is_some_and(|shown| *shown != id) {
            // The handshake outran an eviction, and the user has been given another since.
            self.stop(now, id);
        } else {
            self.show(id);
        }
    }

    pub(super) fn evict(&mut self, now: Instant, victims: &[UserName], heir: UserName) {
        // Several routers may answer one plea.
        let promised = |id| self.roster.get(id).is_some_and(|it| it.heir.as_ref() == Some(&heir));
        if self.sessions.contains_key(&heir) || self.roster.in_state(State::Reserved).any(promised)
        {
            return;
        }
        let victim = victims.iter().filter_map(|user| self.session_of(user)).find(|id| {
            self.roster.get(*id).is_some_and(|it| {
                it.state() == State::Reserved && !it.resident && it.since + EVICTABLE_AFTER <= now
            })
        });
        if let Some(id) = victim {
            self.hide(id, PoolEvent::Evicted);
            self.roster.at(id).heir = Some(heir);
            self.roster.set_alarm(id, Some((now + RELEASE_DEADLINE, Due::Stop)));
        }
    }

    pub(super) fn leave(&mut self, now: Instant, id: InstanceId) {
        if self.roster.at(id).state() != State::Leaving {
            self.hide(id, PoolEvent::Ended);
            self.roster.enter(now, id, State::Leaving);
        }
    }

    pub(super) fn stop(&mut self, now: Instant, id: InstanceId) {
        self.leave(now, id);
        self.outbox.push(Action::Order(id, Order::Stop));
    }

    pub(super) fn kill(&mut self, now: Instant, id: InstanceId) {
        self.leave(now, id);
        self.outbox.push(Action::Kill(id));
    }

    pub(super) fn set_residents(&mut self, now: Instant, residents: BTreeSet<UserName>) {
        let former = std::mem::replace(&mut self.residents, residents);
        let gone: Vec<_> =
            former.difference(&self.residents).filter_map(|user| self.session_of(user)).collect();
        gone.into_iter().for_each(|id| self.stop(now, id));
        let unhoused = self.residents.iter().filter(|user| !self.sessions.contains_key(user));
        self.unhoused = unhoused.cloned().collect();
    }

    pub(super) fn house_residents(&mut self, now: Instant) {
        while let Some(id) = self.roster.oldest(State::Ready)
            && let Some(user) = self.unhoused.pop_first()
        {
            self.reserve(now, id, user);
        }
    }

    pub(super) fn unhoused(&self) -> u32 {
        self.unhoused.len() as u32
    }

    pub(super) fn session_of(&self, user: &UserName) -> Option<InstanceId> {
        self.sessions.get(user).copied()
    }

    pub(super) fn sessions(&self) -> Vec<Session> {
        self.sessions.values().map(|id| self.describe(*id)).collect()
    }

    fn show(&mut self, id: InstanceId) {
        let session = self.describe(id);
        self.unhoused.remove(&session.user);
        self.sessions.insert(session.user.clone(), id);
        self.outbox.broadcast(PoolEvent::Session(session));
    }

    fn hide(&mut self, id: InstanceId, event: fn(UserName) -> PoolEvent) {
        let Some(user) = self.roster.at(id).user.clone() else { return };
        if self.session_of(&user) == Some(id) {
            self.sessions.remove(&user);
            self.unhoused.extend(self.residents.get(&user).cloned());
            self.outbox.broadcast(event(user));
        }
    }

    fn describe(&self, id: InstanceId) -> Session {
        let instance = self.roster.get(id).expect("a session's instance is listed");
        Session {
            user: instance.user.clone().expect("a session has a user"),
            instance: id,
            port: instance.port,
            active: instance.state() == State::Active,
        }
    }
}
