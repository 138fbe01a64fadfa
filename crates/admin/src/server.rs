//! Serves the routes, within limits.

use std::{io, net::SocketAddr, sync::Arc, time::Duration};

use axum::{
    Router,
    body::Body,
    extract::{Request, State},
    http::StatusCode,
    middleware::{self, Next},
    response::Response,
};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use standby_proto::Secret;
use tokio::{
    net::{TcpListener, TcpStream},
    task::JoinSet,
    time::{sleep, timeout},
};

use crate::{guard::Guard, replies::problem};

const MAX_CONNECTIONS: usize = 256;
const MAX_HEAD_BYTES: usize = 16 << 10;
const MAX_BODY_BYTES: usize = 64 << 10;
const HEAD_DEADLINE: Duration = Duration::from_secs(5);
/// A connection carries one request, so this bounds its body and its reply too.
const CONNECTION_DEADLINE: Duration = Duration::from_secs(30);
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the admin address {0} is not a loopback one, so it needs a token")]
    NoToken(SocketAddr),
    #[error("cannot use the admin listener: {0}")]
    Listener(#[from] io::Error),
}

/// Serves `routes` until the future is dropped.
pub fn serve(
    listener: TcpListener,
    token: Option<Secret>,
    routes: Router,
) -> Result<impl Future<Output = ()>, Error> {
    let address = listener.local_addr()?;
    let loopback = address.ip().to_canonical().is_loopback();
    if !loopback && token.is_none() {
        return Err(Error::NoToken(address));
    }
    let wrong_method = async || {
        problem(
            StatusCode::METHOD_NOT_ALLOWED,
            "method_not_allowed",
            "this path takes another method",
        )
    };
    let routes = routes
        .fallback(async || problem(StatusCode::NOT_FOUND, "not_found", "no such path"))
        .method_not_allowed_fallback(wrong_method)
        .layer(middleware::from_fn_with_state(
            Arc::new(Guard { token, loopback, has_probes: true }),
            admit,
        ));
    Ok(accept(listener, routes))
}

async fn accept(listener: TcpListener, routes: Router) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            Some(_) = connections.join_next() => {}
            accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => match accepted {
                Ok((stream, _)) => _ = connections.spawn(converse(stream, routes.clone())),
                Err(error) => {
                    tracing::debug!(%error, "cannot accept an admin connection");
                    sleep(ACCEPT_PAUSE).await;
                }
            },
        }
    }
}

async fn converse(stream: TcpStream, routes: Router) {
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEAD_DEADLINE)
        .max_buf_size(MAX_HEAD_BYTES)
        .keep_alive(false)
        .half_close(true)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes));
    // A client that breaks off or dawdles harms only itself.
    let _ = timeout(CONNECTION_DEADLINE, connection).await;
}

async fn admit(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    if let Some(refusal) = guard.refusal(&request) {
        return refusal;
    }
    let (head, body) = request.into_parts();
    match Limited::new(body, MAX_BODY_BYTES).collect().await {
        Ok(body) => next.run(Request::from_parts(head, Body::from(body.to_bytes()))).await,
        Err(error) if error.is::<LengthLimitError>() => {
            let message = format!("the body is over {MAX_BODY_BYTES} bytes");
            problem(StatusCode::PAYLOAD_TOO_LARGE, "too_large", &message)
        }
        Err(_) => problem(StatusCode::BAD_REQUEST, "bad_request", "the body broke off"),
    }
}
