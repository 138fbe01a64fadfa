//! Holds the pool, and hands each of its decisions to the task that carries it out.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex, MutexGuard},
    time::Instant,
};

use serde::{Deserialize, Serialize};
use standby_channel::Visitor;
use standby_proto::{
    Digest, Secret, UserName,
    instance::Order,
    pool::{Figures, InstanceId, PoolEvent},
};
use standby_routing_core::pool::{Action, Pool, RouterId, State};
use tokio::{
    net::TcpStream,
    sync::{Notify, mpsc, watch},
    time::timeout_at,
};

use crate::blobs::Tenant;

/// A router that falls this many events behind is hung up on, and starts again from a snapshot.
const MAX_BACKLOG: usize = 1 << 17;

/// One of a wrapper's processes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct InstanceStatus {
    pub state: State,
    pub user: Option<UserName>,
    pub pid: u32,
}

/// An instance to start and see to its end.
pub(crate) struct Launch {
    pub(crate) id: InstanceId,
    pub(crate) token: Secret,
    pub(crate) mail: mpsc::UnboundedReceiver<Mail>,
}

pub(crate) enum Mail {
    Connected(Box<Visitor<TcpStream>>),
    Order(Order),
    Kill,
}

pub(crate) struct Keeper {
    books: Mutex<Books>,
    launches: mpsc::UnboundedSender<Launch>,
    /// Tells the clock that the next deadline has moved closer.
    sooner: Notify,
    empty: watch::Sender<bool>,
}

struct Books {
    pool: Pool,
    instances: BTreeMap<InstanceId, Entry>,
    /// Keyed by digest, so that a lookup's timing says nothing of a token.
    tokens: HashMap<Digest, InstanceId>,
    routers: HashMap<RouterId, mpsc::Sender<PoolEvent>>,
    routers_seen: u64,
    alarm: Instant,
    closed: bool,
}

struct Entry {
    pid: Option<u32>,
    tenant: Arc<Tenant>,
    mail: mpsc::UnboundedSender<Mail>,
}

impl Keeper {
    pub(crate) fn new(pool: Pool) -> (Self, mpsc::UnboundedReceiver<Launch>) {
        let (launches, to_launch) = mpsc::unbounded_channel();
        let books = Mutex::new(Books {
            alarm: pool.next_deadline(),
            pool,
            instances: BTreeMap::new(),
            tokens: HashMap::new(),
            routers: HashMap::new(),
            routers_seen: 0,
            closed: false,
        });
        let keeper =
            Self { books, launches, sooner: Notify::new(), empty: watch::Sender::new(true) };
        keeper.change(|_, _| ());
        (keeper, to_launch)
    }

    pub(crate) fn read<T>(&self, read: impl FnOnce(&Pool) -> T) -> T {
        read(&self.lock().pool)
    }

    pub(crate) fn change<T>(&self, change: impl FnOnce(&mut Pool, Instant) -> T) -> T {
        self.transact(|books, now| change(&mut books.pool, now))
    }

    pub(crate) async fn keep_time(&self) {
        loop {
            let alarm = self.transact(|books, now| {
                books.pool.tick(now);
                books.pool.next_deadline()
            });
            let _ = timeout_at(alarm.into(), self.sooner.notified()).await;
        }
    }

    pub(crate) fn router_joined(&self) -> (RouterId, mpsc::Receiver<PoolEvent>) {
        let (sender, events) = mpsc::channel(MAX_BACKLOG);
        self.transact(|books, now| {
            books.routers_seen += 1;
            let router = RouterId(books.routers_seen);
            books.routers.insert(router, sender);
            books.pool.router_joined(now, router);
            (router, events)
        })
    }

    pub(crate) fn router_left(&self, router: RouterId) {
        self.transact(|books, now| {
            books.routers.remove(&router);
            books.pool.router_left(now, router);
        });
    }

    pub(crate) fn spawned(&self, id: InstanceId, pid: u32) {
        self.lock().instances.entry(id).and_modify(|entry| entry.pid = Some(pid));
    }

