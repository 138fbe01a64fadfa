//! A router's side: send each connection to its user's instance, and share out the waiting fairly.

mod connections;
mod eviction;
mod ids;
mod outbox;
mod sessions;
mod sources;
mod wrappers;

use std::{
    collections::VecDeque,
    net::SocketAddr,
    time::{Duration, Instant},
};

use standby_proto::{
    UserName,
    pool::{HEARTBEAT, PoolEvent, PoolRequest, Session, Snapshot},
};

use self::{
    connections::{Connections, Phase},
    sessions::Sessions,
    wrappers::Wrappers,
};
pub use self::{
    ids::{ConnectionId, Route, Source, WrapperId},
    outbox::{Action, Counts, Refusal},
    wrappers::Link,
};

const FIRST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);
/// Their pauses outlast the silence after which a dead wrapper's routes are dropped.
const MAX_FAILURES: u8 = 24;
/// How long a plea is given to work before the next is made.
const PLEA_INTERVAL: Duration = Duration::from_millis(50);

/// How much waiting and crowding a dispatcher allows.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// The most connections that wait for an instance.
    pub queue: usize,
    /// The longest that one waits.
    pub queue_deadline: Duration,
    /// The most connections, waiting or routed, that name one user.
    pub connections_per_user: usize,
}

/// One router's view of the wrappers, and its connections.
pub struct Dispatcher {
    limits: Limits,
    wrappers: Wrappers,
    sessions: Sessions,
    connections: Connections,
    /// For whom the last plea was made, and when it counts as unheard.
    plea: Option<(UserName, Instant)>,
    heartbeat_at: Instant,
    counts: Counts,
    actions: VecDeque<Action>,
}

impl Dispatcher {
    pub fn new(now: Instant, limits: Limits) -> Self {
        Self {
            limits,
            wrappers: Wrappers::default(),
            sessions: Sessions::default(),
            connections: Connections::new(limits.queue_deadline),
            plea: None,
            heartbeat_at: now + HEARTBEAT,
            counts: Counts::default(),
            actions: VecDeque::new(),
        }
    }

    /// A hello has named a user. It will be routed or refused, at the queue's deadline at the latest.
    pub fn arrive(&mut self, now: Instant, id: ConnectionId, user: UserName, source: Source) {
        let route = self.sessions.best(&user);
        match self.make_room(now, &user, source, route.is_none()) {
            Ok(()) => {
                self.connections.add(now, id, user, source);
                self.place(now, id, route);
            }
            Err(refusal) => self.actions.push_back(Action::Refuse(id, refusal)),
        }
        self.serve(now);
    }

    /// The instance has closed the connection. It is now the first to give way, so that a client
    /// cannot keep its user's other roles out with connections that the instance has refused.
    pub fn spent(&mut self, id: ConnectionId) {
        self.connections.set_spent(id);
    }

    /// The instance refused the connection, or closed it before its first byte.
    pub fn failed(&mut self, now: Instant, id: ConnectionId) {
        let Some(connection) = self.connections.get(id) else { return };
        let Phase::Routed { route: failed, .. } = connection.phase else { return };
        let (user, source) = (connection.user.clone(), connection.source);
        let late = connection.arrived + self.limits.queue_deadline <= now;
        let failures = self.connections.count_failure(id);
        self.counts.failed_routes += 1;
        let best = self.sessions.best(&user);
        if late || failures == MAX_FAILURES {
            self.refuse(now, id, Refusal::Unreachable);
        } else if best.is_some_and(|best| best.same_instance(&failed)) {
            let mut pause = (FIRST_PAUSE * (1 << (failures - 1))).min(LONGEST_PAUSE);
            self.connections.set_phase(now, id, Phase::Passing);
            // An instance that goes on refusing may have been filled through several routers.
            let routed = |phase| matches!(phase, Phase::Routed { .. });
            if failures > 2
                && let Some(greedy) = self.connections.greediest(&user, source, routed)
            {
                self.refuse(now, greedy, Refusal::Evicted);
                pause /= 8;
            }
            self.connections.set_phase(now, id, Phase::Pausing { until: now + pause, failed });
        } else {
            self.place(now, id, best);
        }
        self.serve(now);
    }

