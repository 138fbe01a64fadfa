//! The PROXY protocol's header, by which a load balancer passes on its client's address.

use std::net::IpAddr;

use ppp::{PartialResult, v1, v2};

use crate::rejection::Rejection;

const MAX_TEXT_HEADER: usize = 107;
const MAX_BINARY_HEADER: usize = 4096;

pub(crate) struct Header {
    pub(crate) len: usize,
    /// Absent if the proxy speaks for itself, as in a health check.
    pub(crate) client: Option<IpAddr>,
}

/// Reads a header of either version. `None` means that more is needed.
pub(crate) fn parse(received: &[u8]) -> Result<Option<Header>, Rejection> {
    match v2::Header::try_from(received) {
        Ok(header) if header.len() <= MAX_BINARY_HEADER => {
            let client = match (header.command, header.addresses) {
                (v2::Command::Proxy, v2::Addresses::IPv4(it)) => Some(it.source_address.into()),
                (v2::Command::Proxy, v2::Addresses::IPv6(it)) => Some(it.source_address.into()),
                _ => None,
            };
            Ok(Some(Header { len: header.len(), client }))
        }
        Err(error) if error.is_incomplete() && received.len() < MAX_BINARY_HEADER => Ok(None),
        _ => parse_text(&received[..received.len().min(MAX_TEXT_HEADER)]),
    }
}

fn parse_text(received: &[u8]) -> Result<Option<Header>, Rejection> {
    // The parser takes an address that is cut short for a wrong one, so it gets only a whole line.
    let Some(end) = received.iter().position(|byte| *byte == b'\n') else {
        let begun = b"PROXY ".iter().zip(received).all(|(its, ours)| its == ours);
        let hopeful = begun && received.len() < MAX_TEXT_HEADER;
        return if hopeful { Ok(None) } else { Err(Rejection::BadProxyHeader) };
    };
    let header = v1::Header::try_from(&received[..=end]).map_err(|_| Rejection::BadProxyHeader)?;
    let client = match header.addresses {
        v1::Addresses::Tcp4(it) => Some(it.source_address.into()),
        v1::Addresses::Tcp6(it) => Some(it.source_address.into()),
        v1::Addresses::Unknown => None,
    };
    Ok(Some(Header { len: end + 1, client }))
}
