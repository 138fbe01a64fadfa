//! What a dispatcher has decided.

use std::net::SocketAddr;

use standby_proto::pool::{Histogram, PoolRequest};

use super::ids::{ConnectionId, WrapperId};

/// What the router must do.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Action {
    /// Send the hello there. Call `failed` if no byte comes back.
    Route(ConnectionId, SocketAddr),
    /// Close the connection, whether it waits or has been routed. The dispatcher has forgotten it.
    Refuse(ConnectionId, Refusal),
    Send(WrapperId, PoolRequest),
    /// Close the connection to a wrapper, and make another.
    HangUp(WrapperId),
}

/// Why a connection that named a user is closed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Refusal {
    QueueFull,
    QueueDeadline,
    /// Its user has too many connections.
    Crowded,
    /// It gave way to a source that had less.
    Evicted,
    /// No instance would answer it.
    Unreachable,
}

/// What a dispatcher has counted since it began.
#[derive(Debug, Clone, Default)]
pub struct Counts {
    /// Sessions that began on an instance that was ready.
    pub warm: u64,
    /// Sessions that had to wait for one.
    pub cold: u64,
    /// Routes that failed before their first byte.
    pub failed_routes: u64,
    /// From hello to first route, for connections whose user had no session.
    pub waits: Histogram,
}
