//! Passing HTTP requests on, each in a session that is free.

use std::{
    convert::Infallible,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use anyhow::Result;
use axum::{
    Json,
    body::{Body, Bytes},
    http::{HeaderMap, Request, StatusCode},
    response::{IntoResponse, Response},
};
use futures_util::future::join_all;
use http_body_util::{BodyExt, Limited};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use standby_admin::{Guard, problem};
use standby_client::{Client, Error, ErrorCode, Secret, Session};
use standby_terminal::session::{LOGOUT_TIMEOUT, with_remedy};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};

use crate::listener::Duplex;

/// More than may wait in an instance for a transaction, and fewer than a role's connections.
const MAX_SESSIONS: usize = 96;
const MAX_BODY_BYTES: usize = 64 << 20;
/// For a request's head, which covers a quiet connection too, and for its body.
const PATIENCE: Duration = Duration::from_secs(600);
/// Those of one connection, and those that the session sets itself.
const OWN_HEADERS: [&str; 10] = [
    "authorization",
    "connection",
    "content-length",
    "expect",
    "host",
    "keep-alive",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

pub struct Proxy {
    client: Client,
    guard: Guard,
    /// The last to be used comes last. Those that are not needed expire by themselves.
    free: Mutex<Vec<Session>>,
    places: Arc<Semaphore>,
}

/// Gives its session back when it is dropped.
struct Loan {
    proxy: Arc<Proxy>,
    session: Option<Session>,
    _place: OwnedSemaphorePermit,
}

impl Proxy {
    pub async fn start(client: Client, token: Secret) -> Result<Arc<Self>> {
        let session = client.login().await.map_err(|error| with_remedy(&client, error.into()))?;
        let guard = Guard { token: Some(token), loopback: true, has_probes: false };
        let places = Semaphore::new(MAX_SESSIONS).into();
        Ok(Arc::new(Self { client, guard, free: vec![session].into(), places }))
    }

    pub async fn serve(self: Arc<Self>, stream: Box<dyn Duplex>) {
        let service = service_fn(|request: Request<Incoming>| {
            let answer = self.clone().answer(request.map(Body::new));
            async { Ok::<_, Infallible>(answer.await.unwrap_or_else(|refusal| *refusal)) }
        });
        let mut server = http1::Builder::new();
        server.timer(TokioTimer::new()).header_read_timeout(PATIENCE);
        _ = server.serve_connection(TokioIo::new(stream), service).await;
    }

    pub async fn log_out(&self) {
        let sessions = std::mem::take(&mut *self.free());
        _ = timeout(LOGOUT_TIMEOUT, join_all(sessions.into_iter().map(Session::logout))).await;
    }

    async fn answer(self: Arc<Self>, request: Request<Body>) -> Result<Response, Box<Response>> {
        self.guard.refusal(&request).map_or(Ok(()), Err)?;
        if ["/v1/login", "/v1/logout"].contains(&request.uri().path()) {
            return Err(problem(
                StatusCode::NOT_FOUND,
                "not_found",
                "`standby connect` keeps the session",
            )
            .into());
        }
        let request = whole(request).await?;
        let is_repeatable = || {
            request.method().is_safe()
                || standby_sql_server::only_reads(request.uri().path(), request.body())
        };
        let mut loan = self.borrow().await.map_err(|error| failure(error, false))?;
        let session = loan.session.as_mut().expect("it has one until it is dropped");
        let reply = session.relay(&request, is_repeatable).await;
        let (mut head, body) =
            reply.map_err(|(error, is_in_doubt)| failure(error, is_in_doubt))?.into_parts();
        remove_own(&mut head.headers);
        let body = body.map_frame(move |frame| {
            let _held = &loan;
            frame
        });
        Ok(Response::from_parts(head, Body::new(body)))
    }

    async fn borrow(self: Arc<Self>) -> Result<Loan, Error> {
        let place =
            timeout(PATIENCE, self.places.clone().acquire_owned()).await.ok().and_then(Result::ok);
        let _place =
            place.ok_or(ErrorCode::Unavailable.because("too many requests are under way"))?;
        let free = self.free().pop();
        let session = match free {
            Some(session) => session,
            None => self.client.login().await?,
        };
        Ok(Loan { proxy: self, session: Some(session), _place })
    }

    fn free(&self) -> MutexGuard<'_, Vec<Session>> {
        self.free.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        self.proxy.free().extend(self.session.take());
    }
}

/// All of it, so that it can be sent again.
async fn whole(request: Request<Body>) -> Result<Request<Bytes>, Box<Response>> {
    let (mut head, body) = request.into_parts();
    remove_own(&mut head.headers);
    let body = timeout(PATIENCE, Limited::new(body, MAX_BODY_BYTES).collect()).await;
    let body = body.ok().and_then(Result::ok).ok_or_else(|| {
        let why = "the body did not arrive whole, or is over the limit of 64 MiB";
        problem(StatusCode::PAYLOAD_TOO_LARGE, "too_large", why)
    })?;
    Ok(Request::from_parts(head, body.to_bytes()))
}

fn remove_own(headers: &mut HeaderMap) {
    OWN_HEADERS.into_iter().for_each(|name| _ = headers.remove(name));
}

fn failure(error: Error, is_in_doubt: bool) -> Box<Response> {
    let error = match error {
        _ if is_in_doubt => ErrorCode::Unavailable.because(format!(
            "{error}. It may or may not have been applied, so it was not sent again"
        )),
        Error::Api(error) => error,
        other => ErrorCode::Unavailable.because(other),
    };
    let status = StatusCode::from_u16(error.code.status()).expect("a valid status");
    (status, Json(error)).into_response().into()
}
