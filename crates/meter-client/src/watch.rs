//! Crossings as they are found, through expired sessions and restarts of the service.

use std::{
    collections::{BTreeSet, VecDeque},
    time::Duration,
};

use serde::{Deserialize, Serialize};
use siphasher::sip::SipHasher24;
use standby_client::{Error, Events, Session};

use crate::{Crossing, MeterSession};

const PAUSE: Duration = Duration::from_millis(500);
/// As many as an instance keeps.
const MAX_STORED: u32 = 10_000;

pub struct Watch {
    seen: Seen,
    backlog: VecDeque<Crossing>,
    events: Option<Events>,
    has_tried: bool,
}

/// The stored crossings that a watch has given out. Save it to go on later.
///
/// They are known by what happened, and not by id: ids are used again after a backup is restored
/// or an account is reopened.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Seen(BTreeSet<u64>);

#[derive(Debug)]
#[non_exhaustive]
pub enum News {
    /// The [backlog](Watch::backlog) comes next.
    Connected,
    Crossing(Crossing),
    /// The service cannot be reached. The next call tries again.
    Away(Error),
}

impl Watch {
    /// Starts with the stored crossings that are not in `seen`.
    pub fn new(seen: Seen) -> Self {
        Self { seen, backlog: VecDeque::new(), events: None, has_tried: false }
    }

    pub fn seen(&self) -> &Seen {
        &self.seen
    }

    /// How many crossings were found before it last connected, and are yet to come.
    pub fn backlog(&self) -> usize {
        self.backlog.len()
    }

    /// Fails only where trying again cannot help.
    pub async fn next(&mut self, session: &mut Session) -> Result<News, Error> {
        match self.advance(session).await {
            Ok(News::Crossing(crossing)) => {
                self.seen.0.insert(fingerprint(&crossing));
                Ok(News::Crossing(crossing))
            }
            Err(error) if error.is_transient() => Ok(News::Away(error)),
            other => other,
        }
    }

    async fn advance(&mut self, session: &mut Session) -> Result<News, Error> {
        if let Some(crossing) = self.backlog.pop_front() {
            return Ok(News::Crossing(crossing));
        }
        while let Some(events) = &mut self.events {
            match events.next().await {
                Ok(Some(event)) if event.name == "crossing" => {
                    return event.json().map(News::Crossing);
                }
                Ok(Some(_)) => {}
                Err(error) if !error.is_transient() => return Err(error),
                Ok(None) | Err(_) => self.events = None,
            }
        }
        if std::mem::replace(&mut self.has_tried, true) {
            tokio::time::sleep(PAUSE).await;
        }
        let stored = session.crossings(MAX_STORED).await?;
        let last = stored.last().map_or(0, |last| last.id);
        self.events = Some(session.subscribe("/v1/events", last).await?);
        let (seen, backlog): (VecDeque<_>, _) =
            stored.into_iter().partition(|it| self.seen.0.contains(&fingerprint(it)));
        (self.seen, self.backlog) = (Seen(seen.iter().map(fingerprint).collect()), backlog);
        Ok(News::Connected)
    }
}

/// Without the value, since a corrected reading is still the same crossing.
fn fingerprint(Crossing { user, timestamp, device, alarm, .. }: &Crossing) -> u64 {
    let mut what = serde_json::to_vec(&(timestamp, device, alarm)).expect("plain data");
    what.extend(user.iter().flat_map(|user| user.as_str().bytes()));
    SipHasher24::new().hash(&what)
}
