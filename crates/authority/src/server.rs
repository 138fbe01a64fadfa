//! Accepts TLS connections, and moves their messages to the rules and back.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use standby_channel::{Error, GREETING_TIMEOUT, Visitor};
use standby_proto::{
    Protocol,
    authority::{AuthorityProtocol, Reason, Refusal},
    operator::OperatorProtocol,
};
use tokio::{
    net::{TcpListener, TcpStream},
    task::{JoinSet, spawn_blocking},
    time::{sleep, timeout},
};
use tokio_rustls::{TlsAcceptor, server::TlsStream};

use crate::{
    Authority,
    monitor::{Kind, Verdict},
    now,
    turns::Turns,
};

/// Each live instance keeps one connection.
const MAX_CONNECTIONS: usize = 50_000;
/// Longer than any lease goes between renewals.
const IDLE_TIMEOUT: Duration = Duration::from_secs(900);
const SWEEP_EVERY: Duration = Duration::from_secs(15);
const LOOK_EVERY: Duration = Duration::from_secs(2);
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(100);

struct Server {
    authority: Authority,
    tls: TlsAcceptor,
    turns: Turns,
}

/// Serves until this future is dropped, which closes every connection.
pub async fn serve(authority: Authority, listener: TcpListener) {
    let (tls, turns) = (authority.tls().into(), Turns::new());
    let server = Arc::new(Server { authority, tls, turns });
    let mut tasks = JoinSet::new();
    let sweep: Chore = |authority, now| authority.sweep(now, Instant::now());
    tasks.spawn(repeat(server.clone(), sweep, SWEEP_EVERY, "free expired leases"));
    tasks.spawn(repeat(server.clone(), Authority::look, LOOK_EVERY, "use the state"));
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

type Chore = fn(&Authority, Duration) -> Result<(), Refusal>;

async fn repeat(server: Arc<Server>, chore: Chore, every: Duration, what: &str) {
    loop {
        let server = server.clone();
        if let Ok(Err(refusal)) = spawn_blocking(move || chore(&server.authority, now())).await {
            tracing::warn!("cannot {what}: {refusal}");
        }
        sleep(every).await;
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
        let desk =
            Desk { rule: Authority::obey, kind: |_| Kind::Command, verdict: |_| Verdict::Ok };
        converse::<OperatorProtocol, _>(server, visitor, peer, desk).await
    } else {
        let desk = Desk { rule: Authority::answer, kind: Kind::of, verdict: Verdict::of_reply };
        converse::<AuthorityProtocol, _>(server, visitor, peer, desk).await
    }
}

type Rule<Up, T> = fn(&Authority, &[u8], Up, Duration) -> Result<T, Refusal>;

/// How one protocol's requests are answered and counted.
struct Desk<Up, T> {
    rule: Rule<Up, T>,
    kind: fn(&Up) -> Kind,
    verdict: fn(&T) -> Verdict,
}

async fn converse<P, T>(
    server: &Arc<Server>,
    visitor: Visitor<TlsStream<TcpStream>>,
    peer: Arc<[u8]>,
    Desk { rule, kind, verdict }: Desk<P::Up, T>,
) -> Result<Never, Error>
where
    P: Protocol<Up: Send + 'static, Down = Result<T, Refusal>>,
    T: serde::Serialize + Send + 'static,
{
    let (mut sender, mut receiver) = visitor.welcome::<P>().await?;
    let monitor = server.authority.monitor();
    loop {
        let request =
            timeout(IDLE_TIMEOUT, receiver.recv()).await.map_err(|_| Error::TimedOut)??;
        let (kind, heard) = (kind(&request), Instant::now());
        let turn = server.turns.take(kind).await;
        let (server, peer) = (server.clone(), peer.clone());
        let reply = spawn_blocking(move || rule(&server.authority, &peer, request, now())).await;
        drop(turn);
        let reply = reply.unwrap_or_else(|_| Err(Reason::Failed.because("the authority failed")));
        let verdict = reply.as_ref().map_or_else(Verdict::of_refusal, verdict);
        monitor.answered(kind, verdict, heard.elapsed());
        match &reply {
            Err(refusal) if refusal.reason == Reason::Failed => tracing::error!("{refusal}"),
            Err(refusal) if refusal.reason == Reason::Denied => {
                tracing::warn!("refused: {refusal}")
            }
            _ => {}
        }
        timeout(GREETING_TIMEOUT, sender.send(&reply)).await.map_err(|_| Error::TimedOut)??;
        // Hanging up sends the caller to another replica, which may still reach the state.
        if matches!(verdict, Verdict::Failed) {
            return Err(Error::Closed);
        }
    }
}