    /// The connection has closed.
    pub fn leave(&mut self, now: Instant, id: ConnectionId) {
        self.connections.remove(now, id);
        self.serve(now);
    }

    /// Lists a wrapper. Connect to it, and pass on its events and each failure.
    pub fn add_wrapper(&mut self, now: Instant, address: SocketAddr) -> WrapperId {
        self.wrappers.add(now, address)
    }

    /// The wrapper has been told to end. It gets no new user, even before it begins to drain.
    pub fn wrapper_terminating(&mut self, now: Instant, wrapper: WrapperId) {
        self.wrappers.terminate(wrapper);
        self.serve(now);
    }

    pub fn remove_wrapper(&mut self, now: Instant, wrapper: WrapperId) {
        self.wrapper_unreachable(now, wrapper);
        self.wrappers.remove(wrapper);
    }

    /// The wrapper's machine does not answer, and so will never close the connections to its
    /// instances. They are closed here, or their clients would wait for minutes.
    pub fn wrapper_unreachable(&mut self, now: Instant, wrapper: WrapperId) {
        self.unlink(now, wrapper);
        for id in self.connections.routed_to(wrapper) {
            self.refuse(now, id, Refusal::Unreachable);
        }
        self.serve(now);
    }

    /// The connection to a wrapper broke or could not be made. What it carries goes on undisturbed.
    pub fn wrapper_lost(&mut self, now: Instant, wrapper: WrapperId) {
        self.unlink(now, wrapper);
        self.serve(now);
    }

    pub fn wrapper_event(&mut self, now: Instant, wrapper: WrapperId, event: PoolEvent) {
        match (event, self.wrappers.links.get_mut(&wrapper)) {
            (PoolEvent::Snapshot(snapshot), _) => self.link(now, wrapper, snapshot),
            (_, None) => {}
            (PoolEvent::Session(session), _) => self.begin_session(now, wrapper, session),
            (PoolEvent::Ended(user), _) => self.set_session(now, &user, wrapper, None),
            (PoolEvent::Evicted(user), _) => self.evict(now, &user, wrapper),
            (PoolEvent::Capacity(capacity), Some(link)) => link.capacity = capacity,
            (PoolEvent::Heartbeat(figures), Some(link)) => link.figures = *figures,
            (PoolEvent::Answered(user, capacity), Some(link)) => {
                link.capacity = capacity;
                link.claims.remove(&user);
                self.review(now, &user);
            }
            (PoolEvent::Plea(plea), _) => {
                let victims = eviction::victims(&self.connections, wrapper, &plea);
                if !victims.is_empty() {
                    self.send(wrapper, PoolRequest::Evict { victims, heir: plea.user });
                }
            }
        }
        if let Some(link) = self.wrappers.links.get_mut(&wrapper) {
            link.heard = now;
        }
        self.serve(now);
    }

    pub fn tick(&mut self, now: Instant) {
        self.wrappers.stop_awaiting(now);
        self.plea.take_if(|(_, unheard)| *unheard <= now);
        for wrapper in self.wrappers.silent(now) {
            self.actions.push_back(Action::HangUp(wrapper));
            self.unlink(now, wrapper);
        }
        if self.heartbeat_at <= now {
            self.heartbeat_at = now + HEARTBEAT;
            for (wrapper, link) in &self.wrappers.links {
                self.actions.push_back(Action::Send(*wrapper, PoolRequest::Demand(link.demand)));
            }
            for (user, Route { wrapper, instance, .. }) in self.sessions.overdue(now) {
                self.send(wrapper, PoolRequest::Retire { user, instance });
            }
        }
        while let Some((_, id)) = self.connections.next_alarm().filter(|(at, _)| *at <= now) {
            let connection = self.connections.get(id).expect("an alarm has a connection");
            if connection.arrived + self.limits.queue_deadline <= now {
                self.refuse(now, id, Refusal::QueueDeadline);
            } else {
                self.place(now, id, self.sessions.best(&connection.user));
            }
        }
        self.serve(now);
    }

