//! A client's connection as HTTP sees it, held to the memory that it has paid for.

use std::{
    io::{self, IoSlice},
    pin::Pin,
    sync::atomic::{AtomicBool, Ordering},
    task::{Context, Poll, ready},
    time::Duration,
};

use standby_instance::{Charge, TlsStream};
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    time::{Sleep, sleep},
};

pub(crate) const MAX_HEAD_BYTES: usize = 64 << 10;
/// hyper doubles its buffer of 8 KiB whenever a read fills it.
const READ_BYTES: usize = (8 << 10) - 1;
/// One record.
const UNSENT_BYTES: usize = 16 << 10;
/// A buffer that has doubled until it holds the largest head, and the one before it.
const LARGE_HEAD_COST: usize = 3 * MAX_HEAD_BYTES;
/// How long a reply waits for its client to take more.
const STALL_TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) struct Stream<'a> {
    tls: &'a mut TlsStream,
    charge: &'a mut Charge,
    /// Set from a request's head until its response, when what is read is a body.
    is_answering: &'a AtomicBool,
    /// Of the head that is arriving. `None` once a large one has been paid for.
    head_bytes: Option<usize>,
    stall: Option<Pin<Box<Sleep>>>,
}

impl<'a> Stream<'a> {
    pub(crate) fn new(
        tls: &'a mut TlsStream,
        charge: &'a mut Charge,
        is_answering: &'a AtomicBool,
    ) -> Self {
        tls.get_mut().1.set_buffer_limit(Some(UNSENT_BYTES));
        Self { tls, charge, is_answering, head_bytes: Some(0), stall: None }
    }

    fn send<T>(
        &mut self,
        context: &mut Context<'_>,
        step: impl FnOnce(Pin<&mut TlsStream>, &mut Context<'_>) -> Poll<io::Result<T>>,
    ) -> Poll<io::Result<T>> {
        if let Poll::Ready(result) = step(Pin::new(self.tls), context) {
            self.stall = None;
            return Poll::Ready(result);
        }
        let stall = self.stall.get_or_insert_with(|| Box::pin(sleep(STALL_TIMEOUT)));
        stall.as_mut().poll(context).map(|()| Err(io::ErrorKind::TimedOut.into()))
    }
}

impl AsyncRead for Stream<'_> {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let this = self.get_mut();
        let is_head = !this.is_answering.load(Ordering::Relaxed);
        if is_head && this.head_bytes.is_some_and(|bytes| bytes >= READ_BYTES) {
            if !this.charge.try_add(LARGE_HEAD_COST) {
                return Poll::Ready(Err(io::ErrorKind::OutOfMemory.into()));
            }
            this.head_bytes = None;
        }
        let mut part =
            ReadBuf::new(buffer.initialize_unfilled_to(buffer.remaining().min(READ_BYTES)));
        ready!(Pin::new(&mut *this.tls).poll_read(context, &mut part))?;
        let len = part.filled().len();
        buffer.advance(len);
        this.head_bytes = this.head_bytes.map(|bytes| if is_head { bytes + len } else { 0 });
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Stream<'_> {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let this = self.get_mut();
        // A response shows that the last head was whole.
        this.head_bytes = this.head_bytes.map(|_| 0);
        this.send(context, |tls, context| tls.poll_write_vectored(context, slices))
    }

    /// So that hyper queues a reply's pieces, and does not copy them.
    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.get_mut().send(context, AsyncWrite::poll_flush)
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.get_mut().send(context, AsyncWrite::poll_shutdown)
    }
}
