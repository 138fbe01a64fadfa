//! Holds the dispatcher, and hands each of its decisions to the thread or task that carries it out.

use std::{
    collections::HashMap,
    net::SocketAddr,
    sync::{
        Mutex, MutexGuard,
        atomic::{AtomicU64, Ordering::Relaxed},
        mpsc,
    },
    time::Instant,
};

use mio::{Waker, net::TcpStream};
use standby_proto::pool::PoolRequest;
use standby_routing_core::dispatch::{Action, ConnectionId, Dispatcher, WrapperId};
use tokio::{sync::Notify, time::timeout_at};

use crate::rejection::Rejection;

/// A wrapper that falls this many requests behind is hung up on.
const MAX_BACKLOG: usize = 1 << 16;

/// Finds a connection: its thread, its slot there, and which of that slot's occupants it is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Seat {
    pub(crate) thread: u8,
    pub(crate) slot: usize,
    pub(crate) serial: u32,
}

impl Seat {
    pub(crate) const SLOT_BITS: u32 = 24;
}

impl From<Seat> for ConnectionId {
    fn from(Seat { thread, slot, serial }: Seat) -> Self {
        Self(u64::from(serial) << 32 | u64::from(thread) << Seat::SLOT_BITS | slot as u64)
    }
}

impl From<ConnectionId> for Seat {
    fn from(ConnectionId(id): ConnectionId) -> Self {
        let slot = id as usize & ((1 << Self::SLOT_BITS) - 1);
        Self { thread: (id >> Self::SLOT_BITS) as u8, slot, serial: (id >> 32) as u32 }
    }
}

/// What a relay thread is told.
pub(crate) enum Mail {
    Accepted(TcpStream, SocketAddr),
    Route(Seat, SocketAddr),
    Refuse(Seat, Rejection),
    /// Accept no more, and end with the last connection.
    Drain,
    Stop,
}

pub(crate) struct Mailbox {
    pub(crate) sender: mpsc::Sender<Mail>,
    pub(crate) waker: Waker,
}

#[derive(Default)]
pub(crate) struct Tally {
    pub(crate) accepted: AtomicU64,
    pub(crate) open: AtomicU64,
    pub(crate) accept_pauses: AtomicU64,
    pub(crate) rejections: [AtomicU64; Rejection::ALL.len()],
}

impl Tally {
    pub(crate) fn reject(&self, rejection: Rejection) {
        self.rejections[rejection as usize].fetch_add(1, Relaxed);
    }
}

pub(crate) struct Hub {
    /// Held for well under a microsecond of the tens that a connection costs, and never per byte.
    books: Mutex<Books>,
    mailboxes: Vec<Mailbox>,
    /// Tells the clock that the next deadline has moved closer.
    sooner: Notify,
    pub(crate) tally: Tally,
}

struct Books {
    dispatcher: Dispatcher,
    links: HashMap<WrapperId, tokio::sync::mpsc::Sender<PoolRequest>>,
    alarm: Instant,
}

impl Hub {
    pub(crate) fn new(dispatcher: Dispatcher, mailboxes: Vec<Mailbox>) -> Self {
        let books = Books { alarm: dispatcher.next_deadline(), dispatcher, links: HashMap::new() };
        Self { books: Mutex::new(books), mailboxes, sooner: Notify::new(), tally: Tally::default() }
    }

    pub(crate) fn read<T>(&self, read: impl FnOnce(&Dispatcher) -> T) -> T {
        read(&self.lock().dispatcher)
    }

    pub(crate) fn change<T>(&self, change: impl FnOnce(&mut Dispatcher, Instant) -> T) -> T {
        self.change_on(None, change)
    }

    /// A relay thread names itself, and looks at its mail without being woken.
    pub(crate) fn change_on<T>(
        &self,
        caller: Option<u8>,
        change: impl FnOnce(&mut Dispatcher, Instant) -> T,
    ) -> T {
        let mut books = self.lock();
        let result = change(&mut books.dispatcher, Instant::now());
        let mut sleepers = Vec::new();
        // Posted under the lock, so that everyone gets them in the dispatcher's order.
        while let Some(action) = books.dispatcher.poll_action() {
            let Some((thread, mail)) = books.sort(action) else { continue };
            let _ = self.mailboxes[usize::from(thread)].sender.send(mail);
            if Some(thread) != caller && !sleepers.contains(&thread) {
                sleepers.push(thread);
            }
        }
        let deadline = books.dispatcher.next_deadline();
        let sooner = deadline < std::mem::replace(&mut books.alarm, deadline);
        drop(books);
        sleepers.into_iter().for_each(|thread| self.wake(thread));
        if sooner {
            self.sooner.notify_one();
        }
        result
    }

    pub(crate) async fn keep_time(&self) {
        loop {
            let alarm = self.change(|dispatcher, now| {
                dispatcher.tick(now);
                dispatcher.next_deadline()
            });
            let _ = timeout_at(alarm.into(), self.sooner.notified()).await;
        }
    }

    /// The requests for a wrapper. They end when the dispatcher hangs up on it.
    pub(crate) fn attach(&self, wrapper: WrapperId) -> tokio::sync::mpsc::Receiver<PoolRequest> {
        let (sender, requests) = tokio::sync::mpsc::channel(MAX_BACKLOG);
        self.lock().links.insert(wrapper, sender);
        requests
    }

    pub(crate) fn detach(&self, wrapper: WrapperId) {
        self.lock().links.remove(&wrapper);
    }

    pub(crate) fn threads(&self) -> impl ExactSizeIterator<Item = u8> + use<> {
        (0..self.mailboxes.len()).map(|thread| thread as u8)
    }

    /// Mail for a thread that has ended is dropped.
    pub(crate) fn post(&self, thread: u8, mail: Mail) {
        let _ = self.mailboxes[usize::from(thread)].sender.send(mail);
        self.wake(thread);
    }

    fn wake(&self, thread: u8) {
        let _ = self.mailboxes[usize::from(thread)].waker.wake();
    }

    fn lock(&self) -> MutexGuard<'_, Books> {
        self.books.lock().expect("the dispatcher does not panic")
    }
}

impl Books {
    /// Deals with an action for a wrapper, or turns one for a connection into mail.
    fn sort(&mut self, action: Action) -> Option<(u8, Mail)> {
        let thread = |id| Seat::from(id).thread;
        match action {
            Action::Route(id, address) => {
                return Some((thread(id), Mail::Route(id.into(), address)));
            }
            Action::Refuse(id, why) => {
                return Some((thread(id), Mail::Refuse(id.into(), why.into())));
            }
            Action::Send(wrapper, request) => {
                if self.links.get(&wrapper).is_some_and(|link| link.try_send(request).is_err()) {
                    self.links.remove(&wrapper);
                }
            }
            Action::HangUp(wrapper) => _ = self.links.remove(&wrapper),
        }
        None
    }
}
