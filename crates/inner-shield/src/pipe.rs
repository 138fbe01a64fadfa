//! One connection's bytes, in memory, between the relay and the program.

use std::{
    collections::VecDeque,
    fs::File,
    io::{self, ErrorKind, Read, Write},
    pin::Pin,
    sync::{Arc, Condvar, Mutex, PoisonError},
    task::{Context, Poll, Waker},
    time::Duration,
};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::{account::Backing, locked};

/// In each direction.
const BUFFER_BYTES: usize = 64 << 10;
/// An eventfd cannot be made unwritable, so a program that polls for room would spin. It waits
/// this long at each try instead.
const WAIT_FOR_ROOM: Duration = Duration::from_millis(2);

/// The eventfd that stands for a socket in `poll` and its kin. No byte of data goes through it.
pub(crate) struct Bell {
    file: File,
    is_rung: bool,
}

impl Bell {
    pub(crate) fn new(file: File) -> Self {
        Self { file, is_rung: false }
    }

    /// Even if it is rung already, since edge-triggered polling needs each arrival.
    pub(crate) fn ring(&mut self) {
        self.is_rung |= self.file.write(&1_u64.to_ne_bytes()).is_ok();
    }

    pub(crate) fn quieten(&mut self) {
        if std::mem::take(&mut self.is_rung) {
            _ = self.file.read(&mut [0; 8]);
        }
    }
}

pub(crate) struct Pipe {
    /// The client's, as the program is told it.
    pub(crate) port: u16,
    state: Mutex<State>,
    room: Condvar,
    backing: Arc<dyn Backing>,
}

#[derive(Default)]
struct State {
    requests: Lane,
    answers: Lane,
    /// Of the last byte in `requests`.
    arrival: u64,
    /// How many bytes the program has ever taken.
    taken: usize,
    /// From `accept` to `close`.
    bell: Option<Bell>,
    was_full: bool,
}

#[derive(Default)]
struct Lane {
    bytes: VecDeque<u8>,
    /// Nothing more goes in.
    is_closed: bool,
    relay: Option<Waker>,
}

/// The relay's end. Dropping it hangs up.
pub(crate) struct FarEnd(Arc<Pipe>);

impl Pipe {
    pub(crate) fn new(backing: Arc<dyn Backing>, port: u16) -> (Arc<Self>, FarEnd) {
        let pipe = Arc::new(Self { port, state: Mutex::default(), room: Condvar::new(), backing });
        (pipe.clone(), FarEnd(pipe))
    }

    pub(crate) fn attach(&self, bell: Bell) {
        let mut state = locked(&self.state);
        state.bell = Some(bell);
        state.ring_if_readable();
    }

    pub(crate) fn unread(&self) -> usize {
        locked(&self.state).requests.bytes.len()
    }

    pub(crate) fn read(&self, buffer: &mut [u8], peeks: bool) -> io::Result<usize> {
        let mut state = locked(&self.state);
        let (arrival, end) = (state.arrival, state.taken + state.requests.bytes.len());
        if !self.backing.freshness().covers(arrival) {
            drop(state);
            self.backing.confirm(arrival)?;
            state = locked(&self.state);
        }
        // What has come meanwhile is not confirmed, and has rung for itself.
        let len = end.saturating_sub(state.taken).min(buffer.len());
        let State { requests, bell, taken, .. } = &mut *state;
        if len == 0 {
            let is_over = buffer.is_empty() || (requests.is_closed && requests.bytes.is_empty());
            return if is_over { Ok(0) } else { Err(ErrorKind::WouldBlock.into()) };
        }
        buffer[..len].copy_from_slice(&requests.bytes.make_contiguous()[..len]);
        if !peeks {
            requests.bytes.drain(..len);
            *taken += len;
            requests.wake();
            if let Some(bell) = bell.as_mut().filter(|_| requests.bytes.is_empty()) {
                // An eventfd cannot say that its peer has hung up, so the end gets an edge of its own.
                if requests.is_closed { bell.ring() } else { bell.quieten() }
            }
        }
        Ok(len)
    }

    pub(crate) fn write(&self, bytes: &[u8]) -> io::Result<usize> {
        let is_full = |state: &mut State| state.answers.room() == 0 && !state.answers.is_closed;
        let waited = self.room.wait_timeout_while(locked(&self.state), WAIT_FOR_ROOM, is_full);
        let mut state = waited.unwrap_or_else(PoisonError::into_inner).0;
        if state.answers.is_closed {
            return Err(ErrorKind::BrokenPipe.into());
        }
        let len = state.answers.push(bytes);
        state.was_full |= len < bytes.len();
        state.answers.wake();
        if len == 0 && !bytes.is_empty() { Err(ErrorKind::WouldBlock.into()) } else { Ok(len) }
    }

    pub(crate) fn shut(&self, requests: bool, answers: bool) {
        let mut state = locked(&self.state);
        state.requests.is_closed |= requests;
        state.answers.is_closed |= answers;
        state.requests.wake();
        state.answers.wake();
        state.ring_if_readable();
        self.room.notify_all();
    }

    /// The bell goes at once, or an epoll set would go on watching it.
    pub(crate) fn close(&self) {
        locked(&self.state).bell = None;
        self.shut(true, true);
    }
}

impl State {
    fn ring_if_readable(&mut self) {
        if let Some(bell) = self.bell.as_mut().filter(|_| self.requests.is_readable()) {
            bell.ring();
        }
    }
}

impl Lane {
    fn is_readable(&self) -> bool {
        self.is_closed || !self.bytes.is_empty()
    }

    fn room(&self) -> usize {
        BUFFER_BYTES - self.bytes.len()
    }

    fn push(&mut self, bytes: &[u8]) -> usize {
        let len = self.room().min(bytes.len());
        self.bytes.extend(&bytes[..len]);
        len
    }

    fn wait<T>(&mut self, context: &Context<'_>) -> Poll<T> {
        self.relay = Some(context.waker().clone());
        Poll::Pending
    }

    fn wake(&mut self) {
        self.relay.take().into_iter().for_each(Waker::wake);
    }
}

impl AsyncRead for FarEnd {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let mut state = locked(&self.0.state);
        if !state.answers.is_readable() {
            return state.answers.wait(context);
        }
        let len = state.answers.bytes.read(buffer.initialize_unfilled())?;
        buffer.advance(len);
        if std::mem::take(&mut state.was_full) {
            // Reading an eventfd is what makes an edge for those who poll it for room.
            if let Some(bell) = &mut state.bell {
                bell.ring();
                bell.quieten();
            }
            state.ring_if_readable();
            self.0.room.notify_all();
        } else if state.answers.room() == len {
            self.0.room.notify_all();
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for FarEnd {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let mut state = locked(&self.0.state);
        if state.requests.is_closed {
            return Poll::Ready(Err(ErrorKind::BrokenPipe.into()));
        }
        if state.requests.room() == 0 {
            return state.requests.wait(context);
        }
        let len = state.requests.push(bytes);
        state.arrival = self.0.backing.freshness().arrive();
        state.ring_if_readable();
        Poll::Ready(Ok(len))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.shut(true, false);
        Poll::Ready(Ok(()))
    }
}

impl Drop for FarEnd {
    fn drop(&mut self) {
        self.0.shut(true, true);
    }
}
