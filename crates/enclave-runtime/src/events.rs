//! Server-sent events, drawn from the database so that none is lost between two connections.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use serde::Serialize;
use standby_vault::rusqlite::Connection;
use tokio::{
    sync::{OwnedSemaphorePermit, mpsc},
    task::spawn_blocking,
    time::{Instant, sleep_until},
};

use crate::{access::Access, error::Error};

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
    /// A failure just ends the stream: the client's next request is told the cause.
    pub(crate) async fn run(mut self, chunks: mpsc::Sender<Option<Bytes>>) {
        tokio::select! {
            _ = self.follow(&chunks) => {}
            () = chunks.closed() => {}
        }
        drop(self);
        let _ = chunks.send_timeout(None, STALL_TIMEOUT).await;
    }

    async fn follow(&mut self, chunks: &mpsc::Sender<Option<Bytes>>) -> Option<()> {
        let mut news = self.access.instance.sessions.news.subscribe();
        let mut heartbeat = Instant::now();
        while !self.access.instance.is_ending() {
            // At each heartbeat too, since a read is what finds out that the instance is superseded.
            let events = self.fetch().await?;
            let mut text: String = events.iter().map(|event| event.text.as_str()).collect();
            if text.is_empty() && heartbeat <= Instant::now() {
                text.push_str(":\n\n");
            }
            if !text.is_empty() {
                chunks.send_timeout(Some(text.into()), STALL_TIMEOUT).await.ok()?;
                heartbeat = Instant::now() + HEARTBEAT;
            }
            match events.last().filter(|last| last.id > self.after) {
                Some(last) => self.after = last.id,
                None => tokio::select! {
                    _ = news.changed() => {}
                    () = sleep_until(heartbeat) => {}
                },
            }
        }
        None
    }

    async fn fetch(&self) -> Option<Vec<Event>> {
        let (access, source, after) = (self.access.clone(), self.source.clone(), self.after);
        access.visit.slot()?;
        let turn = access.instance.handlers.clone().acquire_owned().await.ok()?;
        let fetched = spawn_blocking(move || {
            let _turn = turn;
            access.with_vault(|vault, _| vault.read(|db| source(db, after)))
        });
        // As after any panic in the application.
        fetched.await.inspect_err(|_| self.access.instance.end()).ok()?.ok()
    }
}
