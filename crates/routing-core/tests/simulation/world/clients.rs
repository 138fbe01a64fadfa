//! Models of clients, and of what a router's threads do for them.

use std::{
    net::{IpAddr, SocketAddr},
    time::{Duration, Instant},
};

use standby_proto::UserName;
use standby_routing_core::dispatch::{ConnectionId, Refusal};

use super::{World, instances::Address, ms, secs};

pub(crate) fn user(name: impl std::fmt::Display) -> UserName {
    format!("user-{name}").parse().unwrap()
}

/// What a client means to do.
#[derive(Clone)]
pub(crate) struct Visit {
    pub(crate) user: UserName,
    pub(crate) source: IpAddr,
    pub(crate) router: usize,
    /// A stranger's never finishes, and is cut off after 30 seconds.
    pub(crate) handshake: Option<Duration>,
    /// From the handshake to the logout. The connection is closed in between.
    pub(crate) session: Duration,
}

impl Visit {
    pub(crate) fn by(name: impl std::fmt::Display) -> Self {
        let source = IpAddr::from([192, 0, 2, 1]);
        Self { user: user(name), source, router: 0, handshake: Some(ms(10)), session: secs(1) }
    }

    pub(crate) fn by_stranger(name: impl std::fmt::Display, host: u8) -> Self {
        Self { source: IpAddr::from([198, 51, 100, host]), handshake: None, ..Self::by(name) }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Outcome {
    Served {
        wrapper: usize,
        instance: u64,
    },
    Refused(Refusal),
    /// Its router or its instance went away.
    Cut,
}

pub(crate) struct Client {
    pub(crate) visit: Visit,
    pub(crate) outcome: Option<Outcome>,
    /// From its arrival to its outcome.
    pub(crate) took: Duration,
    arrived: Instant,
    instance: Option<Address>,
}

impl Client {
    pub(crate) fn is_served(&self) -> bool {
        matches!(self.outcome, Some(Outcome::Served { .. }))
    }
}

impl World {
    /// Returns the client's index.
    pub(crate) fn visit(&mut self, visit: Visit) -> usize {
        let c = self.clients.len();
        let dispatcher = &mut self.routers[visit.router].dispatcher;
        dispatcher.arrive(
            self.now,
            ConnectionId(c as u64),
            visit.user.clone(),
            visit.source.into(),
        );
        let (took, arrived) = (Duration::ZERO, self.now);
        self.clients.push(Client { visit, outcome: None, took, arrived, instance: None });
        self.carry_out_actions();
        c
    }

    pub(crate) fn cut(&mut self, c: usize) {
        self.finish(c, Outcome::Cut);
    }

    pub(super) fn route(&mut self, c: usize, address: SocketAddr) {
        let IpAddr::V4(ip) = address.ip() else { unreachable!() };
        let w = usize::from(ip.octets()[3]);
        self.send(("hello", c as u64, 0), move |world| world.say_hello(c, w, address.port()));
    }

    pub(super) fn refuse(&mut self, c: usize, refusal: Refusal) {
        self.finish(c, Outcome::Refused(refusal));
    }

    pub(super) fn drop_clients_of(&mut self, r: usize) {
        for c in 0..self.clients.len() {
            if self.clients[c].visit.router == r {
                self.cut(c);
            }
        }
    }

    fn say_hello(&mut self, c: usize, w: usize, port: u16) {
        let Client { visit, outcome: None, .. } = &self.clients[c] else { return };
        let visit = visit.clone();
        let listener = self.wrappers[w].instances.iter().find(|(_, it)| it.port == port);
        let silence = if listener.is_some_and(|(_, it)| it.hung) { secs(5) } else { ms(0) };
        let at = listener.map(|(id, it)| Address { w, id: *id, serial: it.serial });
        match at.and_then(|at| Some((at, self.running(at)?))) {
            Some((at, it))
                if it.user.as_ref() == Some(&visit.user) && it.handshakes.len() < 256 =>
            {
                it.handshakes.insert(c);
                self.clients[c].instance = Some(at);
                match visit.handshake {
                    Some(handshake) => self.after(handshake, move |world| world.log_in(c, at)),
                    None => self.after(secs(30), move |world| world.cut(c)),
                }
            }
            _ => self.after(silence, move |world| {
                world.routers[visit.router].dispatcher.failed(world.now, ConnectionId(c as u64));
            }),
        }
    }

    fn log_in(&mut self, c: usize, at: Address) {
        let (user, session) = (self.clients[c].visit.user.clone(), self.clients[c].visit.session);
        let Some(instance) = self.running(at).filter(|it| it.handshakes.contains(&c)) else {
            return self.cut(c);
        };
        assert_eq!(instance.user, Some(user), "an instance changed its user in a handshake");
        instance.logins += 1;
        self.activate(at);
        self.finish(c, Outcome::Served { wrapper: at.w, instance: at.serial });
        self.after(session, move |world| {
            let Some(instance) = world.running(at) else { return };
            instance.logins -= 1;
            if instance.logins == 0 && !instance.resident {
                world.retire(at);
            }
        });
    }

    fn finish(&mut self, c: usize, outcome: Outcome) {
        let client = &mut self.clients[c];
        if client.outcome.is_some() {
            return;
        }
        (client.outcome, client.took) = (Some(outcome), self.now - client.arrived);
        let r = client.visit.router;
        if let Some(at) = client.instance {
            self.running(at).map(|instance| instance.handshakes.remove(&c));
            self.release_if_unused(at);
        }
        self.after(ms(0), move |world| {
            world.routers[r].dispatcher.leave(world.now, ConnectionId(c as u64));
        });
    }
}
