//! What a router's side calls things.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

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
pub struct Source(u64);

/// The upper half of an IPv4 source. In IPv6 that is multicast, which no client has.
const IPV4: u64 = 0xffff_ffff << 32;

impl Source {
    pub(super) fn address(self) -> IpAddr {
        match self.0 & IPV4 {
            IPV4 => Ipv4Addr::from_bits(self.0 as u32).into(),
            _ => Ipv6Addr::from_bits(u128::from(self.0) << 64).into(),
        }
    }
}

impl From<IpAddr> for Source {
    fn from(address: IpAddr) -> Self {
        Self(match address.to_canonical() {
            IpAddr::V4(address) => IPV4 | u64::from(address.to_bits()),
            IpAddr::V6(address) => (address.to_bits() >> 64) as u64,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_source_gives_back_its_address_or_its_network() {
        for (address, source) in [
            ("192.0.2.7", "192.0.2.7"),
            ("::ffff:192.0.2.7", "192.0.2.7"),
            ("2001:db8:1:2:3::4", "2001:db8:1:2::"),
            ("::1", "::"),
        ] {
            let found = Source::from(address.parse::<IpAddr>().unwrap()).address();
            assert_eq!(found.to_string(), source);
        }
    }
}
