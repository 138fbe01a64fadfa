//! What a route's handler is given.

use std::{cell::Cell, io::Read, sync::Arc, time::Instant};

use http::request::Parts;
use serde::{Serialize, de::DeserializeOwned};
use standby_instance::Peer;
use standby_proto::{
    Digest, Role, UserName,
    api::{ErrorCode, IDEMPOTENCY_KEY},
    instance::Report,
    storage::Receipt,
};
use standby_vault::{Once, SlotId, Vault, rusqlite::Connection};

use crate::{
    access::Access,
    account::Account,
    body::Body,
    bus::{Bus, shares},
    error::Error,
    events::{Event, Stream},
    guests,
    json::{self, ShortValues},
    reply::Reply,
    transaction::Later,
};

/// A request from a logged-in client, and the way to its user's database.
pub struct Request {
    pub(crate) access: Access,
    pub(crate) peer: Arc<Peer>,
    /// The last commit that this request made, which its reply names.
    pub(crate) committed: Cell<Option<Receipt>>,
    /// Its reply is kept under an idempotency key.
    is_repeatable: Cell<bool>,
    /// What is to follow the handler, in place of its reply.
    pub(crate) later: Option<Later>,
    head: Parts,
    body: Body,
    max_value: usize,
    takes_query: Cell<bool>,
}

impl Request {
    pub(crate) fn new(
        access: Access,
        peer: Arc<Peer>,
        head: Parts,
        mut body: Body,
        max_value: usize,
    ) -> Self {
        body.end_with(access.visit.clone());
        let (committed, is_repeatable, takes_query) = Default::default();
        Self {
            access,
            peer,
            committed,
            is_repeatable,
            later: None,
            head,
            body,
            max_value,
            takes_query,
        }
    }

    /// Whether it has changed something, and sending it again would not give the same reply.
    pub(crate) fn has_only_reply(&self) -> bool {
        self.committed.get().is_some() && !self.is_repeatable.get()
    }

    pub(crate) fn has_arrived(&self) -> bool {
        self.body.awaited().is_none()
    }

    pub fn user(&self) -> &UserName {
        &self.peer.client.user
    }

    pub fn role(&self) -> &Role {
        &self.peer.client.role
    }

    /// Whether the client is a guest, and so can only read. See [`Route::for_guests`](crate::Route::for_guests).
    pub fn is_guest(&self) -> bool {
        self.access.guest.is_some()
    }

    /// What the user has limited this guest to, in words that are the application's to understand.
    pub fn guest_scope(&self) -> Option<&str> {
        self.access.visit.scope.as_deref()
    }

    /// The time in Unix seconds, by the authority's clock when it last checked a client. It is behind
    /// by up to a session's length, and the host cannot set it.
    pub fn now(&self) -> i64 {
        self.account().now
    }

    /// The bus, within the transaction that [`read`](Self::read) or [`write`](Self::write) gave as `db`.
    pub fn bus<'a>(&'a self, db: &'a Connection) -> Bus<'a> {
        Bus::new(db, self.account())
    }

    pub(crate) fn account(&self) -> Arc<Account> {
        self.access.instance.account().expect("a session has begun with a login")
    }

