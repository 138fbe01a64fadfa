//! One thread's event loop.

use std::{
    collections::{BTreeSet, HashMap},
    io::ErrorKind,
    mem,
    net::SocketAddr,
    sync::{Arc, atomic::Ordering::Relaxed, mpsc},
    time::{Duration, Instant},
};

use mio::{Events, Poll, Token, event::Event, net::TcpStream};
use slab::Slab;
use standby_routing_core::dispatch::{Dispatcher, Source};

use super::{
    acceptor::Acceptor,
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

const EVENTS: usize = 512;
const ACCEPTS_IN_A_ROW: usize = 128;
const COMPLAINT_INTERVAL: Duration = Duration::from_secs(10);

pub(crate) struct Worker {
    thread: u8,
    hub: Arc<Hub>,
    poll: Poll,
    mail: mpsc::Receiver<Mail>,
    acceptor: Option<Acceptor>,
    rules: Rules,
    buffers: Buffers,
    clients: Slab<Client>,
    deadlines: BTreeSet<(Instant, usize)>,
    /// The slots whose turn ended with work left.
    again: Vec<usize>,
    /// For each source, how many of its clients have not named a user.
    unnamed: HashMap<Source, usize>,
    unnamed_total: usize,
    serial: u32,
    draining: bool,
    quiet_until: Instant,
    now: Instant,
}

struct Client {
    connection: Connection,
    serial: u32,
    /// Its entry in `deadlines`.
    deadline: Option<Instant>,
    /// Its source, until it names a user and becomes the dispatcher's concern.
    unnamed: Option<Source>,
    /// It is in `again`.
    queued: bool,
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
        let now = Instant::now();
        Self {
            thread,
            hub,
            poll,
            mail,
            acceptor,
            rules,
            buffers: Buffers::default(),
            clients: Slab::new(),
            deadlines: BTreeSet::new(),
            again: Vec::new(),
            unnamed: HashMap::new(),
            unnamed_total: 0,
            serial: 0,
            draining: false,
            quiet_until: now,
            now,
        }
    }

    pub(crate) fn run(mut self) {
        let mut events = Events::with_capacity(EVENTS);
        while !(self.draining && self.clients.is_empty()) {
            match self.poll.poll(&mut events, self.patience()) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                result => result.expect("waiting on a valid poller cannot fail"),
            }
            self.now = Instant::now();
            events.iter().for_each(|event| self.notice(event));
            for slot in mem::take(&mut self.again) {
                if let Some(client) = self.clients.get_mut(slot) {
                    client.queued = false;
                    self.advance(slot);
                }
            }
            while let Some((_, slot)) = self.deadlines.first().filter(|(at, _)| *at <= self.now) {
                let slot = *slot;
                let step = self.clients[slot].connection.expire(self.now);
                self.follow(slot, step);
            }
            self.accept();
            // Last, since everything above can post to this thread without waking it.
            while let Ok(mail) = self.mail.try_recv() {
                self.open(mail);
            }
        }
    }

    fn patience(&self) -> Option<Duration> {
        let dues = [
            (!self.again.is_empty()).then_some(self.now),
            self.acceptor.as_ref().and_then(|acceptor| acceptor.due(self.now)),
            self.deadlines.first().map(|(at, _)| *at),
        ];
        dues.into_iter().flatten().min().map(|due| due.saturating_duration_since(self.now))
    }

    fn notice(&mut self, event: &Event) {
        let Token(token) = event.token();
        let (slot, side) = (token >> 1 & ((1 << Seat::SLOT_BITS) - 1), token & 1);
        if let (LISTENER, Some(acceptor)) = (event.token(), &mut self.acceptor) {
            acceptor.notice();
        } else if let Some(client) = self.clients.get_mut(slot)
            && tokens(slot, client.serial)[side] == event.token()
        {
            client.connection.notice(event, side == 1);
            self.advance(slot);
        }
    }

    fn accept(&mut self) {
        for _ in 0..ACCEPTS_IN_A_ROW {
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
                Err(error) => {
                    self.hub.tally.accept_pauses.fetch_add(1, Relaxed);
                    if self.quiet_until <= self.now {
                        self.quiet_until = self.now + COMPLAINT_INTERVAL;
                        tracing::warn!(%error, "pausing before the next connection is accepted");
                    }
                }
            }
        }
    }

    fn open(&mut self, mail: Mail) {
        match mail {
            Mail::Accepted(stream, peer) => self.admit(stream, peer),
            Mail::Route(seat, address) if self.is_seated(seat) => {
                let connection = &mut self.clients[seat.slot].connection;
                let step = connection.dial(self.now, address, &mut self.buffers);
                self.follow(seat.slot, step);
            }
            Mail::Refuse(seat, rejection) if self.is_seated(seat) => {
                self.refuse(seat.slot, rejection)
            }
            Mail::Route(..) | Mail::Refuse(..) => {}
            Mail::Drain => {
                self.draining = true;
                // Closing the listener resets the clients that the kernel has already taken.
                self.acceptor.iter_mut().for_each(Acceptor::notice);
                self.accept();
                // Told from here, so that it comes behind the last client dealt to them.
                if self.acceptor.take().is_some() {
                    self.hub.threads().for_each(|thread| self.hub.post(thread, Mail::Drain));
                }
            }
            Mail::Stop => {
                (self.draining, self.acceptor) = (true, None);
                let slots: Vec<_> = self.clients.iter().map(|(slot, _)| slot).collect();
                slots.into_iter().for_each(|slot| self.close(slot));
            }
        }
    }

    fn admit(&mut self, stream: TcpStream, peer: SocketAddr) {
        let source = Source::from(peer.ip());
        if self.unnamed_total >= self.rules.max_pending {
            self.shed(source);
        }
        *self.unnamed.entry(source).or_default() += 1;
        self.unnamed_total += 1;
        self.serial = self.serial.wrapping_add(1);
        self.hub.tally.open.fetch_add(1, Relaxed);
        let slot = self.clients.insert(Client {
            connection: Connection::new(self.now, stream, peer.ip(), &self.rules),
            serial: self.serial,
            deadline: None,
            unnamed: Some(source),
            queued: false,
        });
        self.advance(slot);
    }

    /// Closes the oldest client with no name, of a source that has no fewer than the average or
    /// than the newcomer's. A flood thus displaces itself.
    fn shed(&mut self, newcomer: Source) {
        let average = self.unnamed_total.div_ceil(self.unnamed.len());
        let many = average.max(self.unnamed.get(&newcomer).copied().unwrap_or(0));
        let has_many =
            |slot: &usize| self.clients[*slot].unnamed.is_some_and(|it| self.unnamed[&it] >= many);
        if let Some(slot) = self.deadlines.iter().map(|(_, slot)| *slot).find(has_many) {
            self.refuse(slot, Rejection::TooManyHellos);
        }
    }

    fn advance(&mut self, slot: usize) {
        let step = self.clients[slot].connection.advance(self.now, &self.rules, &mut self.buffers);
        self.follow(slot, step);
    }

    fn follow(&mut self, slot: usize, step: Step) {
        let seat = self.seat(slot);
        match step {
            Step::Wait => {}
            Step::Again => self.put_in_line(slot),
            Step::Named(user, address) => {
                self.forget_unnamed(slot);
                self.tell(|dispatcher, now| {
                    dispatcher.arrive(now, seat.into(), user, address.into())
                });
            }
            Step::Rejected(rejection) => {
                self.hub.tally.reject(rejection);
                self.put_in_line(slot);
            }
            Step::Failed => self.tell(|dispatcher, now| dispatcher.failed(now, seat.into())),
            Step::Close => return self.close(slot),
        }
        let Client { connection, deadline, .. } = &mut self.clients[slot];
        if *deadline != connection.deadline {
            if let Some(old) = mem::replace(deadline, connection.deadline) {
                self.deadlines.remove(&(old, slot));
            }
            self.deadlines.extend(connection.deadline.map(|new| (new, slot)));
        }
        if connection.watch(self.poll.registry(), tokens(slot, seat.serial)).is_err() {
            self.close(slot);
        }
    }

    fn put_in_line(&mut self, slot: usize) {
        if !mem::replace(&mut self.clients[slot].queued, true) {
            self.again.push(slot);
        }
    }

    fn refuse(&mut self, slot: usize, rejection: Rejection) {
        self.hub.tally.reject(rejection);
        self.clients[slot].connection.refuse(rejection);
        self.close(slot);
    }

    fn close(&mut self, slot: usize) {
        if !self.forget_unnamed(slot) {
            let seat = self.seat(slot);
            self.tell(|dispatcher, now| dispatcher.leave(now, seat.into()));
        }
        self.hub.tally.open.fetch_sub(1, Relaxed);
        if let Some(deadline) = self.clients.remove(slot).deadline {
            self.deadlines.remove(&(deadline, slot));
        }
    }

    /// Returns whether the client was unnamed.
    fn forget_unnamed(&mut self, slot: usize) -> bool {
        let Some(source) = self.clients[slot].unnamed.take() else { return false };
        self.unnamed_total -= 1;
        if let Some(count @ 2..) = self.unnamed.remove(&source) {
            self.unnamed.insert(source, count - 1);
        }
        true
    }

    fn tell(&self, news: impl FnOnce(&mut Dispatcher, Instant)) {
        self.hub.change_on(Some(self.thread), news);
    }

    fn seat(&self, slot: usize) -> Seat {
        Seat { thread: self.thread, slot, serial: self.clients[slot].serial }
    }

    fn is_seated(&self, seat: Seat) -> bool {
        self.clients.get(seat.slot).is_some_and(|client| client.serial == seat.serial)
    }
}

/// For the client's socket and the instance's. They hold the serial because a closed socket can
/// still raise events, for as long as a child that is being spawned shares it.
fn tokens(slot: usize, serial: u32) -> [Token; 2] {
    let client = ((serial as usize) << Seat::SLOT_BITS | slot) << 1;
    [Token(client), Token(client | 1)]
}
