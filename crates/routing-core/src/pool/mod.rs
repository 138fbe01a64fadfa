//! A wrapper's side: keep the right number of instances, and give each to at most one user.

mod backoff;
mod forecast;
mod lifecycle;
mod outbox;
mod roster;

use std::time::{Duration, Instant};

use standby_proto::{
    UserName,
    instance::{Order, Report},
    pool::{Capacity, Figures, HEARTBEAT, InstanceId, PoolEvent, PoolRequest, Snapshot},
};

use self::{
    backoff::Backoff,
    forecast::Forecast,
    lifecycle::Lifecycle,
    outbox::Follower,
    roster::{Due, START_DEADLINE},
};
pub use self::{
    outbox::{Action, RouterId},
    roster::State,
};
use crate::Strategy;

const LONGEST_START: Duration = Duration::from_secs(120);
const PONG_DEADLINE: Duration = Duration::from_secs(10);
/// A surplus must last this long before it is stopped: the claims for it may be on their way.
const SURPLUS_GRACE: Duration = Duration::from_secs(1);
/// An instance that dies this soon, with no client to blame, did not really start.
const INFANCY: Duration = Duration::from_secs(1);

/// The bounds within which a pool sizes itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Size {
    /// The fewest ready instances that [`Strategy::Standby`] keeps, as far as `max` allows.
    pub standby: u32,
    /// The most processes, in any state.
    pub max: u32,
}

/// One wrapper's instances.
pub struct Pool {
    name: String,
    run: u64,
    strategy: Strategy,
    size: Size,
    life: Lifecycle,
    forecast: Forecast,
    backoff: Backoff,
    /// The deadline that a start last missed, until one succeeds.
    missed: Duration,
    figures: Figures,
    /// What routers were last told.
    told: Capacity,
    draining: bool,
    drain_deadline: Option<Instant>,
    shrink_at: Option<Instant>,
    heartbeat_at: Instant,
}

impl Pool {
    /// `run` must differ from that of every other pool, past or present.
    pub fn new(now: Instant, name: String, run: u64, strategy: Strategy, size: Size) -> Self {
        let mut pool = Self {
            name,
            run,
            strategy,
            size,
            life: Lifecycle::default(),
            forecast: Forecast::default(),
            backoff: Backoff::default(),
            missed: Duration::ZERO,
            figures: Figures::default(),
            told: Capacity::default(),
            draining: false,
            drain_deadline: None,
            shrink_at: None,
            heartbeat_at: now + HEARTBEAT,
        };
        pool.settle(now);
        pool
    }

    pub fn router_joined(&mut self, now: Instant, router: RouterId) {
        let snapshot = Snapshot {
            name: self.name.clone(),
            run: self.run,
            sessions: self.life.sessions(),
            capacity: self.capacity(),
        };
        self.life.outbox.routers.insert(router, Follower { heard: now, demand: 0 });
        self.life.outbox.push(Action::Tell(router, PoolEvent::Snapshot(snapshot)));
    }

    pub fn router_left(&mut self, now: Instant, router: RouterId) {
        self.life.outbox.routers.remove(&router);
        self.settle(now);
    }

    pub fn request(&mut self, now: Instant, router: RouterId, request: PoolRequest) {
        let Some(follower) = self.life.outbox.routers.get_mut(&router) else { return };
        follower.heard = now;
        match request {
            PoolRequest::Demand(demand) => follower.demand = demand,
            PoolRequest::Claim(user) => {
                if let Some(id) = self.life.roster.oldest(State::Ready) {
                    self.grant(now, id, user.clone());
                }
                self.resupply(now);
                let answer = PoolEvent::Answered(user, self.capacity());
                self.life.outbox.push(Action::Tell(router, answer));
            }
            PoolRequest::Plead(plea) => self.life.outbox.broadcast(PoolEvent::Plea(plea)),
            PoolRequest::Evict { .. } if self.draining => {}
            PoolRequest::Evict { victims, heir } => self.life.evict(now, &victims, heir),
            PoolRequest::Retire { user, instance } => {
                // A resident would only be started again.
                if self.life.session_of(&user) == Some(instance)
                    && !self.life.roster.at(instance).resident
                {
                    self.life.stop(now, instance);
                }
            }
        }
        self.settle(now);
    }

