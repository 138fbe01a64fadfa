//! One thread's event loop.

use std::{
    io::ErrorKind,
    net::SocketAddr,
    sync::{Arc, atomic::Ordering::Relaxed, mpsc},
    time::{Duration, Instant},
};

use mio::{Events, Poll, Token, event::Event, net::TcpStream};
use standby_routing_core::dispatch::Dispatcher;

use super::{
    acceptor::{Acceptor, BACKLOG},
    clients::Clients,
    connection::{Connection, Step},
    flow::Buffers,
    greeting::Rules,
};
use crate::{
    hub::{Hub, Mail, Seat},
    rejection::Rejection,
};

/// It deals clients out in turn. That spreads them evenly, and wakes one thread for each.
pub(crate) const ACCEPTING_THREAD: u8 = 0;
pub(super) const WAKER: Token = Token(usize::MAX);
pub(super) const LISTENER: Token = Token(usize::MAX - 1);

// The most of each that one round of the loop deals with, so that none starves the others.
const EVENTS: usize = 512;
const ACCEPTS: usize = 128;
const MAIL: usize = 1024;

pub(crate) struct Worker {
    thread: u8,
    hub: Arc<Hub>,
    poll: Poll,
    mail: mpsc::Receiver<Mail>,
    acceptor: Option<Acceptor>,
    rules: Rules,
    buffers: Buffers,
    clients: Clients,
    draining: bool,
    stopped: bool,
    now: Instant,
}

impl Worker {
    pub(super) fn new(
        thread: u8,
        hub: Arc<Hub>,
        poll: Poll,
        mail: mpsc::Receiver<Mail>,
        acceptor: Option<Acceptor>,
        rules: Rules,
    ) -> Self {
        let (buffers, clients, now) = (Buffers::default(), Clients::default(), Instant::now());
        let (draining, stopped) = (false, false);
        Self { thread, hub, poll, mail, acceptor, rules, buffers, clients, draining, stopped, now }
    }

