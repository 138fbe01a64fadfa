//! One member's process, and what its machine does for it.

use std::{
    fs::File,
    io::{self, Write},
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    sync::{Arc, Mutex, MutexGuard, PoisonError, Weak},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use serde::Serialize;
use socket2::{Domain, Socket, Type};
use standby_attest::PlatformId;
use standby_authority::{Cache, Collaterals, Figures, now};
use standby_channel::Visitor;
use standby_member::protocol::{Boot, CollateralProtocol, Order, Outcome, Stage, Status};
use standby_pki::Key;
use standby_proto::{Secret, instance::Simulation};
use tokio::{net::TcpListener, task::JoinSet};

use crate::link::{LEISURELY, Link, QUICK, UNFIT};

const POLL_EVERY: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct Settings {
    pub listen: SocketAddr,
    pub advertise: String,
    pub peers: Vec<String>,
    pub memory_mib: u64,
    pub log: String,
    pub simulation: Option<Simulation>,
    pub collateral: Option<Arc<Cache>>,
    /// The file, and how often it is replaced.
    pub checkpoint: Option<(PathBuf, Duration)>,
}

/// Dropping it kills the member.
pub struct Host {
    settings: Settings,
    key: Key,
    token: Secret,
    child: Mutex<Child>,
    status: Mutex<Option<Status>>,
    /// Since the Unix epoch.
    checkpointed: Mutex<Option<Duration>>,
    _tasks: JoinSet<()>,
}

impl Host {
    /// The bytes of `files` go to the command's standard input first. Needs a tokio runtime.
    pub fn start(command: Command, files: Vec<PathBuf>, settings: Settings) -> Result<Arc<Self>> {
        let (token, listener) =
            (Secret::random(), std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?);
        let Settings { listen, advertise, peers, memory_mib, log, simulation, .. } =
            settings.clone();
        let host = listener.local_addr()?;
        let boot = Boot {
            listen,
            advertise,
            peers,
            host,
            token: token.clone(),
            memory_mib,
            log,
            simulation,
        };
        let mut tasks = JoinSet::new();
        listener.set_nonblocking(true)?;
        tasks.spawn(give_collateral(
            TcpListener::from_std(listener)?,
            token.clone(),
            settings.collateral.clone(),
        ));
        let child = spawn(command, &files, &boot)?;
        let host = Arc::new(Self {
            settings,
            key: Key::generate(),
            token,
            child: child.into(),
            status: Mutex::default(),
            checkpointed: Mutex::default(),
            _tasks: tasks,
        });
        for chore in [poll, keep_checkpoints] {
            let host = Arc::downgrade(&host);
            thread::spawn(move || chore(&host));
        }
        Ok(host)
    }

    pub fn pid(&self) -> u32 {
        lock(&self.child).id()
    }

    pub fn exit(&self) -> Option<ExitStatus> {
        lock(&self.child).try_wait().ok().flatten()
    }

    pub fn kill(&self) {
        let mut child = lock(&self.child);
        _ = child.kill().and_then(|()| child.wait());
    }

    /// What it said a moment ago, if it answered.
    pub fn status(&self) -> Option<Status> {
        lock(&self.status).clone().filter(|_| self.exit().is_none())
    }

    pub fn checkpointed(&self) -> Option<Duration> {
        *lock(&self.checkpointed)
    }

    /// Blocks.
    pub fn figures(&self) -> Result<Figures> {
        let Outcome::Figures(mut figures) = self.link(QUICK)?.ask(&Order::Figures)? else {
            bail!(UNFIT)
        };
        figures
            .collateral
            .extend(self.settings.collateral.iter().flat_map(|it| it.expiries(now())));
        Ok(*figures)
    }

    /// Blocks. The member exits once the group can do without it.
    pub fn leave(&self) -> Result<()> {
        self.checkpoint();
        self.link(LEISURELY)?.ask(&Order::Leave).map(drop)
    }

    /// Only an open group's, so that one that is being recovered overwrites nothing that it needs.
    fn checkpoint(&self) -> bool {
        let is_open =
            self.status().and_then(|it| it.life).is_some_and(|it| it.stage == Stage::Open);
        let Some((path, _)) = self.settings.checkpoint.as_ref().filter(|_| is_open) else {
            return false;
        };
        match self.save(path) {
            Ok(()) => *lock(&self.checkpointed) = Some(now()),
            Err(error) if self.exit().is_none() => {
                tracing::warn!("no checkpoint was saved: {error:#}")
            }
            Err(_) => {}
        }
        true
    }

    fn save(&self, path: &Path) -> Result<()> {
        self.link(LEISURELY)?.save_checkpoint(path)
    }

    fn link(&self, timeout: Duration) -> Result<Link> {
        let mut address = self.settings.listen;
        match address.ip() {
            IpAddr::V4(Ipv4Addr::UNSPECIFIED) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
            IpAddr::V6(Ipv6Addr::UNSPECIFIED) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
            _ => {}
        }
        Link::open(&address.to_string(), &self.key, Some(&self.token), timeout)
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Starts one of Standby's own enclaves, and writes `files` and then `boot` to its input, which stays open.
pub fn spawn(mut command: Command, files: &[PathBuf], boot: &impl Serialize) -> Result<Child> {
    // A group of its own, so that Ctrl-C reaches only the host. Gramine logs to standard output.
    command.process_group(0).stdin(Stdio::piped()).stdout(io::stderr());
    let mut child = command.spawn().context("cannot start the enclave")?;
    let input = child.stdin.as_mut().expect("piped");
    let sent = files.iter().try_for_each(|path| io::copy(&mut File::open(path)?, input).map(drop));
    // One that does not get it all exits, and says more.
    _ = sent.and_then(|()| input.write_all(format!("{}\n", serde_json::json!(boot)).as_bytes()));
    Ok(child)
}

/// Chooses the port if `address` has none, and fails if it is in use. While the socket is kept, the
/// system gives that port to nobody but a member. Only Linux lets the two share it.
pub fn reserve(address: SocketAddr) -> io::Result<(SocketAddr, Option<Socket>)> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    socket.set_reuse_address(true)?;
    socket.bind(&address.into())?;
    let address = socket.local_addr()?.as_socket().expect("an IP address");
    Ok((address, cfg!(target_os = "linux").then_some(socket)))
}

fn poll(host: &Weak<Host>) {
    let mut kept = None;
    while let Some(host) = host.upgrade() {
        let link = kept.take().map_or_else(|| host.link(QUICK), Ok);
        let answer = link.and_then(|mut link| Ok((link.status()?, link))).ok();
        (*lock(&host.status), kept) = answer.unzip();
        drop(host);
        thread::sleep(POLL_EVERY);
    }
}

fn keep_checkpoints(host: &Weak<Host>) {
    let mut due = Instant::now();
    while let Some(host) = host.upgrade() {
        let Some((_, every)) = host.settings.checkpoint else { return };
        if Instant::now() >= due && host.checkpoint() {
            due = Instant::now() + every;
        }
        drop(host);
        thread::sleep(POLL_EVERY);
    }
}

async fn give_collateral(listener: TcpListener, token: Secret, cache: Option<Arc<Cache>>) {
    let mut calls = JoinSet::new();
    loop {
        while calls.try_join_next().is_some() {}
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(POLL_EVERY).await;
            continue;
        };
        let (token, cache) = (token.clone(), cache.clone());
        calls.spawn(async move {
            let visitor =
                Visitor::hear(stream).await.ok().filter(|it| it.token() == Some(&token))?;
            let (mut sender, mut receiver) = visitor.welcome::<CollateralProtocol>().await.ok()?;
            let (fmspc, ca) = receiver.recv().await.ok()?;
            let fetch = move || {
                let none =
                    "the member's host has no collateral: start it with --pccs or --collateral";
                let ca = if ca == "platform" { "platform" } else { "processor" };
                Ok(cache.ok_or(none)?.get(&PlatformId { fmspc, ca }, now())?.to_json())
            };
            sender.send(&tokio::task::spawn_blocking(fetch).await.ok()?).await.ok()
        });
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
