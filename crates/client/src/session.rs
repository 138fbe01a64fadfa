//! A login that mends itself: it connects again, logs in again and retries as the API asks.

use std::{
    fs::File,
    io::Write,
    time::{Duration, Instant},
};

use backon::{BackoffBuilder, ExponentialBuilder};
use bytes::Bytes;
use http::Method;
use hyper::body::Incoming;
use serde::{Serialize, de::DeserializeOwned};
use standby_attest::Genuine;
use standby_proto::{
    Secret,
    api::{ErrorCode, LoggedIn, Login},
};

use crate::{
    Client, Error, Events,
    connection::{Call, Connection, NO_BODY, next_chunk, whole},
    data_key, pinning,
};

const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(10))
    .with_max_delay(Duration::from_secs(1))
    .with_jitter()
    .without_max_times();
/// An internal error is seldom one that waiting mends.
const MAX_INTERNAL_ERRORS: u32 = 3;
/// Most failures are mended sooner than this, and are worth no word.
const EXPLAIN_AFTER: Duration = Duration::from_secs(2);

/// A request that fails on the way is sent again, so make every request safe to repeat.
///
/// A session that is dropped without [`logout`](Self::logout) keeps its instance until it expires.
pub struct Session {
    pub(crate) client: Client,
    connection: Option<Connection>,
    token: Option<Secret>,
    /// Used instead of the profile's.
    key: Option<Secret>,
    simulated: bool,
    retries: u64,
    /// Some of the last exchange's request may have left.
    has_sent: bool,
}

impl Client {
    pub async fn login(&self) -> Result<Session, Error> {
        Session::open(self.clone(), None).await
    }

    /// Logs in with a key that is not the profile's, such as a recovery key.
    pub async fn login_with(&self, key: Secret) -> Result<Session, Error> {
        Session::open(self.clone(), Some(key)).await
    }
}

impl Session {
    async fn open(client: Client, key: Option<Secret>) -> Result<Self, Error> {
        let mut session = Self {
            client,
            connection: None,
            token: None,
            key,
            simulated: false,
            retries: 0,
            has_sent: false,
        };
        let mut attempts = Attempts::new();
        while let Err(error) = session.log_in().await {
            session.recover(error, &mut attempts).await?;
        }
        Ok(session)
    }

    pub async fn get<T: DeserializeOwned>(&mut self, path: &str) -> Result<T, Error> {
        parse(&self.call(Method::GET, path, Vec::new()).await?)
    }

    pub async fn post<T: DeserializeOwned>(
        &mut self,
        path: &str,
        body: &(impl Serialize + ?Sized),
    ) -> Result<T, Error> {
        parse(&self.call(Method::POST, path, json(body)?).await?)
    }

    /// Like [`post`](Self::post), with an `Idempotency-Key`. A route that honours it applies the
    /// request at most once, however often it is sent.
    pub async fn post_once<T: DeserializeOwned>(
        &mut self,
        path: &str,
        body: &(impl Serialize + ?Sized),
        key: &str,
    ) -> Result<T, Error> {
        let body = json(body)?.into();
        let call = Call { idempotency_key: Some(key), ..Call::new(&Method::POST, path, &body) };
        parse(&self.complete(call).await?)
    }

    /// Like [`post_once`](Self::post_once), with a file for the body.
    #[doc(hidden)]
    pub async fn post_file_once<T: DeserializeOwned>(
        &mut self,
        path: &str,
        file: &File,
        key: &str,
    ) -> Result<T, Error> {
        let call = Call::new(&Method::POST, path, &NO_BODY);
        parse(&self.complete(Call { file: Some(file), idempotency_key: Some(key), ..call }).await?)
    }

    /// Any request. `path` includes the query.
    pub async fn call(
        &mut self,
        method: Method,
        path: &str,
        body: Vec<u8>,
    ) -> Result<Vec<u8>, Error> {
        self.complete(Call::new(&method, path, &body.into())).await
    }

    pub(crate) async fn complete(&mut self, call: Call<'_>) -> Result<Vec<u8>, Error> {
        let mut attempts = Attempts::new();
        loop {
            match async { whole(self.send(call).await?).await }.await {
                Ok(reply) => return Ok(reply.into()),
                Err(error) => self.recover(error, &mut attempts).await?,
            }
        }
    }

