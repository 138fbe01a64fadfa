//! Crossings as they are found, through expired sessions and restarts of the service.

use std::time::Duration;

use standby_client::{Error, Events, Session};

use crate::{Crossing, MeterSession, calls::List};

const PAUSE: Duration = Duration::from_millis(500);
/// A corrected reading takes its crossing away, so the last one alone would not keep a place.
const REMEMBERED: usize = 32;

/// Its place is the last crossings that it has seen, and not an id: ids are used again after a
/// backup is restored or an account is reopened.
pub struct Watch {
    seen: Vec<Crossing>,
    skips_stored: bool,
    events: Option<Events>,
    has_tried: bool,
}

#[derive(Debug)]
#[non_exhaustive]
pub enum News {
    /// `backlog_end` is the id of the last crossing that was found before now and is yet to come.
    Connected {
        backlog_end: Option<u64>,
    },
    Crossing(Crossing),
    /// The service cannot be reached. The next call tries again.
    Away(Error),
}

impl Watch {
    /// Goes on from what [`seen`](Self::seen) returned. If none of that is still stored, it starts
    /// with the oldest crossing that is.
    pub fn after(mut seen: Vec<Crossing>) -> Self {
        seen.drain(..seen.len().saturating_sub(REMEMBERED));
        Self { seen, skips_stored: false, events: None, has_tried: false }
    }

    /// Leaves out what is stored when it first connects.
    pub fn from_now() -> Self {
        Self { skips_stored: true, ..Self::after(Vec::new()) }
    }

    pub fn seen(&self) -> &[Crossing] {
        &self.seen
    }

    /// Fails only where trying again cannot help.
    pub async fn next(&mut self, session: &mut Session) -> Result<News, Error> {
        match self.advance(session).await {
            Err(error) if error.is_transient() => Ok(News::Away(error)),
            other => other,
        }
    }

    async fn advance(&mut self, session: &mut Session) -> Result<News, Error> {
        while let Some(events) = &mut self.events {
            match events.next().await {
                Ok(Some(event)) if event.name == "crossing" => {
                    let crossing: Crossing = event.json()?;
                    self.seen.drain(..self.seen.len().saturating_sub(REMEMBERED - 1));
                    self.seen.push(crossing.clone());
                    return Ok(News::Crossing(crossing));
                }
                Ok(Some(_)) => {}
                Err(error) if !error.is_transient() => return Err(error),
                Ok(None) | Err(_) => self.events = None,
            }
        }
        if std::mem::replace(&mut self.has_tried, true) {
            tokio::time::sleep(PAUSE).await;
        }
        let latest = session.crossings(REMEMBERED as u32).await?;
        let stored = latest.last().map(|last| last.id);
        if std::mem::take(&mut self.skips_stored) {
            self.seen = latest;
        }
        self.forget_what_is_gone(session).await?;
        let after = self.seen.last().map_or(0, |last| last.id);
        self.events = Some(session.subscribe("/v1/events", after).await?);
        Ok(News::Connected { backlog_end: stored.filter(|stored| *stored > after) })
    }

    async fn forget_what_is_gone(&mut self, session: &mut Session) -> Result<(), Error> {
        let Some(before) = self.seen.first().map(|first| first.id.saturating_sub(1)) else {
            return Ok(());
        };
        let path = format!("/v1/crossings?after={before}&limit={REMEMBERED}");
        let stored: Vec<Crossing> = session.get::<List<_>>(&path).await?.items;
        // Its value may have been corrected since.
        let is_stored = |seen: &Crossing| {
            stored.iter().any(|it| Crossing { value: seen.value, ..it.clone() } == *seen)
        };
        self.seen.retain(is_stored);
        Ok(())
    }
}
