//! Socket addresses and options, to and from the bytes that C has them in.

use std::{
    ffi::c_int,
    io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    slice,
};

use libc::socklen_t;
use standby_inner_shield::Address;

use crate::gate::os;

/// An unbound socket's.
pub(crate) fn blank(family: c_int) -> Option<Address> {
    match family {
        libc::AF_INET => Some(Address::Inet((Ipv4Addr::UNSPECIFIED, 0).into())),
        libc::AF_INET6 => Some(Address::Inet((Ipv6Addr::UNSPECIFIED, 0).into())),
        libc::AF_UNIX => Some(Address::Unix(Vec::new())),
        _ => None,
    }
}

pub(crate) fn family(address: &Address) -> c_int {
    match address {
        Address::Inet(SocketAddr::V4(_)) => libc::AF_INET,
        Address::Inet(SocketAddr::V6(_)) => libc::AF_INET6,
        Address::Unix(_) => libc::AF_UNIX,
    }
}

pub(crate) fn parse(bytes: &[u8]) -> io::Result<Address> {
    let parse = || {
        let (family, rest) = bytes.split_first_chunk()?;
        let port = || rest.first_chunk().copied().map(u16::from_be_bytes);
        Some(match u16::from_ne_bytes(*family).into() {
            libc::AF_INET => Address::Inet((*rest.get(2..)?.first_chunk::<4>()?, port()?).into()),
            libc::AF_INET6 => Address::Inet((*rest.get(6..)?.first_chunk::<16>()?, port()?).into()),
            libc::AF_UNIX => Address::Unix(rest.split(|byte| *byte == 0).next()?.into()),
            _ => return None,
        })
    };
    parse().ok_or(os(libc::EINVAL))
}

pub(crate) fn bytes(address: &Address) -> Vec<u8> {
    let family = (family(address) as u16).to_ne_bytes();
    match address {
        Address::Inet(SocketAddr::V4(it)) => {
            [&family[..], &it.port().to_be_bytes(), &it.ip().octets(), &[0; 8]].concat()
        }
        Address::Inet(SocketAddr::V6(it)) => {
            [&family[..], &it.port().to_be_bytes(), &[0; 4], &it.ip().octets(), &[0; 4]].concat()
        }
        Address::Unix(path) => [&family[..], path, &[0][..path.len().min(1)]].concat(),
    }
}

pub(crate) unsafe fn given<'a>(start: *const u8, len: usize) -> &'a [u8] {
    if start.is_null() { &[] } else { slice::from_raw_parts(start, len) }
}

/// Copies as much of `value` as there is room for, and sets `len` to the whole.
pub(crate) unsafe fn give(value: &[u8], to: *mut u8, len: *mut socklen_t) {
    if !to.is_null() && !len.is_null() {
        to.copy_from_nonoverlapping(value.as_ptr(), value.len().min(*len as usize));
        *len = value.len() as socklen_t;
    }
}