    pub fn next_deadline(&self) -> Instant {
        let parts = [
            self.connections.next_alarm().map(|(at, _)| at),
            self.plea.as_ref().map(|(_, unheard)| *unheard),
            self.wrappers.awaited_until(),
        ];
        parts.into_iter().flatten().fold(self.heartbeat_at, Instant::min)
    }

    pub fn poll_action(&mut self) -> Option<Action> {
        self.actions.pop_front()
    }

    /// The session to which a user's next connection would go.
    pub fn lookup(&self, user: &UserName) -> Option<Route> {
        self.sessions.best(user)
    }

    /// Whether some wrapper can serve a login, and it waits for no other's snapshot.
    pub fn is_ready(&self) -> bool {
        // A draining or failing wrapper counts while it has instances, whose users need this router.
        let serves = |pool: &standby_proto::pool::Capacity| {
            pool.ready + pool.reserved + pool.active > 0 || !pool.draining && pool.failure.is_none()
        };
        self.wrappers().any(|(_, link)| link.is_some_and(|link| serves(&link.capacity)))
            && self.wrappers.awaited_until().is_none()
    }

    /// How many connections wait.
    pub fn queued(&self) -> usize {
        self.connections.waiting()
    }

    pub fn wrappers(&self) -> impl Iterator<Item = (SocketAddr, Option<&Link>)> {
        self.wrappers.listed()
    }

    pub fn counts(&self) -> &Counts {
        &self.counts
    }

    /// At a limit, a newcomer gets in only at the expense of a source that has more.
    fn make_room(
        &mut self,
        now: Instant,
        user: &UserName,
        source: Source,
        must_wait: bool,
    ) -> Result<(), Refusal> {
        if self.connections.of(user).len() >= self.limits.connections_per_user {
            let spent = self.connections.spent(user);
            let greedy = spent.or_else(|| self.connections.greediest(user, source, |_| true));
            self.refuse(now, greedy.ok_or(Refusal::Crowded)?, Refusal::Evicted);
        }
        if must_wait && self.queued() >= self.limits.queue {
            let sources = self.connections.sources();
            let greedy = sources.seeker_heavier_than(sources.load(source) + 1);
            self.refuse(now, greedy.ok_or(Refusal::QueueFull)?, Refusal::Evicted);
        }
        Ok(())
    }

    /// Routes a connection to its user's `best` session, or has it wait for one.
    fn place(&mut self, now: Instant, id: ConnectionId, best: Option<Route>) {
        let Some(connection) = self.connections.get(id) else { return };
        let phase = match best {
            Some(route) => {
                let mut address = self.wrappers.address(route.wrapper);
                address.set_port(route.port);
                self.actions.push_back(Action::Route(id, address));
                Phase::Routed { route, holding: !route.active }
            }
            None if self.wrappers.is_claiming(&connection.user) => Phase::Claiming,
            None => Phase::Seeking { since: now },
        };
        self.connections.set_phase(now, id, phase);
    }

    /// Brings a user's connections up to date with the user's sessions and claims.
    fn review(&mut self, now: Instant, user: &UserName) {
        let best = self.sessions.best(user);
        let mut counted = false;
        for id in self.connections.of(user).to_vec() {
            match self.connections.get(id).expect("a listed connection").phase {
                Phase::Routed { route, .. } => {
                    let current = self.sessions.at(user, route.wrapper);
                    let holding = current.is_some_and(|it| it.same_instance(&route) && !it.active);
                    self.connections.set_phase(now, id, Phase::Routed { route, holding });
                }
                Phase::Pausing { failed, .. }
                    if best.is_some_and(|best| best.same_instance(&failed)) => {}
                Phase::Seeking { .. } | Phase::Claiming if best.is_some() => {
                    self.place(now, id, best);
                    let connection = self.connections.get(id).expect("just placed");
                    self.counts.waits.record(now - connection.arrived);
                    if !std::mem::replace(&mut counted, true) {
                        self.counts.cold += u64::from(connection.cold);
                        self.counts.warm += u64::from(!connection.cold);
                    }
                }
                _ => self.place(now, id, best),
            }
        }
    }

