//! A request's body, read by a blocking handler as it arrives.

use std::{
    collections::VecDeque,
    io::{self, Read},
    sync::{Arc, OnceLock},
    time::Duration,
};

use bytes::{Buf, Bytes};
use http_body_util::BodyExt;
use hyper::body::{Body as _, Incoming};
use standby_proto::api::{ApiError, ErrorCode};
use tokio::{
    runtime::Handle,
    time::{Instant, timeout_at},
};

/// This much is read before a handler gets a thread, so a slow meter with little to say holds none.
const PREFETCH_BYTES: u64 = 64 << 10;
const STALL_TIMEOUT: Duration = Duration::from_secs(60);
/// Enough for 16 MiB at 75 kbit/s.
const TOTAL_TIMEOUT: Duration = Duration::from_secs(30 * 60);

pub(crate) struct Body {
    incoming: Incoming,
    buffered: VecDeque<Bytes>,
    received: u64,
    limit: u64,
    deadline: Instant,
    finished: Arc<OnceLock<()>>,
}

impl Body {
    pub(crate) fn new(incoming: Incoming) -> Self {
        let deadline = Instant::now() + TOTAL_TIMEOUT;
        Self {
            incoming,
            buffered: VecDeque::new(),
            received: 0,
            limit: 0,
            deadline,
            finished: Arc::default(),
        }
    }

    /// Set once the client has sent it all.
    pub(crate) fn finished(&self) -> Arc<OnceLock<()>> {
        self.finished.clone()
    }

    /// Sets the limit, and refuses at once a body that is declared to be over it.
    pub(crate) async fn prefetch(&mut self, limit: u64) -> Result<(), ApiError> {
        self.limit = limit;
        self.check_size(self.incoming.size_hint().lower())?;
        while self.finished.get().is_none() && self.received < PREFETCH_BYTES {
            self.receive().await?;
        }
        Ok(())
    }

    async fn receive(&mut self) -> Result<(), ApiError> {
        let deadline = self.deadline.min(Instant::now() + STALL_TIMEOUT);
        let frame = timeout_at(deadline, self.incoming.frame()).await;
        match frame.map_err(|_| ErrorCode::BadRequest.because("the body came too slowly"))? {
            Some(Ok(frame)) => {
                let data = frame.into_data().unwrap_or_default();
                self.received += data.len() as u64;
                self.check_size(self.received)?;
                // A copy, since a few bytes would otherwise keep the connection's whole buffer.
                self.buffered.extend((!data.is_empty()).then(|| Bytes::copy_from_slice(&data)));
            }
            Some(Err(_)) => return Err(ErrorCode::BadRequest.because("the body was cut short")),
            None => *self.finished.get_or_init(|| ()),
        }
        Ok(())
    }

    fn check_size(&self, bytes: u64) -> Result<(), ApiError> {
        if bytes > self.limit {
            let limit = self.limit;
            return Err(
                ErrorCode::TooLarge.because(format!("the body is over the limit of {limit} bytes"))
            );
        }
        Ok(())
    }
}

/// A failure carries the [`ApiError`] to answer with.
impl Read for Body {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.buffered.is_empty() && self.finished.get().is_none() {
            Handle::current().block_on(self.receive()).map_err(io::Error::other)?;
        }
        let Some(front) = self.buffered.front_mut() else { return Ok(0) };
        let len = front.len().min(buffer.len());
        front.copy_to_slice(&mut buffer[..len]);
        if front.is_empty() {
            self.buffered.pop_front();
        }
        Ok(len)
    }
}
