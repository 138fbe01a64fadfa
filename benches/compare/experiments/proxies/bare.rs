//! The floor: a relay that makes only the calls without which no connection can be passed on.
//!
//! It parses nothing, routes nothing, has no deadline and cannot wait for a full socket. The
//! benchmark becomes one by executing itself again.

use std::{
    io::{self, ErrorKind, Read, Write},
    net::{Shutdown, SocketAddr},
};

use mio::{
    Events, Interest, Poll, Token,
    net::{TcpListener, TcpStream},
};
use slab::Slab;
use socket2::{Domain, SockRef, Socket, Type};

const LISTENER: Token = Token(usize::MAX);

/// The client's socket and the instance's, and whether each has sent its last byte.
type Pair = [(TcpStream, bool); 2];

pub(crate) fn relay(address: SocketAddr, instance: SocketAddr) -> io::Result<()> {
    let (mut poll, mut listener) = (Poll::new()?, TcpListener::bind(address)?);
    tune(&SockRef::from(&listener))?;
    poll.registry().register(&mut listener, LISTENER, Interest::READABLE)?;
    let (mut events, mut pairs, mut buffer) = (Events::with_capacity(512), Slab::new(), [0; 4096]);
    loop {
        poll.poll(&mut events, None)?;
        for event in events.iter().filter(|event| event.token() != LISTENER) {
            let (slot, side) = (event.token().0 / 2, event.token().0 % 2);
            let Some(pair) = pairs.get_mut(slot) else { continue };
            if !pass(pair, side, event.is_read_closed(), &mut buffer).unwrap_or(false) {
                pairs.remove(slot);
            }
        }
        // Last, so that no slot is used again while its events are still listed.
        if events.iter().any(|event| event.token() == LISTENER) {
            while let Ok((client, _)) = listener.accept() {
                let mut pair = [(client, false), (dial(instance)?, false)];
                if pass(&mut pair, 0, false, &mut buffer).unwrap_or(false) {
                    for (side, (stream, _)) in pair.iter_mut().enumerate() {
                        let token = Token(pairs.vacant_key() * 2 + side);
                        poll.registry().register(stream, token, Interest::READABLE)?;
                    }
                    pairs.insert(pair);
                }
            }
        }
    }
}

/// Passes on what one side has sent. Returns false once both have finished.
fn pass(pair: &mut Pair, side: usize, has_closed: bool, buffer: &mut [u8]) -> io::Result<bool> {
    loop {
        match pair[side].0.read(buffer) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(true),
            Ok(0) if pair[1 - side].1 => return Ok(false),
            Ok(0) => {
                pair[side].1 = true;
                return pair[1 - side].0.shutdown(Shutdown::Write).map(|()| true);
            }
            count => pair[1 - side].0.write_all(&buffer[..count?])?,
        }
        if !has_closed {
            return Ok(true);
        }
    }
}

fn dial(instance: SocketAddr) -> io::Result<TcpStream> {
    let socket = Socket::new(Domain::for_address(instance), Type::STREAM, None)?;
    tune(&socket)?;
    // Over loopback the handshake is done within the call.
    socket.connect(&instance.into())?;
    socket.set_nonblocking(true)?;
    Ok(TcpStream::from_std(socket.into()))
}

/// As the router does: acknowledgements ride on data.
fn tune(socket: &Socket) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    socket.set_tcp_quickack(false)?;
    socket.set_tcp_nodelay(true)
}
