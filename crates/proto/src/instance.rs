//! A wrapper and one of its instances. To the instance, all of this is untrusted input.

use std::{
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use serde::{Deserialize, Serialize};

use crate::{AppName, Digest, Protocol, Secret, UserName};

/// The variable that names the directory of roots that an instance trusts. Under Gramine the
/// manifest sets it and measures the files.
pub const TRUST_DIR_VARIABLE: &str = "STANDBY_TRUST_DIR";

/// With this variable set, an application's binary prints its [`Description`] and exits.
pub const DESCRIBE_VARIABLE: &str = "STANDBY_DESCRIBE";

/// What a binary says of itself, as one line of JSON. Whoever asked checks the names.
#[derive(Debug, Serialize, Deserialize)]
pub struct Description {
    pub name: String,
    pub roles: Vec<String>,
    /// The enclave that it needs, in MiB.
    #[serde(default = "default_enclave_mib", skip_serializing_if = "is_default_enclave")]
    pub enclave_mib: u32,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub service_kinds: Vec<String>,
    /// Only for a part of Standby itself, whose needs do not follow from its roles.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub server: Option<ServerNeeds>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct ServerNeeds {
    pub threads: usize,
    pub descriptors: usize,
    /// Whether a deployment's roots are measured with it.
    pub has_roots: bool,
}

pub const fn default_enclave_mib() -> u32 {
    64
}

fn is_default_enclave(mib: &u32) -> bool {
    *mib == default_enclave_mib()
}

/// The threads on which one role's handlers run. The enclave needs a slot for each.
pub const THREADS_PER_ROLE: usize = 2;

impl Description {
    pub fn new(name: &str, roles: &[&str], enclave_mib: u32) -> Self {
        let roles = roles.iter().map(|&role| role.to_owned()).collect();
        Self { name: name.to_owned(), roles, enclave_mib, service_kinds: Vec::new(), server: None }
    }
}

/// The longest [`Boot`] line.
pub const MAX_BOOT_BYTES: u64 = 64 << 10;

/// What an instance reads from standard input, as one line of JSON.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Boot {
    /// Where the wrapper accepts [`InstanceProtocol`] and [`crate::blobs::BlobProtocol`].
    pub wrapper: SocketAddr,
    /// Authenticates both of those connections. Its digest names the instance's lease, so the
    /// wrapper can release the lease by showing it to the authority.
    pub token: Secret,
    /// The application whose blobs the wrapper serves.
    pub app: AppName,
    pub settings: Settings,
}

/// What all the instances of a wrapper are told.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Settings {
    /// The address to serve on, at a port that the system chooses.
    pub bind: IpAddr,
    /// `HOST:PORT` of each replica of the authority.
    pub authorities: Vec<String>,
    /// `HOST:PORT` of each router through which services are reached.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub routers: Vec<String>,
    pub session_ttl: Duration,
    pub idle_timeout: Duration,
    /// Stands in for the processor's quoting enclave where there is no SGX.
    pub simulation: Option<Simulation>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Simulation {
    /// The program's measurement, taken once by whoever launches it.
    pub mrenclave: Digest,
    /// The simulated platform's signing material, which only `standby-attest` reads.
    pub quoter: String,
}

/// An instance exits when this connection closes.
pub struct InstanceProtocol;

impl Protocol for InstanceProtocol {
    const NAME: &'static str = "instance";
    const VERSION: u16 = 1;
    const MAX_MESSAGE: usize = 8 << 10;
    type Up = Report;
    type Down = Order;
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Report {
    /// Admitted, and listening.
    Ready {
        port: u16,
    },
    /// It could not start, or could not do right by its user, for this reason.
    Failed(String),
    /// A hello came before any `Reserve`. The wrapper answers `Synced`, behind every earlier order,
    /// which tells a route that is early from one that is stale.
    Sync,
    /// The reservation ended with no finished handshake, and the instance is ready again.
    Released,
    /// The reserved user finished a handshake, or the reservation was a resident one.
    Active,
    /// It accepts no more connections and is about to exit.
    Leaving,
    Pong,
    /// How long a commit took, for the wrapper's metrics.
    Committed(Duration),
    /// Follows `Leaving`: saving the user's data may take this long.
    Finishing(Duration),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Order {
    /// Accept only this user. Sent to a ready instance, which later reports `Active`, `Released` or
    /// `Leaving`. A resident instance is active at once and outlives its user's logouts.
    Reserve {
        user: UserName,
        resident: bool,
    },
    Synced,
    /// Finish the requests in progress, then exit.
    Stop,
    /// Answered by `Pong`, unless the instance hangs.
    Ping,
}
