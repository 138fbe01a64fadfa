//! What each role may use of its instance, so that no role can starve another.
//!
//! All that waits on a client's pace is charged to one budget: connections, bodies and replies.
//! What handlers use as they work is bounded by their number.

use std::{sync::Arc, time::Duration};

use standby_instance::{Charge, Share};
use standby_proto::{
    api::{ApiError, ErrorCode},
    instance::THREADS_PER_ROLE,
};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};

/// How long a request waits for the others of its user before it is told to come back.
pub(crate) const TURN_TIMEOUT: Duration = Duration::from_secs(20);

/// For handshakes, which have no role yet.
const STRANGERS_RESERVE: usize = 1 << 20;
/// For guests, or a service's senders. It is on top of the budget.
const VISITORS_RESERVE: usize = 1 << 20;
const MAX_GUESTS_CONNECTIONS: usize = 8;
/// Fewer than the 128 that a router lets through to a user, which leaves some to the other roles.
const MAX_CONNECTIONS: usize = 112;
/// Connections past that which wait to be told so. They have places at the router too.
const MAX_REFUSED: usize = 4;
/// The buffers of TLS and HTTP when all are full, with a small body or reply.
const CONNECTION_COST: usize = 80 << 10;
/// A body or a reply of this size is paid for with its connection.
pub(crate) const SMALL_BYTES: usize = 8 << 10;
/// Each reads the database after every commit.
const MAX_STREAMS: usize = 32;

pub(crate) struct Allowance {
    pub(crate) memory: Share,
    max_connections: usize,
    connections: Arc<Semaphore>,
    refused: Arc<Semaphore>,
    threads: Arc<Semaphore>,
    /// The first role's threads, if it has none of its own and borrows one at a time.
    lender: Option<Arc<Semaphore>>,
    /// One fewer, so that a request which has arrived never waits for one that is arriving.
    uploads: Arc<Semaphore>,
    streams: Arc<Semaphore>,
}

/// An enclave's budget, divided.
pub(crate) struct Allowances {
    pub(crate) strangers: Share,
    /// In the application's order.
    pub(crate) roles: Vec<Arc<Allowance>>,
    pub(crate) guests: Arc<Allowance>,
    pub(crate) senders: Arc<Allowance>,
    pub(crate) courier: Arc<Allowance>,
}

/// The right to run a handler.
pub(crate) struct Turn {
    _thread: (OwnedSemaphorePermit, Option<OwnedSemaphorePermit>),
}

impl Allowances {
    pub(crate) fn divide(enclave_mib: u32, roles: usize) -> Self {
        let total = (8 + enclave_mib as usize / 8) << 20;
        // The rest, which is as much as one role's, is for whoever needs it.
        let each = (total - STRANGERS_RESERVE) / (roles + 1);
        let reserves = [vec![each; roles], vec![STRANGERS_RESERVE, VISITORS_RESERVE]].concat();
        let mut shares = Share::divide(total + VISITORS_RESERVE, reserves);
        let (visitors, strangers) = (shares.remove(roles + 1), shares.remove(roles));
        let roles =
            Vec::from_iter(shares.into_iter().map(|it| Allowance::new(it, MAX_CONNECTIONS, None)));
        let borrower = |connections| Allowance::new(visitors.clone(), connections, roles.first());
        let [guests, senders, courier] = [MAX_GUESTS_CONNECTIONS, MAX_CONNECTIONS, 0].map(borrower);
        Self { strangers, roles, guests, senders, courier }
    }
}

impl Allowance {
    fn new(memory: Share, max_connections: usize, lender: Option<&Arc<Self>>) -> Arc<Self> {
        let places = |count| Arc::new(Semaphore::new(count));
        Arc::new(Self {
            memory,
            max_connections,
            connections: places(max_connections),
            refused: places(MAX_REFUSED),
            threads: places(if lender.is_some() { 1 } else { THREADS_PER_ROLE }),
            lender: lender.map(|lender| lender.threads.clone()),
            uploads: places(THREADS_PER_ROLE - 1),
            streams: places(MAX_STREAMS),
        })
    }

    pub(crate) fn connection(&self) -> Result<(OwnedSemaphorePermit, Charge), ApiError> {
        let place = self.connections.clone().try_acquire_owned().map_err(|_| {
            let cause =
                format!("a role has at most {} connections: close some", self.max_connections);
            ErrorCode::Unavailable.because(cause)
        })?;
        Ok((place, self.memory.try_charge(CONNECTION_COST).ok_or_else(no_room)?))
    }

    /// The right to keep a connection that will not be served, until it has asked something.
    pub(crate) fn refusal(&self) -> Option<OwnedSemaphorePermit> {
        self.refused.clone().try_acquire_owned().ok()
    }

    pub(crate) fn stream(&self) -> Result<OwnedSemaphorePermit, ApiError> {
        self.streams.clone().try_acquire_owned().map_err(|_| {
            ErrorCode::Unavailable
                .because(format!("a role has at most {MAX_STREAMS} event streams"))
        })
    }

    pub(crate) async fn turn(&self) -> Result<Turn, ApiError> {
        let own = in_time(&self.threads).await?;
        let borrowed = match &self.lender {
            Some(threads) => Some(in_time(threads).await?),
            None => None,
        };
        Ok(Turn { _thread: (own, borrowed) })
    }

    /// The right to have a handler wait for a body of up to `bytes`, and memory for what it keeps.
    pub(crate) async fn upload(
        &self,
        bytes: u64,
    ) -> Result<(OwnedSemaphorePermit, Charge), ApiError> {
        // A borrowed thread never waits for a client.
        if self.lender.is_some() {
            return Err(no_room());
        }
        let place = in_time(&self.uploads).await?;
        let charge = self.charge(bytes.try_into().unwrap_or(usize::MAX));
        Ok((place, timeout(TURN_TIMEOUT, charge).await.map_err(|_| no_room())?))
    }

    /// Waits for room. It never asks for more than the role can get without the others' help.
    pub(crate) async fn charge(&self, bytes: usize) -> Charge {
        self.memory.charge(bytes.min(self.memory.reserve() / 4 * 3)).await
    }
}

async fn in_time(places: &Arc<Semaphore>) -> Result<OwnedSemaphorePermit, ApiError> {
    let place = timeout(TURN_TIMEOUT, places.clone().acquire_owned()).await;
    place.ok().and_then(Result::ok).ok_or_else(busy)
}

pub(crate) fn busy() -> ApiError {
    ErrorCode::Unavailable.because("the instance is busy with this user's other requests")
}

pub(crate) fn no_room() -> ApiError {
    ErrorCode::Unavailable.because(
        "the instance's memory is taken by this user's other requests: read their replies, or \
         close their connections",
    )
}
