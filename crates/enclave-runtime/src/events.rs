//! Server-sent events, drawn from the database so that none is lost between two connections.

use std::{sync::Arc, time::Duration};

use serde::Serialize;
use standby_vault::rusqlite::Connection;
use tokio::{
    sync::OwnedSemaphorePermit,
    time::{Instant, sleep_until},
};

use crate::{access::Access, error::Error, pieces::guarded, reply::Feed};

const HEARTBEAT: Duration = Duration::from_secs(15);
/// How long a stream waits for its client to take more.
const STALL_TIMEOUT: Duration = Duration::from_secs(30);

/// One server-sent event. See [`Request::events`](crate::Request::events).
pub struct Event {
    id: u64,
    text: String,
}

impl Event {
    /// Ids start at 1 and only ever rise.
    ///
    /// # Panics
    /// If `name` has a line break, or `data` has no JSON form.
    pub fn json(id: u64, name: &'static str, data: &impl Serialize) -> Self {
        assert!(!name.contains(['\r', '\n']), "an event's name is one line");
        let data = serde_json::to_string(data).expect("the event has a JSON form");
        Self { id, text: format!("id: {id}\nevent: {name}\ndata: {data}\n\n") }
    }
}

pub(crate) type Source = dyn Fn(&Connection, u64) -> Result<Vec<Event>, Error> + Send + Sync;

/// A task that sleeps between commits, holding neither a thread nor the vault.
pub(crate) struct Stream {
    pub(crate) access: Access,
    pub(crate) source: Arc<Source>,
    pub(crate) after: u64,
    pub(crate) _place: OwnedSemaphorePermit,
}

impl Stream {
    pub(crate) async fn run(mut self, chunks: Feed) {
        tokio::select! {
            _ = self.follow(&chunks) => {}
            () = chunks.closed() => {}
        }
        drop(self);
        let _ = chunks.send_timeout(None, STALL_TIMEOUT).await;
    }

    async fn follow(&mut self, chunks: &Feed) -> Option<()> {
        let mut news = self.access.instance.sessions.news.subscribe();
        let mut heartbeat = Instant::now();
        while !self.access.instance.is_ending() {
            // At each heartbeat too, since a read is what finds out that the instance is superseded.
            let (last, mut text) = self.fetch().await?;
            if text.is_empty() && heartbeat <= Instant::now() {
                text.push_str(":\n\n");
            }
            if !text.is_empty() {
                let charge = self.access.allowance.charge(text.capacity()).await;
                chunks
                    .send_timeout(Some(guarded(text.into(), charge)), STALL_TIMEOUT)
                    .await
                    .ok()?;
                heartbeat = Instant::now() + HEARTBEAT;
            }
            match last.filter(|last| *last > self.after) {
                Some(last) => self.after = last,
                None => tokio::select! {
                    _ = news.changed() => {}
                    () = sleep_until(heartbeat) => {}
                },
            }
        }
        None
    }

    /// The last id of the next events, and their text.
    async fn fetch(&self) -> Option<(Option<u64>, String)> {
        let (source, after) = (self.source.clone(), self.after);
        let events = self.access.in_turn(move |vault| vault.read(|db| source(db, after))).await?;
        Some((events.last().map(|last| last.id), events.into_iter().map(|it| it.text).collect()))
    }
}
