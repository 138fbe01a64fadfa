//! How many instances there should be, and the starts and stops that get there.

use std::time::{Duration, Instant};

use standby_proto::pool::Capacity;

use super::{
    backoff::Backoff,
    forecast::{Forecast, REFILL_DELAY},
    lifecycle::Lifecycle,
    outbox::Action,
    roster::{START_DEADLINE, State},
};
use crate::Strategy;

const LONGEST_START: Duration = Duration::from_secs(120);
/// A surplus must last this long before it is stopped: the claims for it may be on their way.
const SURPLUS_GRACE: Duration = Duration::from_secs(1);

/// The bounds within which a pool sizes itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Size {
    /// The fewest ready instances that [`Strategy::Standby`] keeps, as far as `max` allows.
    pub standby: u32,
    /// The most processes, in any state.
    pub max: u32,
}

pub(super) struct Supply {
    pub(super) strategy: Strategy,
    pub(super) size: Size,
    pub(super) forecast: Forecast,
    pub(super) backoff: Backoff,
    pub(super) trouble: Option<String>,
    pub(super) draining: bool,
    pub(super) drain_deadline: Option<Instant>,
    /// The deadline that a start last missed, until one succeeds.
    pub(super) missed: Duration,
    shrink_at: Option<Instant>,
    refill_at: Option<Instant>,
}

impl Supply {
    pub(super) fn new(strategy: Strategy, size: Size) -> Self {
        Self {
            strategy,
            size,
            forecast: Forecast::default(),
            backoff: Backoff::default(),
            trouble: None,
            draining: false,
            drain_deadline: None,
            missed: Duration::ZERO,
            shrink_at: None,
            refill_at: None,
        }
    }

    /// A user has taken a spare.
    pub(super) fn taken(&mut self, now: Instant) {
        self.forecast.arrived(now);
        self.refill_at.get_or_insert(now + REFILL_DELAY);
    }

    pub(super) fn started(&mut self, took: Duration) {
        self.forecast.started(took);
        self.backoff.succeeded();
        self.missed = Duration::ZERO;
    }

    /// It is short, so that waiting users soon go elsewhere. It stretches with the starts measured
    /// here, and doubles after a miss, so that a slow platform still gets going.
    pub(super) fn start_deadline(&self) -> Duration {
        (self.forecast.start_time() * 5).max(self.missed * 2).clamp(START_DEADLINE, LONGEST_START)
    }

    pub(super) fn next_deadline(&self) -> Option<Instant> {
        let parts = [
            self.forecast.next_deadline(),
            self.backoff.next_deadline(),
            self.drain_deadline,
            self.shrink_at,
            self.refill_at,
        ];
        parts.into_iter().flatten().min()
    }

    pub(super) fn capacity(&self, life: &Lifecycle) -> Capacity {
        let count = |state| life.roster.count(state);
        let free = self.size.max.saturating_sub(life.roster.total());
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
            trouble: self.trouble.clone(),
        }
    }

    pub(super) fn adjust(&mut self, now: Instant, life: &mut Lifecycle) {
        if self.draining {
            return self.wind_down(now, life);
        }
        life.house_residents(now);
        let (target, roster) = (self.target(life), &life.roster);
        let (starting, ready) = (roster.count(State::Starting), roster.count(State::Ready));
        let free = self.size.max.saturating_sub(roster.total());
        self.refill_at.take_if(|at| *at <= now || ready == 0 || life.outbox.demand() > 0);
        let lacking =
            if self.refill_at.is_some() { 0 } else { target.saturating_sub(starting + ready) };
        for _ in 0..lacking.min(free).min(self.backoff.allowance(starting)) {
            let id = life.roster.add(now);
            life.outbox.push(Action::Start(id));
        }
        if ready <= target {
            self.shrink_at = None;
        } else if *self.shrink_at.get_or_insert(now + SURPLUS_GRACE) <= now {
            self.shrink_at = None;
            let surplus = life.roster.in_state(State::Ready).skip(target as usize);
            surplus.collect::<Vec<_>>().into_iter().for_each(|id| life.stop(now, id));
        }
    }

    fn wind_down(&mut self, now: Instant, life: &mut Lifecycle) {
        (self.shrink_at, self.refill_at) = (None, None);
        while let Some(id) = life.roster.oldest(State::Starting) {
            life.kill(now, id);
        }
        let ending: &[State] = match self.drain_deadline.take_if(|deadline| *deadline <= now) {
            Some(_) => &[State::Ready, State::Reserved, State::Active],
            None => &[State::Ready],
        };
        for state in ending {
            while let Some(id) = life.roster.oldest(*state) {
                life.stop(now, id);
            }
        }
    }

    /// How many instances should be ready or starting.
    fn target(&self, life: &Lifecycle) -> u32 {
        let wanted = match self.strategy {
            Strategy::Trivial => life.unhoused(),
            _ => self.spares().saturating_add(life.outbox.demand()),
        };
        // Routers send no demand to a failing pool, so it has to find out for itself that it is well.
        let probe = u32::from(self.backoff.failure().is_some());
        let roster = &life.roster;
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
