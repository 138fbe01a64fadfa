//! Listening sockets, with errors that name the option to change.

use std::{io, net::SocketAddr};

use anyhow::{Result, anyhow};
use socket2::{Domain, Socket, Type};

/// The kernel lowers this to its own limit.
const BACKLOG: i32 = 8192;

pub fn bind(address: SocketAddr, option: &str) -> Result<std::net::TcpListener> {
    let bind = || {
        let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
        socket.set_reuse_address(true)?;
        socket.set_nonblocking(true)?;
        socket.bind(&address.into())?;
        socket.listen(BACKLOG).map(|()| socket.into())
    };
    bind().map_err(|error: io::Error| match error.kind() {
        io::ErrorKind::AddrInUse => {
            anyhow!("{address} is already in use: stop what holds that port, or choose another with {option}")
        }
        _ => anyhow!("cannot listen on {address}: {error}; choose another address with {option}"),
    })
}

pub fn bind_async(address: SocketAddr, option: &str) -> Result<tokio::net::TcpListener> {
    Ok(tokio::net::TcpListener::from_std(bind(address, option)?)?)
}