    /// Takes an instance's report. One that makes no sense in its state changes nothing.
    pub fn report(&mut self, now: Instant, id: InstanceId, report: Report) {
        let Some(instance) = self.life.roster.get(id) else { return };
        match (report, instance.state()) {
            (Report::Ready { port }, State::Starting) => {
                self.forecast.started(now - instance.since);
                self.figures.starts.record(now - instance.since);
                self.backoff.succeeded();
                self.missed = Duration::ZERO;
                self.life.roster.at(id).port = port;
                self.life.roster.enter(now, id, State::Ready);
            }
            (Report::Failed(reason), State::Starting) => {
                self.start_failed(now, &reason);
                self.life.leave(now, id);
            }
            (Report::Leaving, State::Starting) => {
                self.start_failed(now, "the instance left before it was ready");
                self.life.leave(now, id);
            }
            (Report::Released, State::Reserved) => {
                if let Some(heir) = self.life.release(now, id) {
                    self.grant(now, id, heir);
                }
            }
            (Report::Active, State::Reserved) => self.life.activate(now, id),
            (Report::Leaving, _) => self.life.leave(now, id),
            (Report::Sync, _) => self.life.outbox.push(Action::Order(id, Order::Synced)),
            (Report::Pong, _) => self.life.roster.answered_ping(now, id),
            (Report::Committed(took), _) => self.figures.commits.record(took),
            _ => {}
        }
        self.settle(now);
    }

    /// The instance's control connection has closed, so its process is ending.
    pub fn disconnected(&mut self, now: Instant, id: InstanceId) {
        // A failed start is left to `exited`, which can say more.
        if self.life.roster.get(id).is_some_and(|it| it.state() != State::Starting) {
            self.lose(now, id, "the instance ended as soon as it was ready");
            self.settle(now);
        }
    }

    /// The process has gone. `how` is shown as the reason if this was a failed start.
    pub fn exited(&mut self, now: Instant, id: InstanceId, how: &str) {
        if self.life.roster.get(id).is_some() {
            self.lose(now, id, how);
            self.life.roster.remove(id);
            self.settle(now);
        }
    }

    /// Lowering `max` ends no session: the pool shrinks as they finish.
    pub fn resize(&mut self, now: Instant, size: Size) {
        self.size = size;
        self.settle(now);
    }

    /// Says whose instances [`Strategy::Trivial`] keeps. The other strategies have no residents.
    pub fn set_residents(&mut self, now: Instant, users: Vec<UserName>) {
        if self.strategy == Strategy::Trivial {
            self.life.set_residents(now, users.into_iter().collect());
            self.settle(now);
        }
    }

    /// Takes no new users, and stops the sessions that remain at `deadline` or at an earlier one.
    pub fn drain(&mut self, now: Instant, deadline: Instant) {
        self.draining = true;
        self.drain_deadline = Some(self.drain_deadline.map_or(deadline, |at| at.min(deadline)));
        self.settle(now);
    }

    /// Undoes [`Pool::drain`].
    pub fn resume(&mut self, now: Instant) {
        (self.draining, self.drain_deadline) = (false, None);
        self.settle(now);
    }

    pub fn tick(&mut self, now: Instant) {
        while let Some((id, due)) = self.life.roster.pop_due(now) {
            match due {
                Due::Ping => {
                    self.life.outbox.push(Action::Order(id, Order::Ping));
                    self.life.roster.set_alarm(id, Some((now + PONG_DEADLINE, Due::Kill)));
                }
                Due::Stop => self.life.stop(now, id),
                Due::GiveUp => self.give_up_start(now, id),
                Due::Kill => {
                    self.figures.hangs += 1;
                    self.life.kill(now, id);
                }
            }
        }
        if self.heartbeat_at <= now {
            self.heartbeat_at = now + HEARTBEAT;
            self.life.outbox.hang_up_on_silent(now);
            self.life.outbox.broadcast(PoolEvent::Heartbeat(Box::new(self.figures.clone())));
        }
        self.forecast.forget(now);
        self.backoff.tick(now);
        self.settle(now);
    }

    pub fn next_deadline(&self) -> Instant {
        let parts = [
            self.life.roster.next_deadline(),
            self.forecast.next_deadline(),
            self.backoff.next_deadline(),
            self.drain_deadline,
            self.shrink_at,
        ];
        parts.into_iter().flatten().fold(self.heartbeat_at, Instant::min)
    }

    pub fn poll_action(&mut self) -> Option<Action> {
        self.life.outbox.actions.pop_front()
    }

    /// An instance's state, and the user for whom it is reserved or was last active.
    pub fn instance(&self, id: InstanceId) -> Option<(State, Option<&UserName>)> {
        self.life.roster.get(id).map(|instance| (instance.state(), instance.user.as_ref()))
    }

    /// Whether the pool has shown that it can serve a login, or has had no reason to try.
    pub fn is_serving(&self) -> bool {
        let Capacity { starting, ready, reserved, active, .. } = self.told;
        let settled = starting == 0 && self.backoff.failure().is_none();
        let some_started = self.strategy != Strategy::Trivial && ready + reserved + active > 0;
        !self.draining && (settled || some_started)
    }

