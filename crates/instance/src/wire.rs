//! A client's TCP connection, which pays from the budget for what its handshake makes us hold.

use std::{
    io::{self, IoSlice},
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf},
    net::TcpStream,
    time::timeout,
};

use crate::budget::{Charge, Share};

/// More than a browser sends in a handshake, and what one of that size takes.
const USUAL_BYTES: usize = 12 << 10;
const USUAL_COST: usize = 32 << 10;
/// For a hello and a chain of 64 KiB each, and their copies.
const LARGEST_COST: usize = 256 << 10;
const LINGER: Duration = Duration::from_secs(5);

pub struct Wire {
    tcp: TcpStream,
    /// Until the handshake is over.
    charge: Option<Charge>,
    received: usize,
}

impl Wire {
    /// `None` if `strangers` has no room for it.
    pub(crate) fn admit(tcp: TcpStream, strangers: Option<&Share>) -> Option<Self> {
        let charge = match strangers {
            Some(share) => Some(share.try_charge(USUAL_COST)?),
            None => None,
        };
        tcp.set_nodelay(true).ok()?;
        Some(Self { tcp, charge, received: 0 })
    }

    /// Stops counting, and hands over what the handshake was charged.
    pub fn settle(&mut self) -> Option<Charge> {
        self.charge.take()
    }

    pub(crate) fn into_tcp(self) -> TcpStream {
        self.tcp
    }

    /// Closes gently. Closing on a client that is still sending would reset the connection, and
    /// lose the reply.
    pub fn linger(self) -> impl Future<Output = ()> {
        let mut tcp = self.tcp;
        async move {
            let _ = tcp.shutdown().await;
            let mut discarded = vec![0; 2 << 10];
            let drain = async { while let Ok(1..) = tcp.read(&mut discarded).await {} };
            let _ = timeout(LINGER, drain).await;
        }
    }
}

impl AsyncRead for Wire {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let (Self { tcp, charge, received }, before) = (self.get_mut(), buffer.filled().len());
        ready!(Pin::new(tcp).poll_read(context, buffer))?;
        if let Some(charge) = charge.as_mut().filter(|_| *received <= USUAL_BYTES) {
            *received += buffer.filled().len() - before;
            if *received > USUAL_BYTES && !charge.try_add(LARGEST_COST - USUAL_COST) {
                return Poll::Ready(Err(io::ErrorKind::OutOfMemory.into()));
            }
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Wire {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.tcp).poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.tcp).poll_write_vectored(context, slices)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.tcp).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.tcp).poll_shutdown(context)
    }
}
