//! From an HTTP request to the route that answers it.

use std::sync::Arc;

use http::{HeaderValue, Method, Response, StatusCode, header, request::Parts};
use hyper::body::Incoming;
use standby_instance::{Charge, Peer};
use standby_proto::{
    Secret,
    api::{ApiError, ErrorCode},
    sharing::SENDER_ROLE,
};
use tokio::{
    sync::{OwnedSemaphorePermit, oneshot},
    task::spawn_blocking,
};

use crate::{
    access::Access,
    allowance::{Allowance, SMALL_BYTES, no_room},
    app::Route,
    body::Body,
    bus,
    error::Error,
    guests,
    instance::Instance,
    json, login,
    reply::{Content, Reply},
    request::Request,
    routes::{ATTESTATION, LOGIN, Routes},
    sessions::{Visit, no_session},
    transaction::Step,
};

pub(crate) struct Switchboard {
    pub(crate) instance: Arc<Instance>,
    routes: Routes,
}

impl Switchboard {
    pub(crate) fn new(instance: Instance, routes: Vec<Route>) -> Result<Self, String> {
        Ok(Self { routes: Routes::new(routes, &instance.app)?, instance: Arc::new(instance) })
    }

    /// The response, and whether the request was read to its end. A connection that has no allowance
    /// is told why.
    pub(crate) async fn respond(
        &self,
        (peer, allowance): (&Arc<Peer>, Result<&Arc<Allowance>, &ApiError>),
        request: http::Request<Incoming>,
    ) -> (Response<Content>, bool) {
        let (head, body) = request.into_parts();
        let (path, body) = (head.uri.path().to_owned(), Body::new(body));
        let finished = body.finished();
        let routed = match allowance {
            Ok(allowance) => self.route(peer, allowance, head, body).await,
            Err(refusal) => Err(refusal.clone().into()),
        };
        let mut response = routed.unwrap_or_else(|error| {
            self.instance.heed(&error);
            self.refuse(peer, &path, &error.api)
        });
        let read_whole = finished.get().is_some();
        if !read_whole || self.instance.is_ending() {
            close_after(&mut response);
            self.instance.changed.notify_one();
        }
        (response, read_whole)
    }

    async fn route(
        &self,
        peer: &Arc<Peer>,
        allowance: &Arc<Allowance>,
        head: Parts,
        mut body: Body,
    ) -> Result<Response<Content>, Error> {
        let (method, path) = (&head.method, head.uri.path());
        if peer.client.role.as_str() == SENDER_ROLE {
            return bus::take_in(&self.instance, (peer, allowance), &head, body)
                .await
                .map(Reply::into_response);
        }
        let (route, guest) = (
            self.routes.find(&self.instance, peer, (method, path)),
            Some(peer).filter(|it| guests::is_guest(it)).cloned(),
        );
        // Before the body, so that a session does not go idle while a slow one arrives.
        let visit = self.session(peer, &head);
        // Before any refusal, so that a small request that is refused leaves its connection usable.
        let limit = route.map_or(login::MAX_BYTES as u64, |route| route.max_body);
        let limit = if guest.is_some() { limit.min(guests::MAX_BODY) } else { limit };
        let fits = body.prefetch(limit, &allowance.memory).await;
        self.check_host(peer, &head)?;
        if route.is_none() {
            self.routes.check_session_route(&self.instance.app, (method, path))?;
        }
        let (instance, peer) = (self.instance.clone(), peer.clone());
        let Some(route) = route else {
            fits?;
            json::no_query(head.uri.query())?;
            return match path {
                LOGIN => {
                    self.run(allowance, move || Ok((login::login(&instance, &peer, body)?, false)))
                        .await
                }
                ATTESTATION => {
                    self.run(allowance, move || Ok((login::collateral(&instance)?, false))).await
                }
                _ => Ok(logout(visit?)),
            };
        };
        let visit = visit?;
        route.admit(&instance, &peer, visit.scope.as_deref())?;
        fits?;
        let (place, charge) = match body.awaited() {
            Some(bytes) => Some(allowance.upload(bytes).await?),
            None => None,
        }
        .unzip();
        let access =
            Access { instance, allowance: allowance.clone(), visit: Arc::new(visit), guest };
        let (handler, request) =
            (route.handler.clone(), Request::new(access, peer, head, body, route.max_value));
        self.handle(allowance, (request, place, charge), Box::new(move |it| handler(it))).await
    }

