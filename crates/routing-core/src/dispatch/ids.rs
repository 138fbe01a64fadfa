//! What a router's side calls things.

use std::net::{IpAddr, Ipv6Addr};

use standby_proto::pool::InstanceId;

/// Names a client's connection. The caller chooses it, and does not reuse it before `leave`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ConnectionId(pub u64);

/// Names a wrapper's address for as long as it is listed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WrapperId(pub(super) u32);

/// Where a user's session is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Route {
    pub wrapper: WrapperId,
    pub instance: InstanceId,
    pub port: u16,
    pub active: bool,
}

impl Route {
    pub(super) fn same_instance(&self, other: &Self) -> bool {
        (self.wrapper, self.instance) == (other.wrapper, other.instance)
    }
}

/// The unit of fairness: an IPv4 address, or an IPv6 /64, since one subscriber gets all of that.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Source(pub(super) IpAddr);

impl From<IpAddr> for Source {
    fn from(address: IpAddr) -> Self {
        Self(match address.to_canonical() {
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
            address => address,
        })
    }
}
