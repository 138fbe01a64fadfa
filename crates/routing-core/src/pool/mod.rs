//! A wrapper's side: keep the right number of instances, and give each to at most one user.

mod backoff;
mod forecast;
mod lifecycle;
mod outbox;
mod roster;
mod supply;

use std::time::{Duration, Instant};

use standby_proto::{
    UserName,
    instance::{Order, Report},
    pool::{Capacity, Figures, HEARTBEAT, InstanceId, PoolEvent, PoolRequest, Snapshot},
};

use self::{
    lifecycle::Lifecycle,
    outbox::Follower,
    roster::{Due, EXIT_DEADLINE},
    supply::Supply,
};
pub use self::{
    outbox::{Action, RouterId},
    roster::State,
    supply::Size,
};
use crate::Strategy;

const PONG_DEADLINE: Duration = Duration::from_secs(10);
/// The most that a leaving instance gets for saving its user's data.
const LONGEST_FINISH: Duration = Duration::from_secs(3600);
/// An instance that dies this soon, with no client to blame, did not really start.
const INFANCY: Duration = Duration::from_secs(1);

/// One wrapper's instances.
pub struct Pool {
    name: String,
    run: u64,
    life: Lifecycle,
    supply: Supply,
    figures: Figures,
    /// What routers were last told.
    told: Capacity,
    heartbeat_at: Instant,
}

impl Pool {
    /// `run` must differ from that of every other pool, past or present.
    pub fn new(now: Instant, name: String, run: u64, strategy: Strategy, size: Size) -> Self {
        let mut pool = Self {
            name,
            run,
            life: Lifecycle::default(),
            supply: Supply::new(strategy, size),
            figures: Figures::default(),
            told: Capacity::default(),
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
                self.supply.adjust(now, &mut self.life);
                let answer = PoolEvent::Answered(user, self.capacity());
                self.life.outbox.push(Action::Tell(router, answer));
            }
            PoolRequest::Plead(plea) => self.life.outbox.broadcast(PoolEvent::Plea(plea)),
            PoolRequest::Evict { .. } if self.supply.draining => {}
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
                self.supply.started(now - instance.since);
                self.figures.starts.record(now - instance.since);
                self.life.roster.at(id).port = port;
                self.life.roster.enter(now, id, State::Ready);
            }
            (Report::Failed(reason), State::Starting | State::Ready) => {
                self.start_failed(now, &reason);
                self.life.leave(now, id);
            }
            (Report::Failed(reason), _) => self.supply.trouble = Some(backoff::printable(&reason)),
            (Report::Finishing(needed), State::Leaving) => {
                let deadline = instance.since + EXIT_DEADLINE + needed.min(LONGEST_FINISH);
                self.life.roster.set_alarm(id, Some((deadline, Due::Kill)));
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
        self.supply.size = size;
        self.settle(now);
    }

    /// Says whose instances [`Strategy::Trivial`] keeps. The other strategies have no residents.
    pub fn set_residents(&mut self, now: Instant, users: Vec<UserName>) {
        if self.supply.strategy == Strategy::Trivial {
            self.life.set_residents(now, users.into_iter().collect());
            self.settle(now);
        }
    }

    /// Takes no new users, and stops the sessions that remain at `deadline` or at an earlier one.
    pub fn drain(&mut self, now: Instant, deadline: Instant) {
        self.supply.draining = true;
        self.supply.drain_deadline =
            Some(self.supply.drain_deadline.map_or(deadline, |at| at.min(deadline)));
        self.settle(now);
    }

    /// Undoes [`Pool::drain`].
    pub fn resume(&mut self, now: Instant) {
        (self.supply.draining, self.supply.drain_deadline) = (false, None);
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
        self.supply.forecast.forget(now);
        self.supply.backoff.tick(now);
        self.settle(now);
    }

    pub fn next_deadline(&self) -> Instant {
        let parts = [self.life.roster.next_deadline(), self.supply.next_deadline()];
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
        let settled = starting == 0 && self.supply.backoff.failure().is_none();
        let some_started =
            self.supply.strategy != Strategy::Trivial && ready + reserved + active > 0;
        !self.supply.draining && (settled || some_started)
    }

    pub fn capacity(&self) -> Capacity {
        self.supply.capacity(&self.life)
    }

    pub fn size(&self) -> Size {
        self.supply.size
    }

    pub fn figures(&self) -> &Figures {
        &self.figures
    }

    fn grant(&mut self, now: Instant, id: InstanceId, user: UserName) {
        if !self.supply.draining && self.life.reserve(now, id, user) {
            self.supply.taken(now);
        }
    }

    fn give_up_start(&mut self, now: Instant, id: InstanceId) {
        let allowed = self.supply.start_deadline();
        let deadline = self.life.roster.at(id).since + allowed;
        if now < deadline {
            return self.life.roster.set_alarm(id, Some((deadline, Due::GiveUp)));
        }
        self.supply.missed = allowed;
        self.start_failed(
            now,
            &format!("the instance was not ready after {} s", allowed.as_secs()),
        );
        self.life.kill(now, id);
    }

    fn start_failed(&mut self, now: Instant, reason: &str) {
        self.figures.failed_starts += 1;
        self.supply.backoff.failed(now, reason);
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
        self.supply.adjust(now, &mut self.life);
        let capacity = self.capacity();
        if capacity != self.told {
            self.told = capacity.clone();
            self.life.outbox.broadcast(PoolEvent::Capacity(capacity));
        }
    }
}