    /// Every change ends here: claim what is ready, ask for more, and plead if there can be no more.
    fn serve(&mut self, now: Instant) {
        if self.wrappers.awaited_until().is_some() {
            return;
        }
        while let Some(id) = self.connections.sources().next_to_serve() {
            let user = self.connections.get(id).expect("a listed connection").user.clone();
            let Some((wrapper, link)) = self.wrappers.best_with_ready(&user) else { break };
            link.claims.insert(user.clone());
            // Lowered first, or the wrapper would start another instance for the same user.
            if link.demand > 0 {
                link.demand -= 1;
                self.actions.push_back(Action::Send(wrapper, PoolRequest::Demand(link.demand)));
            }
            self.review(now, &user);
            self.send(wrapper, PoolRequest::Claim(user));
        }
        for (wrapper, demand) in self.wrappers.spread(self.connections.seeking_users()) {
            self.send(wrapper, PoolRequest::Demand(demand));
        }
        if self.plea.is_none()
            && let Some(plea) = eviction::plea(&self.connections)
            && self.wrappers.only_eviction_helps()
            && let Some(wrapper) = self.wrappers.next_to_plead_with()
        {
            self.plea = Some((plea.user.clone(), now + PLEA_INTERVAL));
            self.send(wrapper, PoolRequest::Plead(plea));
        }
    }

    fn link(&mut self, now: Instant, wrapper: WrapperId, snapshot: Snapshot) {
        self.unlink(now, wrapper);
        if !self.wrappers.link(now, wrapper, &snapshot) {
            return self.actions.push_back(Action::HangUp(wrapper));
        }
        for session in snapshot.sessions {
            self.begin_session(now, wrapper, session);
        }
    }

    fn unlink(&mut self, now: Instant, wrapper: WrapperId) {
        let Some(link) = self.wrappers.unlink(wrapper) else { return };
        for user in self.sessions.users_at(wrapper) {
            self.set_session(now, &user, wrapper, None);
        }
        link.claims.iter().for_each(|user| self.review(now, user));
    }

    fn begin_session(&mut self, now: Instant, wrapper: WrapperId, session: Session) {
        let Session { user, instance, port, active } = session;
        self.plea.take_if(|(pleader, _)| *pleader == user);
        self.set_session(now, &user, wrapper, Some(Route { wrapper, instance, port, active }));
    }

    fn evict(&mut self, now: Instant, user: &UserName, wrapper: WrapperId) {
        for id in self.connections.of(user).to_vec() {
            let phase = self.connections.get(id).expect("a listed connection").phase;
            if matches!(phase, Phase::Routed { route, holding: true } if route.wrapper == wrapper) {
                self.refuse(now, id, Refusal::Evicted);
            }
        }
        self.set_session(now, user, wrapper, None);
    }

    fn set_session(&mut self, now: Instant, user: &UserName, at: WrapperId, route: Option<Route>) {
        self.sessions.set(now, user, at, route, |id| self.wrappers.preference(id, user));
        self.review(now, user);
    }

    fn refuse(&mut self, now: Instant, id: ConnectionId, refusal: Refusal) {
        self.connections.remove(now, id);
        self.actions.push_back(Action::Refuse(id, refusal));
    }

    fn send(&mut self, wrapper: WrapperId, request: PoolRequest) {
        self.actions.push_back(Action::Send(wrapper, request));
    }
}
