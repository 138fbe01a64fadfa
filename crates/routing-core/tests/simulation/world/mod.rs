//! A deployment in virtual time. The same seed gives the same run.

mod clients;
mod instances;
mod network;

use std::{
    collections::{BTreeMap, HashMap},
    net::{IpAddr, SocketAddr},
    time::{Duration, Instant},
};

use fastrand::Rng;
use standby_proto::pool::{Capacity, InstanceId};
use standby_routing_core::{
    Strategy,
    dispatch::{self, Dispatcher, Limits, WrapperId},
    pool::{self, Pool, Size},
};

pub(crate) use self::{
    clients::{Client, Outcome, Visit, user},
    instances::Start,
};
use self::{instances::Instance, network::Link};

pub(crate) const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub(crate) const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

#[derive(Clone, Copy)]
pub(crate) struct Setup {
    pub(crate) seed: u64,
    pub(crate) routers: usize,
    pub(crate) wrappers: usize,
    pub(crate) strategy: Strategy,
    pub(crate) size: Size,
    pub(crate) limits: Limits,
    pub(crate) start: Duration,
}

pub(crate) const SETUP: Setup = Setup {
    seed: 1,
    routers: 1,
    wrappers: 2,
    strategy: Strategy::Standby,
    size: Size { standby: 2, max: 64 },
    limits: Limits { queue: 4096, queue_deadline: secs(20), connections_per_user: 128 },
    start: ms(380),
};

pub(crate) struct World {
    pub(crate) now: Instant,
    pub(crate) rng: Rng,
    pub(crate) routers: Vec<Router>,
    pub(crate) wrappers: Vec<Wrapper>,
    pub(crate) clients: Vec<Client>,
    /// The share of messages that are up to a second late.
    pub(crate) lateness: f64,
    /// Instances that were ready or starting, times the seconds that they were.
    pub(crate) spare_seconds: f64,
    setup: Setup,
    links: BTreeMap<(usize, usize), Link>,
    agenda: BTreeMap<(Instant, u64), Event>,
    /// When the last message on each ordered connection arrives.
    tails: HashMap<Wire, Instant>,
    serial: u64,
}

pub(crate) struct Router {
    pub(crate) dispatcher: Dispatcher,
    wrappers: Vec<WrapperId>,
}

pub(crate) struct Wrapper {
    pub(crate) pool: Pool,
    /// What becomes of the instances that it starts next.
    pub(crate) start: Start,
    pub(crate) started: usize,
    pub(crate) instances: BTreeMap<InstanceId, Instance>,
    run: u64,
}

type Event = Box<dyn FnOnce(&mut World)>;

