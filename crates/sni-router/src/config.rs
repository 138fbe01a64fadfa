//! What a router is given.

use std::{io, net::SocketAddr, time::Duration};

use ipnet::IpNet;
use serde::{Deserialize, Serialize};
use standby_proto::{Domain, Secret};
use tokio::sync::watch;

const MAX_THREADS: usize = 256;
const LONGEST_DEADLINE: Duration = Duration::from_secs(3600);

pub struct Config {
    pub domain: Domain,
    /// Shown to wrappers.
    pub token: Option<Secret>,
    /// The last list stands if the sender is dropped. A wrapper that leaves it loses its connections.
    pub wrappers: watch::Receiver<Vec<Listing>>,
    /// How many threads relay connections.
    pub threads: usize,
    /// Peers in these networks must begin with a PROXY protocol header, and no others may.
    pub trusted_proxies: Vec<IpNet>,
    pub limits: Limits,
}

/// A wrapper to follow.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Listing {
    /// Where it listens for routers.
    pub address: SocketAddr,
    /// Tells it from an earlier wrapper at that address.
    pub identity: String,
    /// It keeps its sessions, and never gets another user.
    pub terminating: bool,
}

impl Listing {
    /// A list that never changes.
    pub fn fixed(addresses: impl IntoIterator<Item = SocketAddr>) -> watch::Receiver<Vec<Self>> {
        watch::channel(addresses.into_iter().map(Self::from).collect()).1
    }
}

impl From<SocketAddr> for Listing {
    fn from(address: SocketAddr) -> Self {
        Self { address, identity: String::new(), terminating: false }
    }
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Limits {
    /// The most connections that wait for an instance.
    pub queue: usize,
    /// The longest that one waits.
    pub queue_deadline: Duration,
    /// The most connections whose hello has not come yet.
    pub pending_hellos: usize,
    /// The longest that a hello may take.
    pub hello_deadline: Duration,
    /// The most connections that name one user.
    pub connections_per_user: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            queue: 4096,
            queue_deadline: Duration::from_secs(20),
            pending_hellos: 4096,
            hello_deadline: Duration::from_secs(10),
            connections_per_user: 128,
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("threads is {0}, but must be between 1 and {MAX_THREADS}")]
    Threads(usize),
    #[error("the {0} must be above zero")]
    Limit(&'static str),
    #[error("the {0} must be above zero and an hour at most")]
    Deadline(&'static str),
    #[error("cannot start the router: {0}")]
    Io(#[from] io::Error),
}

impl Config {
    pub(crate) fn check(&self) -> Result<(), Error> {
        let Limits { queue, queue_deadline, pending_hellos, hello_deadline, connections_per_user } =
            self.limits;
        if !(1..=MAX_THREADS).contains(&self.threads) {
            return Err(Error::Threads(self.threads));
        }
        for (limit, name) in [
            (queue, "queue's size"),
            (pending_hellos, "limit on pending hellos"),
            (connections_per_user, "limit on a user's connections"),
        ] {
            if limit == 0 {
                return Err(Error::Limit(name));
            }
        }
        for (deadline, name) in
            [(queue_deadline, "queue's deadline"), (hello_deadline, "hello's deadline")]
        {
            if deadline.is_zero() || deadline > LONGEST_DEADLINE {
                return Err(Error::Deadline(name));
            }
        }
        Ok(())
    }
}
