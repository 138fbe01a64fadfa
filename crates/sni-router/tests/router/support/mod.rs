//! A router, with a wrapper and an instance that do as the test says.

use std::{
    net::{IpAddr, Ipv4Addr, SocketAddr},
    time::Duration,
};

use standby_channel::{Receiver, Visitor};
use standby_proto::pool::{
    Capacity, HEARTBEAT, InstanceId, PoolEvent, PoolProtocol, PoolRequest, Session, Snapshot,
};
use standby_sni_router::{Config, Limits, Listing, Router};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::{mpsc, watch},
    time::{sleep, timeout},
};

pub(crate) const LOOPBACK: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);
pub(crate) const OVERLOADED: [u8; 7] = [21, 3, 3, 0, 2, 2, 80];

/// Alice has an active session at `instance`, and no instance is ready.
pub(crate) struct Stage {
    pub(crate) router: Router,
    pub(crate) address: SocketAddr,
    pub(crate) instance: TcpListener,
    pub(crate) wrapper: TcpListener,
    pub(crate) list: watch::Sender<Vec<Listing>>,
    /// Dropping it makes the wrapper go silent.
    pub(crate) events: mpsc::UnboundedSender<PoolEvent>,
    requests: Receiver<TcpStream, PoolRequest>,
}

impl Stage {
    pub(crate) async fn new() -> Self {
        Self::with(LOOPBACK, |_| ()).await
    }

    pub(crate) async fn with(ip: IpAddr, adjust: impl FnOnce(&mut Config)) -> Self {
        let instance = TcpListener::bind((ip, 0)).await.unwrap();
        let wrapper = TcpListener::bind((ip, 0)).await.unwrap();
        let (list, wrappers) = watch::channel(vec![wrapper.local_addr().unwrap().into()]);
        let mut config = Config {
            domain: "standby.localhost".parse().unwrap(),
            token: None,
            wrappers,
            threads: 2,
            trusted_proxies: Vec::new(),
            limits: Limits {
                hello_deadline: PATIENCE,
                queue_deadline: PATIENCE,
                ..Limits::default()
            },
        };
        adjust(&mut config);
        let listener = std::net::TcpListener::bind((ip, 0)).unwrap();
        let address = listener.local_addr().unwrap();
        let router = Router::start(config, listener).await.unwrap();
        let (events, requests) = welcome(&wrapper, session("alice", 1, &instance)).await;
        until(|| router.is_ready()).await;
        Self { router, address, instance, wrapper, list, events, requests }
    }

    pub(crate) async fn send(&self, bytes: &[u8]) -> TcpStream {
        let mut client = TcpStream::connect(self.address).await.unwrap();
        client.set_nodelay(true).unwrap();
        client.write_all(bytes).await.unwrap();
        client
    }

    /// The instance's next connection, which must begin with `hello`.
    pub(crate) async fn hear(&self, hello: &[u8]) -> TcpStream {
        let (mut server, _) = soon(self.instance.accept()).await.unwrap();
        expect(&mut server, hello).await;
        server
    }

    /// Both ends of a connection of alice's that the instance has answered.
    pub(crate) async fn pair(&self) -> (TcpStream, TcpStream) {
        let mut client = self.send(&hello("alice")).await;
        let mut server = self.hear(&hello("alice")).await;
        converse(&mut client, &mut server).await;
        (client, server)
    }

    /// Skips requests until `pick` takes one.
    pub(crate) async fn request<T>(&mut self, pick: impl Fn(PoolRequest) -> Option<T>) -> T {
        soon(async {
            loop {
                if let Some(picked) = pick(self.requests.recv().await.unwrap()) {
                    return picked;
                }
            }
        })
        .await
    }

    /// All requests until the router hangs up.
    pub(crate) async fn remaining_requests(&mut self) -> Vec<PoolRequest> {
        let mut requests = Vec::new();
        while let Ok(request) = soon(self.requests.recv()).await {
            requests.push(request);
        }
        requests
    }

    pub(crate) fn metric(&self, series: &str) -> u64 {
        let page = self.router.metrics();
        let value = page.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
        value.unwrap_or_else(|| panic!("no {series} in {page}")).parse().unwrap()
    }

