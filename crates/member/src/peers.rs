//! The members' letters, over TLS. A caller checks that it has reached the very key that a letter
//! names, and proves that it has the group's secret. TLS keeps a host from replaying either.

use std::{
    collections::HashMap,
    io,
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use futures_util::future::BoxFuture;
use ring::hmac;
use standby_authority::Caller;
use standby_channel::{Error, GREETING_TIMEOUT, Receiver, Sender};
use standby_group::{Answer, Letter, MAX_LETTER_BYTES, MemberId, Wire};
use standby_pki::{Key, tls::members};
use standby_proto::{Digest, Protocol, Secret};
use tokio::{net::TcpStream, time::timeout};
use tokio_rustls::{TlsConnector, client::TlsStream};

use crate::member::Member;

/// A caller keeps an unused connection for half as long as the other end does.
const IDLE_TIMEOUT: Duration = Duration::from_secs(600);

pub(crate) struct PeerProtocol;

impl Protocol for PeerProtocol {
    const NAME: &'static str = "peer";
    const VERSION: u16 = 1;
    const MAX_MESSAGE: usize = MAX_LETTER_BYTES;
    type Up = Letter;
    type Down = Answer;
}

type Stream = TlsStream<TcpStream>;
type Connection = (Sender<Stream, Letter>, Receiver<Stream, Answer>);

pub(crate) struct Peers {
    id: MemberId,
    secret: Secret,
    tls: TlsConnector,
    idle: Mutex<HashMap<MemberId, Vec<(Instant, Connection)>>>,
}

impl Peers {
    pub(crate) fn new(key: &Key, secret: Secret) -> Self {
        let tls = members::to_member(key).into();
        Self { id: MemberId(key.id()), secret, tls, idle: Mutex::default() }
    }

    async fn exchange(&self, address: &str, letter: Letter) -> Result<Answer, Error> {
        let kept = self.idle().get_mut(&letter.to).and_then(Vec::pop);
        let mut connection = match kept.filter(|(since, _)| since.elapsed() < IDLE_TIMEOUT / 2) {
            Some((_, connection)) => connection,
            None => Box::pin(self.connect(address, letter.to)).await?,
        };
        let answer = async {
            connection.0.send(&letter).await?;
            connection.1.recv().await
        };
        let answer = answer.await.inspect_err(|_| _ = self.idle().remove(&letter.to))?;
        self.idle().entry(letter.to).or_default().push((Instant::now(), connection));
        Ok(answer)
    }

    async fn connect(&self, address: &str, to: MemberId) -> Result<Connection, Error> {
        self.idle().retain(|_, kept| {
            kept.retain(|(since, _)| since.elapsed() < IDLE_TIMEOUT / 2);
            !kept.is_empty()
        });
        let stream = self.tls.connect(members::member_name(), dial(address).await?).await?;
        let keys = stream.get_ref().1.peer_certificates().unwrap_or_default();
        if keys.first().map(|key| Digest::of(key)) != Some(to.0) {
            return Err(Error::Refused("another member is at that address".into()));
        }
        standby_channel::connect::<PeerProtocol, _>(stream, Some(&pass(&self.secret, self.id, to)))
            .await
    }

    fn idle(&self) -> MutexGuard<'_, HashMap<MemberId, Vec<(Instant, Connection)>>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Wire for Peers {
    fn send<'a>(&'a self, address: &'a str, letter: Letter) -> BoxFuture<'a, io::Result<Answer>> {
        Box::pin(async move { self.exchange(address, letter).await.map_err(io::Error::other) })
    }
}

pub(crate) async fn dial(address: &str) -> io::Result<TcpStream> {
    let stream = TcpStream::connect(address).await?;
    stream.set_nodelay(true).map(|()| stream)
}

pub(crate) async fn serve(member: &Member, caller: Caller, peer: &[u8]) -> Result<(), Error> {
    let from = MemberId(Digest::of(peer));
    let entered = member.entered().ok();
    let Some(entered) =
        entered.filter(|it| caller.token() == Some(&pass(&it.secret, from, member.id)))
    else {
        return Err(caller.refuse("this member is not of that group").await);
    };
    let (mut answers, mut letters) = caller.welcome::<PeerProtocol>().await?;
    loop {
        let letter = timeout(IDLE_TIMEOUT, letters.recv()).await.map_err(|_| Error::TimedOut)??;
        let answer = entered.group.hear(from, letter).await.ok_or(Error::Malformed)?;
        timeout(GREETING_TIMEOUT, answers.send(&answer)).await.map_err(|_| Error::TimedOut)??;
    }
}

/// Of use only to whoever holds the key of `from`, and only at `to`.
fn pass(secret: &Secret, from: MemberId, to: MemberId) -> Secret {
    let key = hmac::Key::new(hmac::HMAC_SHA256, secret.expose());
    let tag = hmac::sign(&key, &[&b"standby peer 1"[..], &from.0.0, &to.0.0].concat());
    <[u8; 32]>::try_from(tag.as_ref()).expect("SHA-256 is 32 bytes").into()
}
