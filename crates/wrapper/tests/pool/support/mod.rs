//! A wrapper, a router and their clients.

pub(crate) mod instance;

use std::{
    net::{Ipv4Addr, SocketAddr},
    process::Command,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use standby_proto::{
    Secret,
    authority::Whereabouts,
    instance::{Boot, Settings},
    storage::Generation,
};
use standby_routing_core::Strategy;
use standby_sni_router::{Limits, Router};
use standby_wrapper::{Config, Launcher, Leases, State, Wrapper};
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpSocket, TcpStream},
    time::{sleep, timeout},
};

pub(crate) const PATIENCE: Duration = Duration::from_secs(90);
const TOKEN: [u8; 32] = [9; 32];

pub(crate) struct Rig {
    pub(crate) wrapper: Wrapper,
    pub(crate) router: Router,
    pub(crate) front: SocketAddr,
    pub(crate) host: Arc<Host>,
    pub(crate) store: TempDir,
    /// Where the wrapper listens for routers.
    pub(crate) back: SocketAddr,
}

/// Launches what the test says, and notes the leases that come back.
pub(crate) struct Host {
    pub(crate) command: Mutex<fn() -> Command>,
    pub(crate) delay: Mutex<Duration>,
    pub(crate) released: Mutex<Vec<Secret>>,
}

impl Launcher for Host {
    fn command(&self) -> Command {
        self.command.lock().unwrap()()
    }

    fn start_delay(&self) -> Duration {
        *self.delay.lock().unwrap()
    }
}

impl Leases for Host {
    fn release(&self, token: Secret) {
        self.released.lock().unwrap().push(token);
    }

    fn vouch(&self, _: Secret) -> Result<(), String> {
        Ok(())
    }

    fn locate(&self, _: Secret) -> Result<Whereabouts, String> {
        Ok(Whereabouts { generation: Some(Generation::FIRST), erased_below: None, erased: None })
    }
}

impl Rig {
    pub(crate) async fn new(strategy: Strategy, standby: u32, max: u32) -> Self {
        let (host, store) = (Arc::new(Host::new()), tempfile::tempdir().unwrap());
        let config = Config { strategy, standby, max, ..config(host.clone(), &store) };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
        let back = listener.local_addr().unwrap();
        let wrapper = Wrapper::start(config, listener).await.unwrap();
        let (router, front) = start_router(back).await;
        Self { wrapper, router, front, host, store, back }
    }

    pub(crate) fn pids(&self, state: State) -> Vec<u32> {
        let instances = self.wrapper.instances().into_iter();
        instances.filter(|it| it.state == state).map(|it| it.pid).collect()
    }

    pub(crate) async fn log_in(&self, user: &str) -> Client {
        let mut client = Client::dial(self.front, 1, user).await;
        client.finish().await;
        client
    }
}

impl Host {
    pub(crate) fn new() -> Self {
        Self {
            command: Mutex::new(instance::command),
            delay: Mutex::default(),
            released: Mutex::default(),
        }
    }
}

pub(crate) fn config(host: Arc<Host>, store: &TempDir) -> Config {
    Config {
        name: "one".into(),
        app: "meter".parse().unwrap(),
        token: Some(TOKEN.into()),
        strategy: Strategy::Standby,
        standby: 0,
        max: 1,
        launcher: host.clone(),
        leases: host,
        store: standby_store::Location::Directory(store.path().into()).open().unwrap(),
        scratch_bytes: 0,
        settings: Settings {
            bind: Ipv4Addr::LOCALHOST.into(),
            authorities: Vec::new(),
            routers: Vec::new(),
            session_ttl: PATIENCE,
            idle_timeout: PATIENCE,
            simulation: None,
        },
    }
}

pub(crate) async fn start_router(wrapper: SocketAddr) -> (Router, SocketAddr) {
    let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let front = listener.local_addr().unwrap();
    let config = standby_sni_router::Config {
        domain: "a.b".parse().unwrap(),
        token: Some(TOKEN.into()),
        wrappers: standby_sni_router::Listing::fixed([wrapper]),
        threads: 2,
        trusted_proxies: Vec::new(),
        limits: Limits { queue_deadline: PATIENCE * 2, ..Limits::default() },
    };
    (Router::start(config, listener).await.unwrap(), front)
}

pub(crate) struct Client {
    stream: BufReader<TcpStream>,
    /// Its instance's, once the handshake has finished.
    pub(crate) pid: u32,
}

impl Client {
    /// Sends a hello from 127.0.0.`host`.
    pub(crate) async fn dial(router: SocketAddr, host: u8, user: &str) -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind((Ipv4Addr::new(127, 0, 0, host), 0).into()).unwrap();
        let mut stream = socket.connect(router).await.unwrap();
        stream.write_all(&hello(user)).await.unwrap();
        Self { stream: BufReader::new(stream), pid: 0 }
    }

    pub(crate) async fn finish(&mut self) {
        self.pid = self.line().await.expect("an instance answers").parse().unwrap();
        self.say("finish").await.expect("the handshake finishes");
    }

    pub(crate) async fn boot(&mut self) -> Boot {
        serde_json::from_str(&self.say("boot").await.unwrap()).unwrap()
    }

    pub(crate) async fn log_out(mut self) {
        self.say("logout").await;
        assert_eq!(self.line().await, None);
    }

    pub(crate) async fn say(&mut self, command: &str) -> Option<String> {
        self.stream.write_all(format!("{command}\n").as_bytes()).await.ok()?;
        self.line().await
    }

    /// `None` once the connection has closed.
    pub(crate) async fn line(&mut self) -> Option<String> {
        timeout(PATIENCE, (&mut self.stream).lines().next_line()).await.unwrap().ok()?
    }
}

/// The smallest ClientHello that names a user.
fn hello(user: &str) -> Vec<u8> {
    let n = user.len() as u8;
    let mut bytes = vec![22, 3, 1, 0, n + 60, 1, 0, 0, n + 56, 3, 3];
    bytes.extend([0; 33].into_iter().chain([0, 2, 0x13, 1, 1, 0]));
    bytes.extend([0, n + 13, 0, 0, 0, n + 9, 0, n + 7, 0, 0, n + 4]);
    bytes.extend(format!("{user}.a.b").bytes());
    bytes
}

pub(crate) async fn eventually(what: &str, condition: impl Fn() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < PATIENCE, "gave up waiting until {what}");
        sleep(Duration::from_millis(10)).await;
    }
}
