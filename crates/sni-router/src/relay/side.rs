//! One socket, and what is known of its readiness.

use std::{
    io::{self, ErrorKind, Read, Write},
    net::{Shutdown, SocketAddr},
};

use mio::{Interest, Registry, Token, event::Event, net::TcpStream};

/// Events come only when readiness changes, so it is remembered until a call finds it gone.
pub(super) struct Side {
    stream: TcpStream,
    watched: Option<Interest>,
    readable: bool,
    writable: bool,
    hung_up: bool,
    reset: bool,
}

impl Side {
    /// A client has usually sent its hello by the time that it is accepted.
    pub(super) fn accepted(stream: TcpStream) -> Self {
        Self { stream, watched: None, readable: true, writable: true, hung_up: false, reset: false }
    }

    pub(super) fn dial(address: SocketAddr) -> io::Result<Self> {
        Ok(Self { readable: false, ..Self::accepted(connect(address)?) })
    }

    /// Asks for the events that it now needs. Most sockets never fill, and never need write events.
    pub(super) fn watch(&mut self, registry: &Registry, token: Token) -> io::Result<()> {
        let both = Interest::READABLE | Interest::WRITABLE;
        let wanted = if self.writable { self.watched.unwrap_or(Interest::READABLE) } else { both };
        match self.watched.replace(wanted) {
            None => registry.register(&mut self.stream, token, wanted),
            Some(old) if old != wanted => registry.reregister(&mut self.stream, token, wanted),
            Some(_) => Ok(()),
        }
    }

    pub(super) fn notice(&mut self, event: &Event) {
        self.reset |= event.is_error();
        self.hung_up |= event.is_read_closed() || event.is_error();
        self.readable |= event.is_readable() || self.hung_up;
        self.writable |= event.is_writable() || event.is_write_closed() || event.is_error();
    }

    /// Whether the peer will send nothing beyond what has already come.
    pub(super) fn has_hung_up(&self) -> bool {
        self.hung_up
    }

    /// Whether the peer has gone altogether, and can receive nothing either.
    pub(super) fn is_reset(&self) -> bool {
        self.reset
    }

    pub(super) fn is_readable(&self) -> bool {
        self.readable
    }

    /// `None` if nothing has come.
    pub(super) fn read(&mut self, buffer: &mut [u8]) -> io::Result<Option<usize>> {
        let count = self.receive(|mut stream| stream.read(buffer))?;
        // With epoll and kqueue, a short read is as good as being told that there is no more.
        if cfg!(unix)
            && !self.hung_up
            && count.is_some_and(|count| (1..buffer.len()).contains(&count))
        {
            self.readable = false;
        }
        Ok(count)
    }

    /// Writes what fits, and returns how much that was.
    pub(super) fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.send(bytes.len(), |mut stream, done| stream.write(&bytes[done..]))
    }

    /// Makes a call that reads, unless it would certainly block.
    pub(super) fn receive(
        &mut self,
        mut call: impl FnMut(&TcpStream) -> io::Result<usize>,
    ) -> io::Result<Option<usize>> {
        attempt(&mut self.readable, || call(&self.stream))
    }

    /// Repeats a call that writes until it has moved `len` bytes or would block.
    pub(super) fn send(
        &mut self,
        len: usize,
        mut call: impl FnMut(&TcpStream, usize) -> io::Result<usize>,
    ) -> io::Result<usize> {
        let mut done = 0;
        while done < len {
            match attempt(&mut self.writable, || call(&self.stream, done))? {
                Some(0) => return Err(ErrorKind::WriteZero.into()),
                Some(count) => done += count,
                None => break,
            }
        }
        Ok(done)
    }

    /// Acknowledges what has come, since the peer may hold back the rest until then.
    pub(super) fn acknowledge(&self) {
        #[cfg(target_os = "linux")]
        let _ = socket2::SockRef::from(&self.stream).set_tcp_quickack(true);
    }

    /// If this fails the peer has gone, which reading will show.
    pub(super) fn finish_writing(&self) {
        let _ = self.stream.shutdown(Shutdown::Write);
    }
}

fn attempt(
    ready: &mut bool,
    mut call: impl FnMut() -> io::Result<usize>,
) -> io::Result<Option<usize>> {
    while *ready {
        match call() {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            // The second is how some systems say that the connection is still being made.
            Err(error)
                if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::NotConnected) =>
            {
                *ready = false;
            }
            result => return result.map(Some),
        }
    }
    Ok(None)
}

#[cfg(target_os = "linux")]
fn connect(address: SocketAddr) -> io::Result<TcpStream> {
    use socket2::{Domain, Socket, Type};
    let socket = Socket::new(Domain::for_address(address), Type::STREAM.nonblocking(), None)?;
    socket.set_tcp_nodelay(true)?;
    // The handshake's last acknowledgement then rides on the hello.
    let _ = socket.set_tcp_quickack(false);
    match socket.connect(&address.into()) {
        Err(error)
            if error.raw_os_error() != Some(rustix::io::Errno::INPROGRESS.raw_os_error()) =>
        {
            Err(error)
        }
        _ => Ok(TcpStream::from_std(socket.into())),
    }
}

#[cfg(not(target_os = "linux"))]
fn connect(address: SocketAddr) -> io::Result<TcpStream> {
    let stream = TcpStream::connect(address)?;
    stream.set_nodelay(true)?;
    Ok(stream)
}