    /// The first header of this name, if it is ASCII.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.head.headers.get(name)?.to_str().ok()
    }

    /// One of the application's `secrets` in the policy.
    pub fn secret(&self, name: &str) -> Option<String> {
        self.access.instance.lease.grant().admission.secrets.get(name).cloned()
    }

    /// The query string's parameters. Unless this is called first, reading the body as JSON refuses a
    /// request that has any.
    pub fn query<T: DeserializeOwned>(&self) -> Result<T, Error> {
        self.takes_query.set(true);
        Ok(json::query(self.head.uri.query().unwrap_or(""))?)
    }

    /// The body, as it arrives. Read it before [`write`](Self::write), or a slow client holds up
    /// the user's other requests.
    pub fn body(&mut self) -> impl Read {
        &mut self.body
    }

    /// The body, as one JSON object.
    pub fn json<T: DeserializeOwned>(&mut self) -> Result<T, Error> {
        self.refuse_unread_query()?;
        Ok(json::object(ShortValues::new(&mut self.body, self.max_value))?)
    }

    /// The body, as a JSON array of up to `max` objects, which go to `each` as they arrive. Returns
    /// how many there were.
    pub fn json_list<T: DeserializeOwned>(
        &mut self,
        max: usize,
        each: impl FnMut(T),
    ) -> Result<usize, Error> {
        self.refuse_unread_query()?;
        Ok(json::list(ShortValues::new(&mut self.body, self.max_value), max, each)?)
    }

    fn refuse_unread_query(&self) -> Result<(), Error> {
        Ok(json::no_query(self.head.uri.query().filter(|_| !self.takes_query.get()))?)
    }

    /// Runs `query` on the latest commit, which the authority confirms first.
    pub fn read<T>(&self, query: impl FnOnce(&Connection) -> Result<T, Error>) -> Result<T, Error> {
        self.access.with_vault(|vault, _| vault.read(|db| query(self.glance(db))))
    }

    /// While the schema is at hand, spares the courier a look of its own.
    fn glance<'a>(&self, db: &'a Connection) -> &'a Connection {
        self.access.instance.courier.learn(|| shares::exist(db).ok());
        db
    }

    /// Runs `change` as one transaction. With `Ok` it is durable. If `change` fails, nothing of it
    /// is kept. It may use savepoints, but neither begin nor end a transaction.
    ///
    /// The reply names the commit in its header `Standby-Receipt`.
    pub fn write<T>(
        &self,
        change: impl FnOnce(&Connection) -> Result<T, Error>,
    ) -> Result<(T, Receipt), Error> {
        self.is_repeatable.set(false);
        self.commit(|vault, changed| {
            vault.write(|db| change(self.glance(db)).inspect(|_| *changed = Some(Instant::now())))
        })
    }

    /// Like [`write`](Self::write), for a change that is not safe to repeat. It returns the reply's
    /// body, which is kept in the same commit if the request has an `Idempotency-Key`.
    ///
    /// A later request with that key gets that body, and `change` does not run. It is refused unless
    /// its route and what it `asked` are the same.
    pub fn write_once(
        &self,
        asked: &impl Serialize,
        change: impl FnOnce(&Connection) -> Result<Vec<u8>, Error>,
    ) -> Result<(Vec<u8>, Receipt), Error> {
        let Some(once) = self.once(asked)? else { return self.write(change) };
        self.is_repeatable.set(self.committed.get().is_none());
        self.commit(|vault, changed| {
            vault.write_once(once, |db| change(db).inspect(|_| *changed = Some(Instant::now())))
        })
    }

    pub(crate) fn once(&self, asked: &impl Serialize) -> Result<Option<Once>, Error> {
        let Some(key) = self.idempotency_key()? else { return Ok(None) };
        let asked = (self.head.method.as_str(), self.head.uri.path(), asked);
        let request = Digest::of_written(|out| serde_json::to_writer(out, &asked))
            .map_err(|error| ErrorCode::Internal.because(error))?;
        Ok(Some(Once { key: Digest::of(format!("{} {key}", self.role()).as_bytes()), request }))
    }

    /// The `Idempotency-Key` header. One that cannot be used is an error, and never ignored.
    pub fn idempotency_key(&self) -> Result<Option<&str>, Error> {
        let mut headers = self.head.headers.get_all(IDEMPOTENCY_KEY).iter();
        match (headers.next().map(|key| key.to_str()), headers.next()) {
            (None, _) => Ok(None),
            (Some(Ok(key)), None) if (1..=255).contains(&key.len()) => Ok(Some(key)),
            _ => Err(ErrorCode::BadRequest
                .because("Idempotency-Key: send one, of 1 to 255 ASCII characters")
                .into()),
        }
    }

    /// `write` notes when the application's part ended, if it ran.
    pub(crate) fn commit<T>(
        &self,
        write: impl FnOnce(&mut Vault, &mut Option<Instant>) -> Result<(T, Receipt), Error>,
    ) -> Result<(T, Receipt), Error> {
        self.change(|vault, _| {
            let mut changed = None;
            let committed = write(vault, &mut changed)?;
            self.announce(changed);
            Ok(committed)
        })
    }

    /// Tells the event streams and the courier of a commit, and the wrapper how long it took since it `began`.
    pub(crate) fn announce(&self, began: Option<Instant>) {
        if let (Some(began), Ok(mut commits)) = (began, self.access.instance.commits.lock()) {
            commits.push(Report::Committed(began.elapsed()));
        }
        self.access.instance.sessions.news.send_replace(());
        self.access.instance.call_services();
    }

    /// A change that goes through here leaves its receipt for the reply.
    pub(crate) fn change<T>(
        &self,
        work: impl FnOnce(&mut Vault, SlotId) -> Result<(T, Receipt), Error>,
    ) -> Result<(T, Receipt), Error> {
        if self.is_guest() {
            return Err(guests::read_only());
        }
        self.access.with_vault(work).inspect(|(_, receipt)| self.committed.set(Some(*receipt)))
    }

    /// A reply of server-sent events, which lasts as long as the session.
    ///
    /// `after` returns the next few events after an id, in order. It is first given the client's
    /// `Last-Event-ID`, or zero, and is asked until it has none, then again after every commit.
    pub fn events(
        &self,
        after: impl Fn(&Connection, u64) -> Result<Vec<Event>, Error> + Send + Sync + 'static,
    ) -> Result<Reply, Error> {
        let last =
            self.header("last-event-id").filter(|id| !id.is_empty()).map_or(Ok(0), str::parse);
        let last =
            last.map_err(|_| ErrorCode::BadRequest.because("Last-Event-ID: not an event's id"))?;
        let _place = self.access.allowance.stream()?;
        let stream =
            Stream { access: self.access.clone(), source: Arc::new(after), after: last, _place };
        Ok(Reply::fed("text/event-stream", |chunks| stream.run(chunks)))
    }
}
