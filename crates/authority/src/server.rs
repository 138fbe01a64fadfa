//! Accepts TLS connections, and moves their messages to the rules and back.

use std::{sync::Arc, time::Duration};

use standby_channel::{Error, GREETING_TIMEOUT, Visitor};
use standby_proto::{
    Protocol,
    authority::{AuthorityProtocol, Reason, Refusal},
    operator::OperatorProtocol,
};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::Semaphore,
    task::{JoinSet, spawn_blocking},
    time::{sleep, timeout},
};
use tokio_rustls::{TlsAcceptor, server::TlsStream};

use crate::{Authority, now};

/// Each live instance keeps one connection.
const MAX_CONNECTIONS: usize = 50_000;
/// Longer than any lease goes between renewals.
const IDLE_TIMEOUT: Duration = Duration::from_secs(900);
/// Enough to keep every core and the disk busy, and few enough that a burst makes no more threads.
const MAX_REQUESTS_AT_ONCE: usize = 32;
const SWEEP_EVERY: Duration = Duration::from_secs(15);
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(100);

struct Server {
    authority: Authority,
    tls: TlsAcceptor,
    turns: Semaphore,
}

/// Serves until this future is dropped, which closes every connection.
pub async fn serve(authority: Authority, listener: TcpListener) {
    let (tls, turns) = (authority.tls().into(), Semaphore::new(MAX_REQUESTS_AT_ONCE));
    let server = Arc::new(Server { authority, tls, turns });
    let mut tasks = JoinSet::new();
    tasks.spawn(sweep(server.clone()));
    loop {
        tokio::select! {
            accepted = listener.accept(), if tasks.len() < MAX_CONNECTIONS => match accepted {
                Ok((stream, address)) => {
                    let server = server.clone();
                    tasks.spawn(async move {
                        let Err(error) = connection(&server, stream).await;
                        tracing::debug!(%address, "a connection to the authority ended: {error}");
                    });
                }
                Err(error) => {
                    tracing::warn!("the authority cannot accept a connection: {error}");
                    sleep(PAUSE_AFTER_FAILED_ACCEPT).await;
                }
            },
            _ = tasks.join_next() => {}
        }
    }
}

async fn sweep(server: Arc<Server>) {
    loop {
        let server = server.clone();
        if let Ok(Err(refusal)) = spawn_blocking(move || server.authority.sweep(now())).await {
            tracing::warn!("cannot free expired leases: {refusal}");
        }
        sleep(SWEEP_EVERY).await;
    }
}

type Never = std::convert::Infallible;

async fn connection(server: &Arc<Server>, stream: TcpStream) -> Result<Never, Error> {
    stream.set_nodelay(true)?;
    let stream = timeout(GREETING_TIMEOUT, server.tls.accept(stream)).await;
    let stream = stream.map_err(|_| Error::TimedOut)??;
    let keys = stream.get_ref().1.peer_certificates();
    let peer: Arc<[u8]> = keys.and_then(<[_]>::first).ok_or(Error::Malformed)?.as_ref().into();
    let visitor = Visitor::hear(stream).await?;
    if visitor.speaks::<OperatorProtocol>() {
        converse::<OperatorProtocol, _>(server, visitor, peer, Authority::obey).await
    } else {
        converse::<AuthorityProtocol, _>(server, visitor, peer, Authority::answer).await
    }
}

type Rule<Up, T> = fn(&Authority, &[u8], Up, Duration) -> Result<T, Refusal>;

async fn converse<P, T>(
    server: &Arc<Server>,
    visitor: Visitor<TlsStream<TcpStream>>,
    peer: Arc<[u8]>,
    rule: Rule<P::Up, T>,
) -> Result<Never, Error>
where
    P: Protocol<Up: Send + 'static, Down = Result<T, Refusal>>,
    T: serde::Serialize + Send + 'static,
{
    let (mut sender, mut receiver) = visitor.welcome::<P>().await?;
    loop {
        let request =
            timeout(IDLE_TIMEOUT, receiver.recv()).await.map_err(|_| Error::TimedOut)??;
        let turn = server.turns.acquire().await;
        let (server, peer) = (server.clone(), peer.clone());
        let reply = spawn_blocking(move || rule(&server.authority, &peer, request, now())).await;
        drop(turn);
        let reply = reply.unwrap_or_else(|_| Err(Reason::Failed.because("the authority failed")));
        match &reply {
            Err(refusal) if refusal.reason == Reason::Failed => tracing::error!("{refusal}"),
            Err(refusal) if refusal.reason == Reason::Denied => {
                tracing::warn!("refused: {refusal}")
            }
            _ => {}
        }
        timeout(GREETING_TIMEOUT, sender.send(&reply)).await.map_err(|_| Error::TimedOut)??;
    }
}
