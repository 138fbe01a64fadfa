//! A request's body, read by a blocking handler as it arrives.

use std::{
    io::{self, Cursor, Read},
    sync::{Arc, OnceLock},
    time::Duration,
};

use http_body_util::BodyExt;
use hyper::body::{Body as _, Incoming};
use standby_instance::{Charge, Share};
use standby_proto::api::{ApiError, ErrorCode};
use tokio::{
    runtime::Handle,
    time::{Instant, timeout_at},
};

use crate::{
    allowance::SMALL_BYTES,
    pieces::{PIECE_BYTES, Pieces},
    sessions::{Visit, no_session},
};

/// A body of up to this size is read before its handler gets a thread, so a slow meter holds none.
const PREFETCH_BYTES: u64 = 512 << 10;
const STALL_TIMEOUT: Duration = Duration::from_secs(60);
/// Enough for 16 MiB at 75 kbit/s.
const TOTAL_TIMEOUT: Duration = Duration::from_secs(30 * 60);
/// A body gets a second more for each of these that has arrived.
const SLOWEST_BYTES_PER_SECOND: u64 = 100_000;

pub(crate) struct Body {
    incoming: Incoming,
    current: Cursor<Vec<u8>>,
    buffered: Pieces,
    /// For what was prefetched.
    charges: Vec<Charge>,
    visit: Option<Arc<Visit>>,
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
            current: Cursor::default(),
            buffered: Pieces::default(),
            charges: Vec::new(),
            visit: None,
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

    /// Sets the limit, and refuses at once a body that is declared to be over it. It stops early
    /// where `memory` has no room, and the handler then reads the rest as it comes.
    pub(crate) async fn prefetch(&mut self, limit: u64, memory: &Share) -> Result<(), ApiError> {
        self.limit = limit;
        let declared = self.incoming.size_hint().lower();
        self.check_size(declared)?;
        while self.finished.get().is_none() && declared.max(self.received) <= PREFETCH_BYTES {
            let paid_for = SMALL_BYTES + self.charges.len() * PIECE_BYTES;
            if self.received > paid_for as u64 {
                let Some(charge) = memory.try_charge(PIECE_BYTES) else { break };
                self.charges.push(charge);
            }
            self.receive().await?;
        }
        Ok(())
    }

    /// The most that has yet to arrive, unless it all has.
    pub(crate) fn awaited(&self) -> Option<u64> {
        let most = self.incoming.size_hint().upper().unwrap_or(self.limit);
        self.finished.get().is_none().then_some(most)
    }

    /// Reading fails once this visit's session has ended, so a revoked key holds no thread.
    pub(crate) fn end_with(&mut self, visit: Arc<Visit>) {
        self.visit = Some(visit);
    }

    async fn receive(&mut self) -> Result<(), ApiError> {
        let earned = Duration::from_secs(self.received / SLOWEST_BYTES_PER_SECOND);
        let deadline = (self.deadline + earned).min(Instant::now() + STALL_TIMEOUT);
        let frame = timeout_at(deadline, self.incoming.frame()).await;
        match frame.map_err(|_| ErrorCode::BadRequest.because("the body came too slowly"))? {
            Some(Ok(frame)) => {
                let data = frame.into_data().unwrap_or_default();
                self.received += data.len() as u64;
                self.check_size(self.received)?;
                self.buffered.push(&data);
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
        while self.current.position() == self.current.get_ref().len() as u64 {
            match self.buffered.pop() {
                Some(piece) => self.current = Cursor::new(piece),
                None if self.finished.get().is_some() => break,
                None if self.visit.as_ref().is_some_and(|visit| visit.slot().is_none()) => {
                    return Err(io::Error::other(no_session()));
                }
                None => Handle::current().block_on(self.receive()).map_err(io::Error::other)?,
            }
        }
        self.current.read(buffer)
    }
}