    /// Runs a handler, and each part that it leaves for later. The place among the uploads, and the
    /// charge, are for its body.
    async fn handle(
        &self,
        allowance: &Allowance,
        (mut request, mut place, mut charge): (
            Request,
            Option<OwnedSemaphorePermit>,
            Option<Charge>,
        ),
        mut step: Step,
    ) -> Result<Response<Content>, Error> {
        loop {
            let (park, parked) = oneshot::channel();
            let work = move || {
                let reply = step(&mut request).map_err(|error| match error.api.code {
                    // That code says that nothing has changed, so a client would send it again.
                    ErrorCode::NoSession if request.committed.get().is_some() => {
                        ErrorCode::Unavailable.because("the session ended in mid-request").into()
                    }
                    _ => error,
                })?;
                let answer =
                    (reply.with_receipt(request.committed.get()), request.has_only_reply());
                if let Some(later) = request.later.take() {
                    let place = place.filter(|_| !request.has_arrived());
                    _ = park.send((request, place, charge, later));
                }
                Ok(answer)
            };
            let response = self.run(allowance, work).await?;
            let Ok(rest) = parked.await else { return Ok(response) };
            (request, place, charge, step) = (rest.0, rest.1, rest.2, rest.3.await);
        }
    }

    /// Runs `work` on a thread that may block. With its reply, it says whether that must be sent.
    async fn run(
        &self,
        allowance: &Allowance,
        work: impl FnOnce() -> Result<(Reply, bool), Error> + Send + 'static,
    ) -> Result<Response<Content>, Error> {
        let (turn, memory) = (allowance.turn().await?, allowance.memory.clone());
        let done = spawn_blocking(move || {
            let (reply, must_be_sent) = work()?;
            let bytes = reply.memory();
            match memory.try_charge(bytes.saturating_sub(SMALL_BYTES)) {
                Some(charge) => Ok(reply.paid_by(Arc::new(charge))),
                // No other reply can be made on this turn meanwhile, so these too are bounded.
                None if must_be_sent || bytes > memory.most() / 8 * 7 => {
                    Ok(reply.paid_by(Arc::new(turn)))
                }
                None => Err(no_room().into()),
            }
        });
        let reply = done.await.unwrap_or_else(|_| Err(Error::of_panic()));
        Ok(reply?.into_response())
    }

    fn session(&self, peer: &Peer, head: &Parts) -> Result<Visit, ApiError> {
        let token = || {
            let (scheme, token) =
                head.headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
            scheme.eq_ignore_ascii_case("bearer").then(|| token.trim().parse::<Secret>().ok())?
        };
        let missing = "send the token from POST /v1/login as `Authorization: Bearer TOKEN`";
        let token = token().ok_or_else(|| ErrorCode::NoSession.because(missing))?;
        self.instance.sessions.visit(&token, &peer.client.role).ok_or_else(no_session)
    }

    /// A client may reuse a connection for any name that the wildcard certificate covers.
    fn check_host(&self, peer: &Peer, head: &Parts) -> Result<(), ApiError> {
        let header = head.headers.get(header::HOST).and_then(|host| host.to_str().ok());
        let host = head.uri.host().or(header.and_then(|host| host.split(':').next()));
        match host.and_then(|host| self.instance.lease.grant().admission.domain.user_of(host)) {
            Some(named) if named != peer.client.user => Err(ErrorCode::Misdirected.because(
                format!("this connection is {}'s: open another for {named}", peer.client.user),
            )),
            _ => Ok(()),
        }
    }

    fn refuse(&self, peer: &Peer, path: &str, error: &ApiError) -> Response<Content> {
        let (user, code) = (&peer.client.user, error.code);
        let mut response = Reply::json(error).into_response();
        *response.status_mut() = StatusCode::from_u16(code.status()).expect("a valid status");
        let (name, value) = match code {
            ErrorCode::NoSession => (header::WWW_AUTHENTICATE, "Bearer".to_owned()),
            ErrorCode::Unavailable => (header::RETRY_AFTER, "1".to_owned()),
            ErrorCode::MethodNotAllowed => (
                header::ALLOW,
                Vec::from_iter(self.routes.methods(path).into_iter().map(Method::as_str))
                    .join(", "),
            ),
            ErrorCode::Corrupt | ErrorCode::Rollback | ErrorCode::Internal => {
                tracing::warn!(%user, %code, "a request failed");
                return response;
            }
            _ => return response,
        };
        response.headers_mut().extend(value.parse().map(|value| (name, value)));
        response
    }
}

fn logout(visit: Visit) -> Response<Content> {
    let mut response = Reply::no_content().into_response();
    if !visit.log_out() {
        close_after(&mut response);
    }
    response
}

pub(crate) fn close_after(response: &mut Response<Content>) {
    response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
}
