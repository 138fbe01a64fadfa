//! Stand-ins for what is behind a proxy: the instances and their wrapper.

use std::{error::Error, net::SocketAddr};

use standby_channel::Visitor;
use standby_proto::pool::{
    Capacity, InstanceId, PoolEvent, PoolProtocol, PoolRequest, Session, Snapshot,
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    task::JoinSet,
};

use super::manager::Manager;

pub(super) const DOMAIN: &str = "standby.test";
pub(super) const MESSAGE: usize = 64;
/// A message that begins with this is not echoed: it and all that follows are counted.
pub(super) const BULK: u8 = 0xff;

type Outcome = Result<(), Box<dyn Error + Send + Sync>>;

pub(super) struct Backend {
    pub(super) instance: SocketAddr,
    pub(super) wrapper: SocketAddr,
    pub(super) manager: Manager,
    _listeners: JoinSet<()>,
}

/// The users who have a session: enough that none is over the router's limit on connections.
pub(super) fn residents() -> impl Iterator<Item = String> {
    (0..100).map(|index| format!("user-{index}"))
}

impl Backend {
    pub(super) async fn start() -> Self {
        let mut tasks = JoinSet::new();
        let instance = listen(&mut tasks, instance).await;
        let wrapper = listen(&mut tasks, move |stream| wrapper(stream, instance.port())).await;
        Self { instance, wrapper, manager: Manager::start(instance.port()), _listeners: tasks }
    }
}

/// A connection's failure is left to its client to notice.
async fn listen<F: Future<Output = Outcome> + Send + 'static>(
    tasks: &mut JoinSet<()>,
    serve: impl Fn(TcpStream) -> F + Send + 'static,
) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tasks.spawn(async move {
        loop {
            let (stream, _) = listener.accept().await.unwrap();
            stream.set_nodelay(true).unwrap();
            tokio::spawn(serve(stream));
        }
    });
    address
}

/// Answers a hello with its last bytes, and then echoes messages.
async fn instance(mut stream: TcpStream) -> Outcome {
    let mut header = [0; 5];
    stream.read_exact(&mut header).await?;
    let mut hello = vec![0; usize::from(u16::from_be_bytes([header[3], header[4]]))];
    stream.read_exact(&mut hello).await?;
    let mut message = *hello.last_chunk::<MESSAGE>().ok_or("a short hello")?;
    loop {
        stream.write_all(&message).await?;
        stream.read_exact(&mut message).await?;
        if message[0] == BULK {
            let mut rest = BufReader::with_capacity(1 << 20, &mut stream);
            let count = tokio::io::copy_buf(&mut rest, &mut tokio::io::sink()).await?;
            return Ok(stream.write_u64(count + MESSAGE as u64).await?);
        }
    }
}

/// Has a session for each resident, and a ready instance for every claim.
async fn wrapper(stream: TcpStream, port: u16) -> Outcome {
    let (mut events, mut requests) = Visitor::hear(stream).await?.welcome::<PoolProtocol>().await?;
    let capacity = Capacity { ready: 1_000, max: 1_000, ..Capacity::default() };
    let session =
        |user| Session { user, instance: InstanceId(fastrand::u64(..)), port, active: true };
    let sessions = residents().map(|user| session(user.parse().unwrap())).collect();
    let snapshot =
        Snapshot { name: "stand-in".into(), run: 1, sessions, capacity: capacity.clone() };
    events.send(&PoolEvent::Snapshot(snapshot)).await?;
    loop {
        match requests.recv().await? {
            PoolRequest::Claim(user) => {
                let reserved = Session { active: false, ..session(user.clone()) };
                let active = Session { active: true, ..reserved.clone() };
                let answered = PoolEvent::Answered(user, capacity.clone());
                events.send_all(&[PoolEvent::Session(reserved), answered]).await?;
                events.send(&PoolEvent::Session(active)).await?;
            }
            _ => events.send(&PoolEvent::Heartbeat(Box::default())).await?,
        }
    }
}
