//! A router follows a wrapper's pool and claims instances from it.
//!
//! The connection keeps messages in order, and its first event is a snapshot. So a router's view is
//! always one that the wrapper really had, and the only recovery is to connect again.

use std::{net::IpAddr, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{Protocol, UserName};

pub struct PoolProtocol;

impl Protocol for PoolProtocol {
    const NAME: &'static str = "pool";
    const VERSION: u16 = 1;
    const MAX_MESSAGE: usize = 4 << 20;
    type Up = PoolRequest;
    type Down = PoolEvent;
}

/// How often each side says something.
pub const HEARTBEAT: Duration = Duration::from_secs(1);

/// Each side hangs up on a peer that has said nothing for this long.
pub const SILENCE: Duration = Duration::from_secs(5);

/// The most instances in one pool. Their sessions fit in one snapshot.
pub const MAX_INSTANCES: u32 = 32_768;

/// Names an instance among all that one run of a wrapper has started.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct InstanceId(pub u64);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum PoolRequest {
    /// Reserve a ready instance, unless the user has one here. Always followed by `Answered`.
    Claim(UserName),
    /// How many of this router's waiting users the wrapper should start instances for. It stands
    /// until the next one, and is repeated as the router's heartbeat.
    Demand(u32),
    /// To be passed on to every router, since only the one that relays a connection knows its source.
    Plead(Plea),
    /// Answers a plea: give `heir` the first of these reservations that has had its time.
    Evict { victims: Vec<UserName>, heir: UserName },
    /// The user has a better instance elsewhere.
    Retire { user: UserName, instance: InstanceId },
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum PoolEvent {
    Snapshot(Snapshot),
    /// A user's session began, or became active. A wrapper shows at most one for each user.
    Session(Session),
    Ended(UserName),
    /// Like `Ended`, and routers close the reservation's connections, which releases the instance.
    Evicted(UserName),
    Capacity(Capacity),
    /// A claim has been dealt with. If it succeeded, the `Session` came earlier.
    Answered(UserName, Capacity),
    Plea(Plea),
    Heartbeat(Box<Figures>),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot {
    /// Decides which users prefer this wrapper.
    pub name: String,
    /// Random for each run, so that one wrapper at two addresses is not taken for two.
    pub run: u64,
    pub sessions: Vec<Session>,
    pub capacity: Capacity,
}

/// An instance that accepts one user, at the wrapper's IP address and this port.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Session {
    pub user: UserName,
    pub instance: InstanceId,
    pub port: u16,
    /// The user has finished a handshake. Until then the instance is only reserved.
    pub active: bool,
}

/// A pool's instances by state, and what more it can do.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Capacity {
    pub starting: u32,
    pub ready: u32,
    pub reserved: u32,
    pub active: u32,
    pub leaving: u32,
    /// How many ready instances it aims to keep.
    pub spares: u32,
    /// How many more it would start now if routers asked.
    pub room: u32,
    pub max: u32,
    /// It takes no new users.
    pub draining: bool,
    /// Why the last start failed, until one succeeds.
    pub failure: Option<String>,
    /// The last thing that went wrong with a user's program, such as a failed deprovision.
    pub trouble: Option<String>,
}

/// A user waits, and every pool is full.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plea {
    pub user: UserName,
    pub source: IpAddr,
    /// The source's connections that have not authenticated.
    pub load: u32,
    /// Those of them that hold a reservation.
    pub held: u32,
}

/// What a wrapper has measured since it began.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Figures {
    pub starts: Histogram,
    pub commits: Histogram,
    pub failed_starts: u64,
    pub crashes: u64,
    pub hangs: u64,
}

/// Counts durations by the first of [`Histogram::BOUNDS_MS`] that they do not exceed.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Histogram {
    pub buckets: [u64; Histogram::BOUNDS_MS.len()],
    /// Includes those beyond the last bound.
    pub count: u64,
    pub sum: Duration,
}

impl Histogram {
    pub const BOUNDS_MS: [u64; 14] =
        [1, 2, 5, 10, 25, 50, 100, 250, 500, 1_000, 2_500, 5_000, 10_000, 30_000];

    pub fn record(&mut self, duration: Duration) {
        let fits = |bound: &u64| duration <= Duration::from_millis(*bound);
        if let Some(index) = Self::BOUNDS_MS.iter().position(fits) {
            self.buckets[index] += 1;
        }
        self.count += 1;
        self.sum = self.sum.saturating_add(duration);
    }
}