    /// Copies the reply to a GET into `out` as it arrives, and returns its length. Once any of it has
    /// been written, a failure is final.
    pub async fn download(
        &mut self,
        path: &str,
        out: &mut (impl Write + Send),
    ) -> Result<u64, Error> {
        let call = Call::new(&Method::GET, path, &NO_BODY);
        let mut body = self.begin(call).await?;
        let mut len = 0;
        while let Some(chunk) = next_chunk(&mut body).await? {
            out.write_all(&chunk).map_err(Error::Output)?;
            len += chunk.len() as u64;
        }
        Ok(len)
    }

    /// The server-sent events at `path` that come after the one with the id `after`, or zero.
    pub async fn subscribe(&mut self, path: &str, after: u64) -> Result<Events, Error> {
        let call = Call { after: Some(after), ..Call::new(&Method::GET, path, &NO_BODY) };
        let body = self.begin(call).await?;
        Ok(Events::new(self.connection.take(), body))
    }

    /// Passes on another program's request, and returns the reply as it begins. One that may have
    /// been applied is sent again only if it `is_repeatable`. An error says whether it may have been.
    #[doc(hidden)]
    pub async fn relay(
        &mut self,
        request: &http::Request<Bytes>,
        is_repeatable: impl Fn() -> bool,
    ) -> Result<http::Response<Incoming>, (Error, bool)> {
        let path = request.uri().path_and_query().map_or("/", |path| path.as_str());
        let call = Call {
            headers: Some(request.headers()),
            work_time: self.client.work_time,
            ..Call::new(request.method(), path, request.body())
        };
        let mut attempts = Attempts::new();
        loop {
            let logged_in = if self.token.is_none() { self.log_in().await } else { Ok(()) };
            self.has_sent = false;
            let error = match async {
                logged_in?;
                self.exchange(call).await
            }
            .await
            {
                Ok(body) => {
                    let head = self.connection.as_mut().and_then(|it| it.head.take());
                    return Ok(http::Response::from_parts(
                        head.expect("it came with the body"),
                        body,
                    ));
                }
                Err(error) => error,
            };
            let was_refused =
                matches!(error.code(), Some(ErrorCode::NoSession | ErrorCode::Misdirected));
            if self.has_sent && error.is_transient() && !was_refused && !is_repeatable() {
                return Err((error, true));
            }
            self.recover(error, &mut attempts).await.map_err(|error| (error, false))?;
        }
    }

    /// What the instance's quote proves, checked on this machine whether or not the profile pins
    /// anything. A simulation's profile accepts its simulated manufacturer.
    pub async fn attestation(&mut self) -> Result<Genuine, Error> {
        let manufacturer = pinning::manufacturer(self.client.profile())?;
        let mut connection = self.client.connect().await?;
        self.client.check_pins(&mut connection).await?;
        pinning::verify(&manufacturer, &mut connection).await
    }

    /// Ends the session. One that has ended already is no error.
    pub async fn logout(mut self) -> Result<(), Error> {
        let call = Call::new(&Method::POST, "/v1/logout", &NO_BODY);
        let mut attempts = Attempts::new();
        while self.token.is_some() {
            match self.exchange(call).await {
                Ok(_) => break,
                Err(error) => self.recover(error, &mut attempts).await?,
            }
        }
        Ok(())
    }

    /// Whether the instance says that no hardware protects it.
    pub fn is_simulated(&self) -> bool {
        self.simulated
    }

    /// How many attempts have failed and been made again.
    pub fn retries(&self) -> u64 {
        self.retries
    }

    pub(crate) fn has_own_key(&self) -> bool {
        self.key.is_some()
    }

    /// Tries until a reply has begun.
    async fn begin(&mut self, call: Call<'_>) -> Result<Incoming, Error> {
        let mut attempts = Attempts::new();
        loop {
            match self.send(call).await {
                Ok(body) => return Ok(body),
                Err(error) => self.recover(error, &mut attempts).await?,
            }
        }
    }

    async fn send(&mut self, call: Call<'_>) -> Result<Incoming, Error> {
        if self.token.is_none() {
            self.log_in().await?;
        }
        self.exchange(Call { work_time: self.client.work_time, ..call }).await
    }

