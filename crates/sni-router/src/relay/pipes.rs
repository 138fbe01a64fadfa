//! Moves bulk data from socket to socket without copying it, where the system can.

use std::{io, sync::Arc};

use mio::net::TcpStream;

/// By default Linux lets one user have 64 MiB of pipes. Flows that get none are copied.
const MAX_PIPES: usize = 8;

/// One thread's pipes. A flow holds one only while its receiver is slower than its sender.
#[derive(Default)]
pub(super) struct Pipes {
    idle: Vec<Pipe>,
    /// Each pipe has a clone, which counts them however they end.
    census: Arc<()>,
    /// As under Gramine, where even trying is costly.
    are_unsupported: bool,
}

pub(super) struct Pipe {
    ends: system::Ends,
    _counted: Arc<()>,
}

impl Pipes {
    pub(super) fn take(&mut self) -> Option<Pipe> {
        if self.idle.is_empty()
            && !self.are_unsupported
            && Arc::strong_count(&self.census) <= MAX_PIPES
        {
            let ends = system::open().inspect_err(|error| {
                self.are_unsupported = matches!(
                    error.kind(),
                    io::ErrorKind::InvalidInput | io::ErrorKind::Unsupported
                );
            });
            return Some(Pipe { ends: ends.ok()?, _counted: self.census.clone() });
        }
        self.idle.pop()
    }

    /// The pipe must be empty, or its bytes would go to another connection.
    pub(super) fn give_back(&mut self, pipe: Pipe) {
        self.idle.push(pipe);
    }
}

impl Pipe {
    pub(super) fn fill(&self, from: &TcpStream) -> io::Result<usize> {
        system::fill(&self.ends, from)
    }

    pub(super) fn drain(&self, to: &TcpStream, len: usize) -> io::Result<usize> {
        system::drain(&self.ends, to, len)
    }
}

#[cfg(target_os = "linux")]
mod system {
    use std::{io, os::fd::OwnedFd};

    use mio::net::TcpStream;
    use rustix::pipe::{PipeFlags, SpliceFlags, fcntl_setpipe_size, pipe_with, splice};

    const CAPACITY: usize = 1 << 20;

    pub(super) type Ends = (OwnedFd, OwnedFd);

    pub(super) fn open() -> io::Result<Ends> {
        let ends = pipe_with(PipeFlags::CLOEXEC | PipeFlags::NONBLOCK)?;
        // A pipe that cannot grow is slower than copying.
        fcntl_setpipe_size(&ends.0, CAPACITY)?;
        Ok(ends)
    }

    pub(super) fn fill((_, inlet): &Ends, from: &TcpStream) -> io::Result<usize> {
        Ok(splice(from, None, inlet, None, CAPACITY, SpliceFlags::NONBLOCK)?)
    }

    pub(super) fn drain((outlet, _): &Ends, to: &TcpStream, len: usize) -> io::Result<usize> {
        Ok(splice(outlet, None, to, None, len, SpliceFlags::NONBLOCK)?)
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::io;

    use mio::net::TcpStream;

    pub(super) enum Ends {}

    pub(super) fn open() -> io::Result<Ends> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(super) fn fill(ends: &Ends, _: &TcpStream) -> io::Result<usize> {
        match *ends {}
    }

    pub(super) fn drain(ends: &Ends, _: &TcpStream, _: usize) -> io::Result<usize> {
        match *ends {}
    }
}
