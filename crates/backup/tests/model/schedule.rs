//! Virtual time. One thread runs at a time, and the seed decides which, and what befalls each call.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{
        Arc, Condvar, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use crate::world::World;

/// No process starts later than this.
const LENGTH: Duration = Duration::from_secs(25);

/// The longest pause between its processes, in milliseconds, and what each does.
pub(crate) type Role = (u64, Box<dyn Fn(&Actor) + Send>);
type Late = Box<dyn FnOnce(&mut World) + Send>;

pub(crate) struct Schedule {
    state: Mutex<State>,
    turn: Condvar,
}

struct State {
    world: World,
    random: fastrand::Rng,
    end: Duration,
    /// When each thread wakes. The first runs.
    threads: BTreeSet<(Duration, usize)>,
    late: BTreeMap<(Duration, u64), Late>,
}

/// One process. Once it is killed, its calls fail and do nothing.
#[derive(Clone)]
pub(crate) struct Actor {
    schedule: Arc<Schedule>,
    /// `None` once the faults are over.
    place: Option<usize>,
    /// Only such a one is killed, or left without an answer. The others show what that has led to.
    is_unlucky: bool,
    is_dead: Arc<AtomicBool>,
}

/// No answer came. The call may have taken effect, or may yet.
pub(crate) struct Silence;

impl Schedule {
    pub(crate) fn new(seed: u64, world: World) -> Arc<Self> {
        let (random, end) = (fastrand::Rng::with_seed(seed), world.now + LENGTH);
        let state = State { world, random, end, threads: BTreeSet::new(), late: BTreeMap::new() };
        Arc::new(Self { state: state.into(), turn: Condvar::new() })
    }

    pub(crate) fn enlist(&self) -> usize {
        let mut state = self.lock();
        let (now, place) = (state.world.now, state.threads.len());
        state.threads.insert((now, place));
        place
    }

    /// Runs `role` as one process after another.
    pub(crate) fn play(self: &Arc<Self>, place: usize, (longest_pause_ms, role): Role) {
        let _exit = Exit(self, place);
        drop(self.wait_for_turn(self.lock(), place));
        loop {
            let mut state = self.lock();
            let pause = Duration::from_millis(state.random.u64(..longest_pause_ms));
            state = self.sleep(state, place, pause);
            if state.world.now > state.end {
                return;
            }
            let is_unlucky = state.random.u8(..3) == 0;
            drop(state);
            role(&Actor {
                schedule: self.clone(),
                place: Some(place),
                is_unlucky,
                is_dead: Arc::default(),
            });
        }
    }

    /// Lets all that is late arrive, and gives a process to which nothing happens.
    pub(crate) fn calm(self: &Arc<Self>) -> Actor {
        let mut state = self.lock();
        let later = state.world.now + Duration::from_secs(3600);
        state.advance(later);
        Actor { schedule: self.clone(), place: None, is_unlucky: false, is_dead: Arc::default() }
    }

    pub(crate) fn with<T>(&self, look: impl FnOnce(&mut World) -> T) -> T {
        look(&mut self.lock().world)
    }

    fn sleep<'a>(
        &'a self,
        mut state: MutexGuard<'a, State>,
        place: usize,
        time: Duration,
    ) -> MutexGuard<'a, State> {
        let wakes = state.world.now + time;
        state.threads.retain(|(_, other)| *other != place);
        state.threads.insert((wakes, place));
        self.turn.notify_all();
        let mut state = self.wait_for_turn(state, place);
        state.advance(wakes);
        state
    }

    fn wait_for_turn<'a>(
        &'a self,
        state: MutexGuard<'a, State>,
        place: usize,
    ) -> MutexGuard<'a, State> {
        let must_wait =
            |state: &mut State| state.threads.first().is_some_and(|first| first.1 != place);
        self.turn.wait_while(state, must_wait).expect("another thread has found a fault")
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Gives up a thread's turns, however it ends.
struct Exit<'a>(&'a Schedule, usize);

impl Drop for Exit<'_> {
    fn drop(&mut self) {
        self.0.lock().threads.retain(|(_, place)| *place != self.1);
        self.0.turn.notify_all();
    }
}

impl State {
    fn advance(&mut self, to: Duration) {
        while let Some(due) = self.late.first_entry().filter(|first| first.key().0 <= to) {
            self.world.now = due.key().0.max(self.world.now);
            due.remove()(&mut self.world);
        }
        self.world.now = to.max(self.world.now);
    }

    fn latency(&mut self, is_unlucky: bool) -> Duration {
        let most = if self.random.u8(..if is_unlucky { 12 } else { 100 }) == 0 { 3000 } else { 10 };
        Duration::from_millis(self.random.u64(1..most))
    }

    fn later(&mut self, effect: Late) {
        let at = self.world.now + Duration::from_millis(self.random.u64(..3000));
        self.late.insert((at, self.random.u64(..)), effect);
    }
}

impl Actor {
    /// One request and its answer.
    pub(crate) fn call<T>(
        &self,
        effect: impl Fn(&mut World) -> T + Send + 'static,
    ) -> Result<T, Silence> {
        let mut state = self.schedule.lock();
        let Some(place) = self.place else {
            state.world.now += Duration::from_millis(1);
            return Ok(effect(&mut state.world));
        };
        if self.is_dead.load(Relaxed) || std::thread::panicking() {
            return Err(Silence);
        }
        let there = state.latency(self.is_unlucky);
        state = self.schedule.sleep(state, place, there);
        let fate = state.random.u8(if self.is_unlucky { 0..100 } else { 3..200 });
        if fate < 3 {
            // It is killed, or gives up waiting. The request is lost, or arrives later.
            self.is_dead.store(fate < 2, Relaxed);
            if fate > 0 {
                state.later(Box::new(move |world| drop(effect(world))));
            }
            return Err(Silence);
        }
        let mut answer = effect(&mut state.world);
        match fate {
            // The answer is lost, and the request is sent again.
            3..8 => answer = effect(&mut state.world),
            // This was the second copy, and the first is still on its way.
            8..16 => state.later(Box::new(move |world| drop(effect(world)))),
            _ => {}
        }
        let back = state.latency(self.is_unlucky);
        drop(self.schedule.sleep(state, place, back));
        // It has taken effect, and its caller is never told.
        if self.is_unlucky && fate >= 96 { Err(Silence) } else { Ok(answer) }
    }

    /// A request that is answered before it takes effect, as a wrapper's delete is.
    pub(crate) fn post(&self, effect: impl FnOnce(&mut World) + Send + 'static) {
        let mut state = self.schedule.lock();
        match self.place {
            None => effect(&mut state.world),
            Some(_) if self.is_dead.load(Relaxed) => {}
            Some(_) => state.later(Box::new(effect)),
        }
    }

    /// For the test's own eyes: it takes no time, and nothing befalls it.
    pub(crate) fn with<T>(&self, look: impl FnOnce(&mut World) -> T) -> T {
        self.schedule.with(look)
    }

    pub(crate) fn pick(&self, below: usize) -> usize {
        self.schedule.lock().random.usize(..below)
    }
}
