//! Server-sent events, as an instance writes them.

use bytes::BytesMut;
use hyper::body::Incoming;
use serde::de::DeserializeOwned;

use crate::{
    Error,
    connection::{Connection, next_chunk},
};

const MAX_EVENT_BYTES: usize = 1 << 20;

/// A stream on a connection of its own. See [`Session::subscribe`](crate::Session::subscribe).
pub struct Events {
    _connection: Option<Connection>,
    body: Incoming,
    buffer: BytesMut,
}

#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Event {
    pub id: u64,
    pub name: String,
    pub data: String,
}

impl Events {
    pub(crate) fn new(connection: Option<Connection>, body: Incoming) -> Self {
        Self { _connection: connection, body, buffer: BytesMut::new() }
    }

    /// `None` once the session or the instance has ended. A stream that has missed several
    /// heartbeats fails. After either, subscribe again from the last event's id.
    pub async fn next(&mut self) -> Result<Option<Event>, Error> {
        loop {
            while let Some(end) = self.buffer.windows(2).position(|pair| pair == b"\n\n") {
                if let Some(event) = Event::parse(&self.buffer.split_to(end + 2)) {
                    return Ok(Some(event));
                }
            }
            if self.buffer.len() > MAX_EVENT_BYTES {
                return Err(Error::Invalid("an event is over the limit of 1 MiB".into()));
            }
            let Some(chunk) = next_chunk(&mut self.body).await? else { return Ok(None) };
            self.buffer.extend_from_slice(&chunk);
        }
    }
}

impl Event {
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Error> {
        serde_json::from_str(&self.data)
            .map_err(|error| Error::Invalid(format!("an unexpected event: {error}")))
    }

    /// `None` for a heartbeat.
    fn parse(block: &[u8]) -> Option<Self> {
        let block = String::from_utf8_lossy(block);
        let field = |name| block.lines().find_map(|line| line.strip_prefix(name));
        let (name, data) = (field("event: ")?.to_owned(), field("data: ")?.to_owned());
        Some(Self { id: field("id: ")?.parse().ok()?, name, data })
    }
}
