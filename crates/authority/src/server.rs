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
use tokio_rustls::LazyConfigAcceptor;

use crate::{
    Caller, Office, Scene, Task,
    monitor::{Kind, Verdict},
    turns::Turns,
};

/// Each live instance keeps one connection.
const MAX_CONNECTIONS: usize = 50_000;
/// Longer than any lease goes between renewals.
const IDLE_TIMEOUT: Duration = Duration::from_secs(900);
const SWEEP_EVERY: Duration = Duration::from_secs(15);
const LOOK_EVERY: Duration = Duration::from_secs(2);
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(100);

struct Server<O> {
    office: Arc<O>,
    turns: Turns,
}

/// Serves until this future is dropped, which closes every connection.
pub async fn serve<O: Office>(office: Arc<O>, listener: TcpListener) {
    let server = Arc::new(Server { office: office.clone(), turns: Turns::new() });
    let mut tasks = JoinSet::new();
    let sweep: Chore<O> = |_, scene| scene.sweep(Instant::now());
    let look: Chore<O> = |office, scene| scene.look(office.monitor());
    tasks.spawn(repeat(office.clone(), (Task::Sweep, sweep), SWEEP_EVERY, "free expired leases"));
    tasks.spawn(repeat(office, (Task::Look, look), LOOK_EVERY, "use the state"));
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

type Chore<O> = fn(&O, Scene) -> Result<(), Refusal>;

async fn repeat<O: Office>(
    office: Arc<O>,
    (task, chore): (Task<'static>, Chore<O>),
    every: Duration,
    what: &str,
) {
    loop {
        let own = office.clone();
        let attend = move || own.attend(task, |scene| chore(&own, scene));
        if office.takes_on(task)
            && let Ok(Err(refusal)) = spawn_blocking(attend).await
        {
            tracing::warn!("cannot {what}: {refusal}");
        }
        sleep(every).await;
    }
}

type Never = std::convert::Infallible;

async fn connection<O: Office>(server: &Server<O>, stream: TcpStream) -> Result<Never, Error> {
    stream.set_nodelay(true)?;
    let handshake = async {
        let hello = LazyConfigAcceptor::new(Default::default(), stream).await?;
        let tls = server.office.tls(hello.client_hello().server_name()).ok_or(Error::Closed)?;
        Ok::<_, Error>(hello.into_stream(tls).await?)
    };
    let stream = timeout(GREETING_TIMEOUT, handshake).await.map_err(|_| Error::TimedOut)??;
    let keys = stream.get_ref().1.peer_certificates();
    let peer: Arc<[u8]> = keys.and_then(<[_]>::first).ok_or(Error::Malformed)?.as_ref().into();
    let visitor = server.office.clone().receive(Visitor::hear(stream).await?, peer.clone());
    let visitor = visitor.await.ok_or(Error::Closed)?;
    if visitor.speaks::<OperatorProtocol>() {
        let rule: Rule<_, _> = |scene, peer, command| scene.obey(peer, command);
        let desk = Desk { rule, kind: |_| Kind::Command, verdict: |_| Verdict::Ok };
        converse::<OperatorProtocol, _>(server, visitor, peer, desk).await
    } else {
        let rule: Rule<_, _> = |scene, peer, request| scene.answer(peer, request);
        let desk = Desk { rule, kind: Kind::of, verdict: Verdict::of_reply };
        converse::<AuthorityProtocol, _>(server, visitor, peer, desk).await
    }
}

type Rule<Up, T> = fn(Scene, &[u8], Up) -> Result<T, Refusal>;

/// How one protocol's requests are answered and counted.
struct Desk<Up, T> {
    rule: Rule<Up, T>,
    kind: fn(&Up) -> Kind,
    verdict: fn(&T) -> Verdict,
}

async fn converse<P, T>(
    server: &Server<impl Office>,
    visitor: Caller,
    peer: Arc<[u8]>,
    Desk { rule, kind, verdict }: Desk<P::Up, T>,
) -> Result<Never, Error>
where
    P: Protocol<Up: Clone + Send + 'static, Down = Result<T, Refusal>>,
    T: serde::Serialize + Send + 'static,
{
    let (mut sender, mut receiver) = visitor.welcome::<P>().await?;
    let monitor = server.office.monitor();
    loop {
        let request =
            timeout(IDLE_TIMEOUT, receiver.recv()).await.map_err(|_| Error::TimedOut)??;
        let (kind, heard) = (kind(&request), Instant::now());
        let turn = server.turns.take(kind).await;
        let (office, peer) = (server.office.clone(), peer.clone());
        let attend = move || {
            office.attend(Task::Request(kind, &peer), |scene| rule(scene, &peer, request.clone()))
        };
        // Every read of a user's waits for this, and another thread takes longer to wake than it to run.
        let reply =
            if server.office.is_prompt(kind) { Ok(attend()) } else { spawn_blocking(attend).await };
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
