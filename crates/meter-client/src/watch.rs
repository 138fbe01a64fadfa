//! Crossings as they are found, through expired sessions and restarts of the service.

use std::time::Duration;

use standby_client::{Error, Events, Session};

use crate::{Crossing, MeterSession};

const PAUSE: Duration = Duration::from_millis(500);

pub struct Watch {
    after: u64,
    events: Option<Events>,
    has_tried: bool,
}

#[derive(Debug)]
#[non_exhaustive]
pub enum News {
    /// The crossings up to the id `stored` were found before now, and come first.
    Connected {
        stored: u64,
    },
    Crossing(Crossing),
    /// The service cannot be reached. The next call tries again.
    Away(Error),
}

impl Watch {
    /// Starts after the crossing with this id: zero for all that are stored, `u64::MAX` for none.
    pub fn after(id: u64) -> Self {
        Self { after: id, events: None, has_tried: false }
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
                    self.after = event.id;
                    return Ok(News::Crossing(event.json()?));
                }
                Ok(Some(_)) => {}
                Err(error) if !error.is_transient() => return Err(error),
                Ok(None) | Err(_) => self.events = None,
            }
        }
        if std::mem::replace(&mut self.has_tried, true) {
            tokio::time::sleep(PAUSE).await;
        }
        let stored = session.crossings(1).await?.pop().map_or(0, |last| last.id);
        // Ids go back when a backup is restored.
        self.after = self.after.min(stored);
        self.events = Some(session.subscribe("/v1/events", self.after).await?);
        Ok(News::Connected { stored })
    }
}