    pub(crate) fn exited(&self, id: InstanceId, token: &Secret, how: &str) {
        self.transact(|books, now| {
            books.instances.remove(&id);
            books.tokens.remove(&token.digest());
            books.pool.exited(now, id, how);
        });
    }

    pub(crate) fn identify(&self, token: &Secret) -> Option<InstanceId> {
        self.lock().tokens.get(&token.digest()).copied()
    }

    pub(crate) fn tenant(&self, id: InstanceId) -> Option<Arc<Tenant>> {
        Some(self.lock().instances.get(&id)?.tenant.clone())
    }

    pub(crate) fn post(&self, id: InstanceId, mail: Mail) {
        self.lock().post(id, mail);
    }

    /// The instances that have a process, oldest first.
    pub(crate) fn instances(&self) -> Vec<InstanceStatus> {
        let books = self.lock();
        let status = |(id, entry): (&InstanceId, &Entry)| {
            let (state, user) = books.pool.instance(*id)?;
            Some(InstanceStatus { state, user: user.cloned(), pid: entry.pid? })
        };
        books.instances.iter().filter_map(status).collect()
    }

    /// Drains for good: [`Keeper::resume`] will refuse.
    pub(crate) fn close(&self, deadline: Instant) {
        self.transact(|books, now| {
            books.closed = true;
            books.pool.drain(now, deadline);
        });
    }

    pub(crate) fn resume(&self) -> bool {
        self.transact(|books, now| {
            if !books.closed {
                books.pool.resume(now);
            }
            !books.closed
        })
    }

    pub(crate) async fn emptied(&self) {
        let _ = self.empty.subscribe().wait_for(|empty| *empty).await;
    }

    /// Posts the actions under the lock, so that every task gets them in the pool's order.
    fn transact<T>(&self, change: impl FnOnce(&mut Books, Instant) -> T) -> T {
        let mut books = self.lock();
        let Figures { failed_starts, crashes, hangs, .. } = *books.pool.figures();
        let result = change(&mut books, Instant::now());
        let after = books.pool.figures();
        if after.failed_starts > failed_starts {
            tracing::warn!(reason = books.pool.capacity().failure, "an instance could not start");
        } else if after.crashes > crashes {
            tracing::warn!("an instance ended without warning");
        } else if after.hangs > hangs {
            tracing::warn!("killing an instance that hangs");
        }
        while let Some(action) = books.pool.poll_action() {
            match action {
                Action::Start(id) => _ = self.launches.send(books.enter(id)),
                Action::Order(id, order) => books.post(id, Mail::Order(order)),
                Action::Kill(id) => books.post(id, Mail::Kill),
                Action::Tell(router, event) => {
                    if books.routers.get(&router).is_some_and(|it| it.try_send(event).is_err()) {
                        books.routers.remove(&router);
                    }
                }
                Action::HangUp(router) => _ = books.routers.remove(&router),
            }
        }
        let deadline = books.pool.next_deadline();
        if deadline < std::mem::replace(&mut books.alarm, deadline) {
            self.sooner.notify_one();
        }
        let empty = books.instances.is_empty();
        self.empty.send_if_modified(|was| std::mem::replace(was, empty) != empty);
        result
    }

    fn lock(&self) -> MutexGuard<'_, Books> {
        self.books.lock().expect("the pool's rules do not panic")
    }
}

impl Books {
    fn enter(&mut self, id: InstanceId) -> Launch {
        let (sender, mail) = mpsc::unbounded_channel();
        let token = Secret::random();
        let tenant = Tenant::new(token.clone());
        self.instances.insert(id, Entry { pid: None, tenant, mail: sender });
        self.tokens.insert(token.digest(), id);
        Launch { id, token, mail }
    }

    /// Mail for an instance that has just gone is dropped.
    fn post(&self, id: InstanceId, mail: Mail) {
        if let Some(entry) = self.instances.get(&id) {
            let _ = entry.mail.send(mail);
        }
    }
}