    pub(crate) fn run(mut self) {
        let (mut events, mut more_mail) = (Events::with_capacity(EVENTS), false);
        while !(self.stopped || self.draining && self.clients.len() == 0) {
            let patience = if more_mail { Some(Duration::ZERO) } else { self.patience() };
            match self.poll.poll(&mut events, patience) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                result => result.expect("waiting on a valid poller cannot fail"),
            }
            self.now = Instant::now();
            events.iter().for_each(|event| self.notice(event));
            self.clients.take_line().into_iter().for_each(|slot| self.advance(slot));
            while let Some(slot) = self.clients.overdue(self.now) {
                let step = self.clients.connection(slot).expire(self.now);
                self.follow(slot, step);
            }
            self.accept(ACCEPTS);
            // Last, since everything above can post to this thread without waking it.
            more_mail = (0..MAIL).all(|_| self.mail.try_recv().map(|it| self.open(it)).is_ok());
        }
        self.hub.tally.open.fetch_sub(self.clients.len() as u64, Relaxed);
    }

    fn patience(&self) -> Option<Duration> {
        let accept = self.acceptor.as_ref().and_then(|acceptor| acceptor.due(self.now));
        let due = accept.into_iter().chain(self.clients.due(self.now)).min();
        due.map(|due| due.saturating_duration_since(self.now))
    }

    fn notice(&mut self, event: &Event) {
        let Token(token) = event.token();
        let (slot, side) = (token >> 1 & ((1 << Seat::SLOT_BITS) - 1), token & 1);
        if let (LISTENER, Some(acceptor)) = (event.token(), &mut self.acceptor) {
            acceptor.notice();
        } else if self.seat(slot).is_some_and(|seat| tokens(seat)[side] == event.token()) {
            self.clients.connection(slot).notice(event, side == 1);
            self.advance(slot);
        }
    }

    fn accept(&mut self, most: usize) {
        for _ in 0..most {
            let Some(acceptor) = &mut self.acceptor else { return };
            match acceptor.accept(self.now) {
                Ok(Some((stream, peer))) => {
                    let count = self.hub.tally.accepted.fetch_add(1, Relaxed);
                    match (count % self.hub.threads().len() as u64) as u8 {
                        thread if thread == self.thread => self.admit(stream, peer),
                        thread => self.hub.post(thread, Mail::Accepted(stream, peer)),
                    }
                }
                Ok(None) => return,
                Err(_) => _ = self.hub.tally.accept_pauses.fetch_add(1, Relaxed),
            }
        }
    }

    fn open(&mut self, mail: Mail) {
        match mail {
            Mail::Accepted(stream, peer) => self.admit(stream, peer),
            Mail::Route(seat, _) | Mail::Refuse(seat, _) if self.seat(seat.slot) != Some(seat) => {}
            Mail::Route(Seat { slot, .. }, address) => {
                let step = self.clients.connection(slot).dial(self.now, address, &mut self.buffers);
                self.follow(slot, step);
            }
            Mail::Refuse(seat, rejection) => self.refuse(seat.slot, rejection),
            Mail::Drain => {
                self.draining = true;
                // Closing the listener resets the clients that the kernel has already taken.
                self.acceptor.iter_mut().for_each(Acceptor::notice);
                // It holds one more than its backlog.
                self.accept(usize::from(BACKLOG) + 1);
                // Told from here, so that it comes behind the last client dealt to them.
                if self.acceptor.take().is_some() {
                    self.hub.threads().for_each(|thread| self.hub.post(thread, Mail::Drain));
                }
            }
            Mail::Stop => self.stopped = true,
        }
    }

    fn admit(&mut self, stream: TcpStream, peer: SocketAddr) {
        let source = peer.ip().into();
        if let Some(slot) = self.clients.one_too_many(self.rules.max_pending, source) {
            self.refuse(slot, Rejection::TooManyHellos);
        }
        self.hub.tally.open.fetch_add(1, Relaxed);
        let connection = Connection::new(self.now, stream, peer.ip(), &self.rules);
        let slot = self.clients.add(connection, source);
        self.advance(slot);
    }

    fn advance(&mut self, slot: usize) {
        let step = self.clients.connection(slot).advance(self.now, &self.rules, &mut self.buffers);
        self.follow(slot, step);
    }

    fn follow(&mut self, slot: usize, step: Step) {
        let Some(seat) = self.seat(slot) else { return };
        match step {
            Step::Wait => {}
            Step::Again => self.clients.put_in_line(slot),
            Step::Named(user, address) => {
                self.clients.stop_counting_as_unnamed(slot);
                self.tell(|it, now| it.arrive(now, seat.into(), user, address.into()));
            }
            Step::Rejected(rejection) => {
                self.hub.tally.reject(rejection);
                self.clients.put_in_line(slot);
            }
            Step::Failed => self.tell(|dispatcher, now| dispatcher.failed(now, seat.into())),
            Step::Spent => {
                self.tell(|dispatcher, _| dispatcher.spent(seat.into()));
                self.clients.put_in_line(slot);
            }
            Step::Close => return self.close(slot),
        }
        self.clients.reschedule(slot);
        if self.clients.connection(slot).watch(self.poll.registry(), tokens(seat)).is_err() {
            self.close(slot);
        }
    }

    fn refuse(&mut self, slot: usize, rejection: Rejection) {
        self.hub.tally.reject(rejection);
        self.clients.connection(slot).refuse(rejection);
        self.close(slot);
    }

    fn close(&mut self, slot: usize) {
        let Some(seat) = self.seat(slot) else { return };
        if self.clients.remove(slot) {
            self.tell(|dispatcher, now| dispatcher.leave(now, seat.into()));
        }
        self.hub.tally.open.fetch_sub(1, Relaxed);
    }

    fn tell(&self, news: impl FnOnce(&mut Dispatcher, Instant)) {
        self.hub.change_on(Some(self.thread), news);
    }

    fn seat(&self, slot: usize) -> Option<Seat> {
        Some(Seat { thread: self.thread, slot, serial: self.clients.serial(slot)? })
    }
}

/// For the client's socket and the instance's. They hold the serial because a closed socket can
/// still raise events, for as long as a child that is being spawned shares it.
fn tokens(Seat { slot, serial, .. }: Seat) -> [Token; 2] {
    let client = ((serial as usize) << Seat::SLOT_BITS | slot) << 1;
    [Token(client), Token(client | 1)]
}

// Other systems allow a backlog of only 128.
#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::net::{TcpListener, TcpStream};

    use super::*;
    use crate::{Config, Limits, Listing, relay::prepare};

    #[test]
    fn a_drain_takes_every_client_that_waits_in_the_backlog() {
        let config = Config {
            domain: "standby.localhost".parse().unwrap(),
            token: None,
            wrappers: Listing::fixed([]),
            threads: 1,
            trusted_proxies: Vec::new(),
            limits: Limits::default(),
        };
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let (hub, mut workers) = prepare(&config, listener).unwrap();
        (0..3 * ACCEPTS).for_each(|_| drop(TcpStream::connect(address).unwrap()));
        workers[0].open(Mail::Drain);
        assert_eq!(hub.tally.accepted.load(Relaxed), 3 * ACCEPTS as u64);
    }
}