    pub(crate) fn refusals(&self, reason: &str) -> u64 {
        self.metric(&format!("standby_refusals_total{{reason=\"{reason}\"}}"))
    }
}

/// Takes the router's connection, and sends it a snapshot, heartbeats and the events given.
pub(crate) async fn welcome(
    wrapper: &TcpListener,
    session: Session,
) -> (mpsc::UnboundedSender<PoolEvent>, Receiver<TcpStream, PoolRequest>) {
    let visitor = Visitor::hear(soon(wrapper.accept()).await.unwrap().0).await.unwrap();
    let (mut sender, requests) = visitor.welcome::<PoolProtocol>().await.unwrap();
    let (events, mut queue) = mpsc::unbounded_channel();
    let capacity = Capacity { active: 1, max: 1, ..Capacity::default() };
    let snapshot = Snapshot { name: "one".into(), run: 1, sessions: vec![session], capacity };
    events.send(PoolEvent::Snapshot(snapshot)).unwrap();
    tokio::spawn(async move {
        let heartbeat = Some(PoolEvent::Heartbeat(Box::default()));
        while let Some(event) = timeout(HEARTBEAT, queue.recv()).await.unwrap_or(heartbeat.clone())
            && sender.send(&event).await.is_ok()
        {}
    });
    (events, requests)
}

pub(crate) fn session(user: &str, instance: u64, listener: &TcpListener) -> Session {
    let (user, port) = (user.parse().unwrap(), listener.local_addr().unwrap().port());
    Session { user, instance: InstanceId(instance), port, active: true }
}

pub(crate) fn hello(user: &str) -> Vec<u8> {
    records(&message(&[&format!("{user}.standby.localhost")], 0), 1 << 14)
}

/// A ClientHello with a GREASE extension of `padding` bytes, and then an extension for each host.
pub(crate) fn message(hosts: &[&str], padding: usize) -> Vec<u8> {
    let sized = |bytes: &[u8]| [&(bytes.len() as u16).to_be_bytes(), bytes].concat();
    let mut extensions = [vec![0x0a, 0x0a], sized(&vec![0; padding])].concat();
    for host in hosts {
        let name = [vec![0], sized(host.as_bytes())].concat();
        extensions.extend([vec![0, 0], sized(&sized(&name))].concat());
    }
    let body = [&[3, 3][..], &[7; 32], &[0, 0, 2, 0x13, 1, 1, 0], &sized(&extensions)].concat();
    [&[1], &(body.len() as u32).to_be_bytes()[1..], &body].concat()
}

pub(crate) fn records(message: &[u8], len: usize) -> Vec<u8> {
    let record = |it: &[u8]| [&[22, 3, 1, (it.len() >> 8) as u8, it.len() as u8], it].concat();
    message.chunks(len).flat_map(record).collect()
}

pub(crate) async fn converse(client: &mut TcpStream, server: &mut TcpStream) {
    server.write_all(b"down").await.unwrap();
    expect(client, b"down").await;
    client.write_all(b"up").await.unwrap();
    expect(server, b"up").await;
}

pub(crate) async fn expect(stream: &mut TcpStream, expected: &[u8]) {
    let mut bytes = vec![0; expected.len()];
    soon(stream.read_exact(&mut bytes)).await.unwrap();
    assert!(bytes == expected, "got {:?}", &bytes[..bytes.len().min(64)]);
}

/// All that comes until the other end closes or resets.
pub(crate) async fn rest(stream: &mut TcpStream) -> Vec<u8> {
    let mut bytes = Vec::new();
    let _ = soon(stream.read_to_end(&mut bytes)).await;
    bytes
}

const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) async fn soon<T>(future: impl Future<Output = T>) -> T {
    timeout(PATIENCE, future).await.expect("it should have happened by now")
}

pub(crate) async fn until(mut condition: impl FnMut() -> bool) {
    soon(async {
        while !condition() {
            sleep(Duration::from_millis(5)).await;
        }
    })
    .await;
}