/// One direction of a TCP connection.
type Wire = (&'static str, u64, u64);

impl World {
    /// A deployment whose routers are connected and whose pools are full.
    pub(crate) fn new(setup: Setup) -> Self {
        let mut world = Self {
            now: Instant::now(),
            rng: Rng::with_seed(setup.seed),
            routers: Vec::new(),
            wrappers: Vec::new(),
            clients: Vec::new(),
            lateness: 0.0,
            spare_seconds: 0.0,
            setup,
            links: BTreeMap::new(),
            agenda: BTreeMap::new(),
            tails: HashMap::new(),
            serial: 0,
        };
        world.wrappers = (0..setup.wrappers).map(|w| world.fresh_wrapper(w)).collect();
        world.routers = (0..setup.routers).map(|_| world.fresh_router()).collect();
        world.connect_all();
        world.run(secs(1));
        world
    }

    pub(crate) fn run(&mut self, duration: Duration) {
        let end = self.now + duration;
        loop {
            self.carry_out_actions();
            let routers = self.routers.iter().map(|it| it.dispatcher.next_deadline());
            let pools = self.wrappers.iter().map(|it| it.pool.next_deadline());
            let event = self.agenda.first_key_value().map(|((at, _), _)| *at);
            let next = routers.chain(pools).chain(event).fold(end, Instant::min).max(self.now);
            let spare = self.total(|it| it.ready + it.starting);
            self.spare_seconds += f64::from(spare) * (next - self.now).as_secs_f64();
            self.now = next;
            if event == Some(next) {
                self.agenda.pop_first().unwrap().1(self);
            } else if let Some(it) =
                self.routers.iter_mut().find(|it| it.dispatcher.next_deadline() <= next)
            {
                it.dispatcher.tick(next);
                assert!(it.dispatcher.next_deadline() > next, "the router's clock would spin");
            } else if let Some(it) =
                self.wrappers.iter_mut().find(|it| it.pool.next_deadline() <= next)
            {
                it.pool.tick(next);
                assert!(it.pool.next_deadline() > next, "the wrapper's clock would spin");
            } else {
                return;
            }
        }
    }

    pub(crate) fn total(&self, count: fn(Capacity) -> u32) -> u32 {
        self.wrappers.iter().map(|wrapper| count(wrapper.pool.capacity())).sum()
    }

    pub(crate) fn restart_router(&mut self, r: usize) {
        self.drop_clients_of(r);
        self.routers[r] = self.fresh_router();
        (0..self.wrappers.len()).for_each(|w| self.reset_link(r, w));
    }

    pub(crate) fn restart_wrapper(&mut self, w: usize) {
        let ids: Vec<_> = self.wrappers[w].instances.keys().copied().collect();
        ids.into_iter().for_each(|id| self.crash(w, id));
        self.wrappers[w] = self.fresh_wrapper(w);
        (0..self.routers.len()).for_each(|r| self.reset_link(r, w));
    }

    fn fresh_router(&self) -> Router {
        let mut dispatcher = Dispatcher::new(self.now, self.setup.limits);
        let address = |w| SocketAddr::new(IpAddr::from([10, 0, 0, w as u8]), 1);
        let wrappers =
            (0..self.setup.wrappers).map(|w| dispatcher.add_wrapper(self.now, address(w)));
        Router { wrappers: wrappers.collect(), dispatcher }
    }

    fn fresh_wrapper(&mut self, w: usize) -> Wrapper {
        let (run, Setup { strategy, size, .. }) = (self.next_serial(), self.setup);
        let pool = Pool::new(self.now, format!("wrapper-{w}"), run, strategy, size);
        Wrapper { pool, start: Start::Succeeds, started: 0, instances: BTreeMap::new(), run }
    }

    fn carry_out_actions(&mut self) {
        for r in 0..self.routers.len() {
            while let Some(action) = self.routers[r].dispatcher.poll_action() {
                match action {
                    dispatch::Action::Route(id, address) => self.route(id.0 as usize, address),
                    dispatch::Action::Refuse(id, refusal) => self.refuse(id.0 as usize, refusal),
                    dispatch::Action::Send(wrapper, request) => {
                        self.send_request(r, wrapper, request)
                    }
                    dispatch::Action::HangUp(wrapper) => self.router_hangs_up(r, wrapper),
                }
            }
        }
        for w in 0..self.wrappers.len() {
            while let Some(action) = self.wrappers[w].pool.poll_action() {
                match action {
                    pool::Action::Start(id) => self.launch(w, id),
                    pool::Action::Order(id, order) => self.send_order(w, id, order),
                    pool::Action::Kill(id) => self.crash(w, id),
                    pool::Action::Tell(router, event) => self.send_event(router, event),
                    pool::Action::HangUp(router) => self.wrapper_hangs_up(router),
                }
            }
        }
    }

    fn after(&mut self, delay: Duration, event: impl FnOnce(&mut Self) + 'static) {
        let serial = self.next_serial();
        self.agenda.insert((self.now + delay, serial), Box::new(event));
    }

    /// Delivers behind the wire's earlier messages. Those of different wires overtake each other.
    fn send(&mut self, wire: Wire, event: impl FnOnce(&mut Self) + 'static) {
        let longest = if self.rng.f64() < self.lateness { 1_000_000 } else { 500 };
        let arrival = self.now + Duration::from_micros(self.rng.u64(50..longest));
        let tail = self.tails.entry(wire).or_insert(arrival);
        *tail = arrival.max(*tail);
        let delay = *tail - self.now;
        self.after(delay, event);
    }

    fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }
}