    pub fn capacity(&self) -> Capacity {
        let count = |state| self.life.roster.count(state);
        let free = self.size.max.saturating_sub(self.life.roster.total());
        let room = match self.backoff.failure() {
            _ if self.draining || self.strategy == Strategy::Trivial => 0,
            Some(_) => free.min(self.backoff.allowance(count(State::Starting))),
            None => free,
        };
        Capacity {
            starting: count(State::Starting),
            ready: count(State::Ready),
            reserved: count(State::Reserved),
            active: count(State::Active),
            leaving: count(State::Leaving),
            spares: self.spares(),
            room,
            max: self.size.max,
            draining: self.draining,
            failure: self.backoff.failure().map(str::to_owned),
        }
    }

    pub fn size(&self) -> Size {
        self.size
    }

    pub fn figures(&self) -> &Figures {
        &self.figures
    }

    fn grant(&mut self, now: Instant, id: InstanceId, user: UserName) {
        if !self.draining && self.life.reserve(now, id, user) {
            self.forecast.arrived(now);
        }
    }

    /// The deadline is short, so that waiting users soon go elsewhere. It stretches with the starts
    /// measured here, and doubles after a miss, so that a slow platform still gets going.
    fn give_up_start(&mut self, now: Instant, id: InstanceId) {
        let patience = (self.forecast.start_time() * 5)
            .max(self.missed * 2)
            .clamp(START_DEADLINE, LONGEST_START);
        let deadline = self.life.roster.at(id).since + patience;
        if now < deadline {
            return self.life.roster.set_alarm(id, Some((deadline, Due::GiveUp)));
        }
        self.missed = patience;
        self.start_failed(
            now,
            &format!("the instance was not ready after {} s", patience.as_secs()),
        );
        self.life.kill(now, id);
    }

    fn start_failed(&mut self, now: Instant, reason: &str) {
        self.figures.failed_starts += 1;
        self.backoff.failed(now, reason);
    }

    fn lose(&mut self, now: Instant, id: InstanceId, how: &str) {
        let instance = self.life.roster.at(id);
        let young = now < instance.since + INFANCY;
        match instance.state() {
            State::Leaving => {}
            State::Starting => self.start_failed(now, how),
            state if young && (state == State::Ready || instance.resident) => {
                self.start_failed(now, how);
            }
            _ => self.figures.crashes += 1,
        }
        self.life.leave(now, id);
    }

    /// Every change ends here.
    fn settle(&mut self, now: Instant) {
        self.resupply(now);
        let capacity = self.capacity();
        if capacity != self.told {
            self.told = capacity.clone();
            self.life.outbox.broadcast(PoolEvent::Capacity(capacity));
        }
    }

    fn resupply(&mut self, now: Instant) {
        if self.draining {
            return self.wind_down(now);
        }
        self.life.house_residents(now);
        let (target, roster) = (self.target(), &self.life.roster);
        let (starting, ready) = (roster.count(State::Starting), roster.count(State::Ready));
        let free = self.size.max.saturating_sub(roster.total());
        let lacking = target.saturating_sub(starting + ready);
        for _ in 0..lacking.min(free).min(self.backoff.allowance(starting)) {
            let id = self.life.roster.add(now);
            self.life.outbox.push(Action::Start(id));
        }
        if ready <= target {
            self.shrink_at = None;
        } else if *self.shrink_at.get_or_insert(now + SURPLUS_GRACE) <= now {
            self.shrink_at = None;
            let surplus = self.life.roster.in_state(State::Ready).skip(target as usize);
            surplus.collect::<Vec<_>>().into_iter().for_each(|id| self.life.stop(now, id));
        }
    }

    fn wind_down(&mut self, now: Instant) {
        self.shrink_at = None;
        while let Some(id) = self.life.roster.oldest(State::Starting) {
            self.life.kill(now, id);
        }
        let ending: &[State] = match self.drain_deadline.take_if(|deadline| *deadline <= now) {
            Some(_) => &[State::Ready, State::Reserved, State::Active],
            None => &[State::Ready],
        };
        for state in ending {
            while let Some(id) = self.life.roster.oldest(*state) {
                self.life.stop(now, id);
            }
        }
    }

    /// How many instances should be ready or starting.
    fn target(&self) -> u32 {
        let wanted = match self.strategy {
            Strategy::Trivial => self.life.unhoused(),
            _ => self.spares().saturating_add(self.life.outbox.demand()),
        };
        // Routers send no demand to a failing pool, so it has to find out for itself that it is well.
        let probe = u32::from(self.backoff.failure().is_some());
        let roster = &self.life.roster;
        let in_use = roster.count(State::Reserved) + roster.count(State::Active);
        wanted.max(probe).min(self.size.max.saturating_sub(in_use))
    }

    fn spares(&self) -> u32 {
        match self.strategy {
            Strategy::Standby if !self.draining => {
                self.forecast.spares().max(self.size.standby).min(self.size.max)
            }
            _ => 0,
        }
    }
}
