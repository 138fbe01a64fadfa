//! The listening socket, and what happens when descriptors run out.

use std::{
    io::{self, ErrorKind},
    net::SocketAddr,
    time::{Duration, Instant},
};

use mio::{
    Interest, Registry, Token,
    net::{TcpListener, TcpStream},
};
use socket2::{SockRef, Socket, TcpKeepalive};

/// The kernel lowers this to its own limit. The standard library's 128 overflows in any burst.
pub(super) const BACKLOG: u16 = 8192;
/// Finds clients that have vanished, and keeps a quiet session's place in a NAT's table.
const KEEPALIVE: Duration = Duration::from_secs(120);
const PAUSE: Duration = Duration::from_millis(50);
const COMPLAINT_INTERVAL: Duration = Duration::from_secs(10);
const RESERVE: usize = 16;

pub(super) struct Acceptor {
    listener: TcpListener,
    /// Descriptors that are let go when the rest run out. Each client needs a second one to reach
    /// its instance, so if clients could take them all, none would ever finish.
    reserve: Vec<Socket>,
    pending: bool,
    paused_until: Option<Instant>,
    complained: Option<Instant>,
}

impl Acceptor {
    pub(super) fn new(
        listener: std::net::TcpListener,
        registry: &Registry,
        token: Token,
    ) -> io::Result<Self> {
        let socket = SockRef::from(&listener);
        socket.set_nonblocking(true)?;
        socket.listen(BACKLOG.into())?;
        // Accepted sockets inherit these, which saves two calls for each.
        socket.set_tcp_nodelay(true)?;
        socket.set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE))?;
        // The hello's acknowledgement then rides on the instance's answer. Gramine lacks the option.
        #[cfg(target_os = "linux")]
        let _ = socket.set_tcp_quickack(false);
        let mut listener = TcpListener::from_std(listener);
        registry.register(&mut listener, token, Interest::READABLE)?;
        let mut acceptor = Self {
            listener,
            reserve: Vec::new(),
            pending: true,
            paused_until: None,
            complained: None,
        };
        acceptor.fill_reserve()?;
        Ok(acceptor)
    }

    pub(super) fn notice(&mut self) {
        self.pending = true;
    }

    /// The next client, if one waits and there is no pause. An error begins a pause.
    pub(super) fn accept(&mut self, now: Instant) -> io::Result<Option<(TcpStream, SocketAddr)>> {
        if !self.pending || self.paused_until.is_some_and(|until| now < until) {
            return Ok(None);
        }
        self.paused_until = None;
        match self.fill_reserve().and_then(|()| self.next_client()) {
            Ok(client) => Ok(Some(client)),
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                self.pending = false;
                Ok(None)
            }
            Err(error) => {
                self.reserve.clear();
                self.paused_until = Some(now + PAUSE);
                if self.complained.is_none_or(|at| at + COMPLAINT_INTERVAL <= now) {
                    self.complained = Some(now);
                    tracing::warn!(%error, "pausing before the next connection is accepted");
                }
                Err(error)
            }
        }
    }

    /// When `accept` is next worth calling, if no event comes first.
    pub(super) fn due(&self, now: Instant) -> Option<Instant> {
        self.pending.then(|| self.paused_until.unwrap_or(now))
    }

    fn next_client(&self) -> io::Result<(TcpStream, SocketAddr)> {
        loop {
            match self.listener.accept() {
                // That client gave up, and the next is unaffected.
                Err(error) if error.kind() == ErrorKind::ConnectionAborted => {}
                result => return result,
            }
        }
    }

    fn fill_reserve(&mut self) -> io::Result<()> {
        while self.reserve.len() < RESERVE {
            self.reserve.push(SockRef::from(&self.listener).try_clone()?);
        }
        Ok(())
    }
}
