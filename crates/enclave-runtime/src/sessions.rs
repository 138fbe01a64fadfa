//! The tokens of those who are logged in.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use standby_proto::{
    Digest, Role, Secret,
    api::{ApiError, ErrorCode},
};
use standby_vault::SlotId;
use tokio::{
    sync::{Notify, watch},
    time::Instant,
};

/// One more ends the role's least recently used, so a meter cannot push its customer out.
const MAX_PER_ROLE: usize = 256;
const LONGEST_SESSION: Duration = Duration::from_secs(366 * 24 * 3600);

#[derive(Clone)]
pub(crate) struct Sessions {
    table: Arc<Mutex<Table>>,
    changed: Arc<Notify>,
    /// Wakes the event streams: something was committed, or a session has ended.
    pub(crate) news: watch::Sender<()>,
    pub(crate) ttl: Duration,
    pub(crate) idle_timeout: Duration,
}

#[derive(Default)]
struct Table {
    /// By the token's digest, so that the time of a lookup says nothing about a token.
    sessions: HashMap<Digest, Session>,
    /// Requests and logins in progress.
    visits: usize,
    /// A service has had a message, and waits until then for the next.
    kept_until: Option<Instant>,
}

struct Session {
    role: Role,
    /// What a guest is held to.
    scope: Option<Arc<str>>,
    slot: SlotId,
    expires: Instant,
    last_used: Instant,
    visits: usize,
}

/// A request in progress. It keeps the instance alive, and its session from going idle.
pub(crate) struct Visit {
    sessions: Sessions,
    pub(crate) token: Option<Digest>,
    pub(crate) scope: Option<Arc<str>>,
}

impl Sessions {
    pub(crate) fn new(ttl: Duration, idle_timeout: Duration, changed: Arc<Notify>) -> Self {
        let (ttl, idle_timeout) = (ttl.min(LONGEST_SESSION), idle_timeout.min(LONGEST_SESSION));
        Self { table: Arc::default(), changed, news: watch::Sender::new(()), ttl, idle_timeout }
    }

    /// A visit that has no session yet.
    pub(crate) fn knock(&self) -> Visit {
        self.table().visits += 1;
        Visit { sessions: self.clone(), token: None, scope: None }
    }

    pub(crate) fn open(&self, role: Role, slot: SlotId, scope: Option<Arc<str>>) -> Secret {
        let (token, now) = (Secret::random(), Instant::now());
        let sessions = &mut self.table().sessions;
        let of_role = || sessions.iter().filter(|(_, session)| session.role == role);
        if of_role().count() >= MAX_PER_ROLE
            && let Some((&oldest, _)) = of_role().min_by_key(|(_, session)| session.last_used)
        {
            sessions.remove(&oldest);
        }
        let session =
            Session { role, scope, slot, expires: now + self.ttl, last_used: now, visits: 0 };
        sessions.insert(token.digest(), session);
        token
    }

    /// A token counts only beside a certificate of the role that logged in with it.
    pub(crate) fn visit(&self, token: &Secret, role: &Role) -> Option<Visit> {
        let (token, mut table) = (token.digest(), self.table());
        let session = table.sessions.get_mut(&token)?;
        if session.role != *role || self.end_of(session) <= Instant::now() {
            return None;
        }
        session.visits += 1;
        let scope = session.scope.clone();
        table.visits += 1;
        Some(Visit { sessions: self.clone(), token: Some(token), scope })
    }

    /// Keeps the instance for so long with no session.
    pub(crate) fn keep_for(&self, time: Duration) {
        self.table().kept_until = Some(Instant::now() + time);
    }

    /// Ends the sessions that a key opened.
    pub(crate) fn end_slot(&self, slot: SlotId) {
        self.table().sessions.retain(|_, session| session.slot != slot);
        self.news.send_replace(());
    }

    /// Drops the sessions that are over, and says when the next one will be.
    pub(crate) fn expire(&self) -> Option<Instant> {
        let (now, Table { sessions, kept_until, .. }) = (Instant::now(), &mut *self.table());
        kept_until.take_if(|until| *until <= now);
        let before = sessions.len();
        sessions.retain(|_, session| self.end_of(session) > now);
        self.news.send_if_modified(|()| sessions.len() < before);
        sessions.values().map(|session| self.end_of(session)).chain(*kept_until).min()
    }

    /// Nobody is logged in, and no request is in progress.
    pub(crate) fn is_deserted(&self) -> bool {
        let table = self.table();
        table.sessions.is_empty() && table.visits == 0
    }

    fn end_of(&self, session: &Session) -> Instant {
        match session.visits {
            0 => session.expires.min(session.last_used + self.idle_timeout),
            _ => session.expires,
        }
    }

    fn table(&self) -> MutexGuard<'_, Table> {
        self.table.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Visit {
    /// The key slot of this visit's session, unless the session has ended since.
    pub(crate) fn slot(&self) -> Option<SlotId> {
        Some(self.sessions.table().sessions.get(&self.token?)?.slot)
    }

    /// Keeps this session when its key is replaced.
    pub(crate) fn move_to(&self, slot: SlotId) {
        let mut table = self.sessions.table();
        if let Some(session) = self.token.and_then(|token| table.sessions.get_mut(&token)) {
            session.slot = slot;
        }
    }

    /// Returns whether anybody is still logged in.
    pub(crate) fn log_out(self) -> bool {
        let sessions = &mut self.sessions.table().sessions;
        sessions.retain(|token, _| Some(*token) != self.token);
        self.sessions.news.send_replace(());
        !sessions.is_empty()
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        let mut table = self.sessions.table();
        table.visits -= 1;
        if let Some(session) = self.token.and_then(|token| table.sessions.get_mut(&token)) {
            session.visits -= 1;
            session.last_used = Instant::now();
        }
        self.sessions.changed.notify_one();
    }
}

pub(crate) fn no_session() -> ApiError {
    ErrorCode::NoSession.because("the session has ended, or is not this role's: log in again")
}