    /// A connection that failed, or whose exchange was abandoned, is not used again.
    async fn exchange(&mut self, call: Call<'_>) -> Result<Incoming, Error> {
        let mut connection = match self.connection.take().filter(|open| !open.is_closed()) {
            Some(connection) => connection,
            None => self.client.connect().await?,
        };
        let reply = match self.client.check_pins(&mut connection).await {
            Ok(()) => {
                let reply = connection.send(call, self.token.as_ref()).await;
                self.has_sent = connection.has_sent;
                // Only here: an instance that fails the check could make one up.
                if let Some(receipt) = connection.receipt.take() {
                    self.client.receipts.keep(receipt);
                }
                reply
            }
            Err(error) => Err(error),
        };
        if matches!(reply, Ok(_) | Err(Error::Api(_))) {
            self.connection = Some(connection);
        }
        reply
    }

    async fn log_in(&mut self) -> Result<(), Error> {
        if let Some(key) = self.key.clone() {
            return self.log_in_with(key).await;
        }
        let client = self.client.clone();
        let key = data_key::current(client.profile())?;
        let refused = match self.log_in_with(key.clone()).await {
            Err(error) if error.code() == Some(ErrorCode::WrongKey) => error,
            other => return other,
        };
        // A rotation took effect, and its client has not finished it, or has only just done so.
        let next = data_key::next(client.profile())?
            .map_or_else(|| data_key::current(client.profile()), Ok)?;
        if next == key {
            return Err(refused);
        }
        self.log_in_with(next.clone()).await?;
        data_key::promote(client.profile(), &next)
    }

    async fn log_in_with(&mut self, key: Secret) -> Result<(), Error> {
        let body = json(&Login { key, receipt: self.client.receipts.latest()? })?.into();
        let reply = self.exchange(Call::new(&Method::POST, "/v1/login", &body)).await?;
        let LoggedIn { token, restored, simulated, .. } = parse(&whole(reply).await?)?;
        if restored {
            let user = &self.client.profile().settings().user;
            tracing::warn!(
                "{user}'s data has been restored, reset or replaced by an upload: some writes are lost"
            );
        }
        (self.token, self.simulated) = (Some(token), simulated);
        Ok(())
    }

    /// Gets ready for another attempt, or gives `error` back.
    async fn recover(&mut self, error: Error, attempts: &mut Attempts) -> Result<(), Error> {
        match error.code() {
            Some(ErrorCode::NoSession) => self.token = None,
            Some(ErrorCode::Superseded) => (self.token, self.connection) = (None, None),
            Some(ErrorCode::Internal) => attempts.internal_errors += 1,
            Some(ErrorCode::Misdirected) | None => self.connection = None,
            // An instance with no session ends with its connection, so each retry would take a spare.
            Some(_) => {}
        }
        // Patience runs from the first failure, and a session that merely expired costs none.
        let waited = attempts.first_failure.get_or_insert_with(Instant::now).elapsed();
        let expired = error.code() == Some(ErrorCode::NoSession) && attempts.failures == 0;
        let patient =
            waited < self.client.patience() && attempts.internal_errors < MAX_INTERNAL_ERRORS;
        if !(error.is_transient() && (patient || expired)) {
            return Err(error);
        }
        if waited >= EXPLAIN_AFTER && !std::mem::replace(&mut attempts.explained, true) {
            tracing::warn!("still trying: {error}");
        }
        if attempts.failures > 0 {
            tokio::time::sleep(attempts.pauses.next().unwrap_or_default()).await;
        }
        attempts.failures += 1;
        self.retries += 1;
        Ok(())
    }
}

struct Attempts {
    first_failure: Option<Instant>,
    failures: u32,
    internal_errors: u32,
    explained: bool,
    pauses: backon::ExponentialBackoff,
}

impl Attempts {
    fn new() -> Self {
        Self {
            first_failure: None,
            failures: 0,
            internal_errors: 0,
            explained: false,
            pauses: BACKOFF.build(),
        }
    }
}

fn json(value: &(impl Serialize + ?Sized)) -> Result<Vec<u8>, Error> {
    serde_json::to_vec(value)
        .map_err(|error| Error::Invalid(format!("the request has no JSON form: {error}")))
}

pub(crate) fn parse<T: DeserializeOwned>(reply: &[u8]) -> Result<T, Error> {
    serde_json::from_slice(reply)
        .map_err(|error| Error::Invalid(format!("an unexpected reply: {error}")))
}
