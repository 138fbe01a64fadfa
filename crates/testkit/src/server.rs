//! A server's process, which never outlives its test.

use std::{
    fs::{self, File},
    net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream},
    path::PathBuf,
    process::{Child, ExitStatus},
    time::{Duration, Instant},
};

pub use rustix::process::Signal;
use rustix::process::{Pid, kill_process, test_kill_process};
use serde_json::Value;

use crate::{
    Standby,
    wait::{PATIENCE, wait_for, wait_until},
};

pub struct Server {
    /// Where clients connect. Both addresses stay the same through restarts.
    pub address: SocketAddr,
    pub admin: SocketAddr,
    /// A restart uses these two, so a test may change them first.
    pub arguments: Vec<String>,
    pub standby: Standby,
    log: PathBuf,
    child: Child,
}

impl Server {
    /// Runs `standby ARGUMENTS` on addresses of its own, and waits until it answers `/healthz`.
    pub fn start(standby: &Standby, arguments: &[&str]) -> Self {
        Self::start_at(standby, arguments, own_address())
    }

    /// The same, at an address that others have been told of already.
    pub fn start_at(standby: &Standby, arguments: &[&str], address: SocketAddr) -> Self {
        let admin = own_address();
        let addresses = [format!("--listen={address}"), format!("--admin={admin}")];
        let arguments: Vec<_> =
            arguments.iter().map(|&argument| argument.to_owned()).chain(addresses).collect();
        let log = standby.path(format!("{}-{address}.log", arguments[0]));
        let child = spawn(standby, &arguments, &log);
        let mut server = Self { address, admin, arguments, standby: standby.clone(), log, child };
        server.wait_for_page("/healthz");
        server
    }

    /// Kills it if it runs, and starts it again.
    pub fn restart(&mut self) {
        self.kill();
        // A router's enclave outlives it by a moment, and would answer for its successor.
        wait_until("its address to close", || TcpStream::connect(self.admin).is_err());
        self.child = spawn(&self.standby, &self.arguments, &self.log);
        self.wait_for_page("/healthz");
    }

    pub fn wait_until_ready(&mut self) {
        self.wait_for_page("/readyz");
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// SIGKILL.
    pub fn kill(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }

    /// Sends `signal`, and waits for it to exit.
    pub fn stop(&mut self, with: Signal) -> ExitStatus {
        signal(self.pid(), with);
        self.wait()
    }

    /// Waits for it to exit.
    pub fn wait(&mut self) -> ExitStatus {
        wait_for("the server to exit", || self.child.try_wait().unwrap())
    }

    /// Its standard output and error so far, and those of its instances.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap()).into_owned()
    }

    /// A JSON page of its admin address.
    pub fn page(&self, path: &str) -> Value {
        serde_json::from_str(&http_get(self.admin, path).expect("the page is served")).unwrap()
    }

    /// The value of one series, written with its labels.
    pub fn metric(&self, series: &str) -> f64 {
        let page = http_get(self.admin, "/metrics").expect("metrics are served");
        let value = page.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
        value.map_or(f64::NAN, |value| value.parse().unwrap())
    }

    fn wait_for_page(&mut self, path: &str) {
        wait_until(path, || {
            assert!(self.child.try_wait().unwrap().is_none(), "the server exited");
            http_get(self.admin, path).is_some()
        });
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let started = Instant::now();
        // The second signal tells a server not to wait for its sessions.
        while matches!(self.child.try_wait(), Ok(None))
            && started.elapsed() < Duration::from_secs(10)
        {
            signal(self.pid(), Signal::TERM);
            std::thread::sleep(Duration::from_millis(10));
        }
        let _ = self.child.kill().and_then(|()| self.child.wait());
        if std::thread::panicking() {
            eprintln!("--- standby {}\n{}", self.arguments.join(" "), self.log());
        }
    }
}

fn spawn(standby: &Standby, arguments: &[String], log: &PathBuf) -> Child {
    let log = File::options().create(true).append(true).open(log).unwrap();
    let mut command = standby.command(&arguments.iter().map(String::as_str).collect::<Vec<_>>());
    command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap()
}

/// A free port on a random loopback address, where no other test will take it during a restart.
/// A system with only 127.0.0.1 gets a port there.
pub fn own_address() -> SocketAddr {
    let [a, b, c] = standby_proto::random_bytes().map(|byte| byte % 253 + 1);
    let listener = TcpListener::bind((Ipv4Addr::new(127, a, b, c), 0))
        .or_else(|_| TcpListener::bind("127.0.0.1:0"));
    listener.unwrap().local_addr().unwrap()
}

/// The body of a 200 reply.
pub fn http_get(address: SocketAddr, path: &str) -> Option<String> {
    let config = ureq::Agent::config_builder().timeout_global(Some(PATIENCE)).proxy(None);
    let reply = ureq::Agent::from(config.build()).get(format!("http://{address}{path}")).call();
    reply.ok()?.body_mut().read_to_string().ok()
}

/// Signals a process that the caller started, or that one of its servers did.
pub fn signal(pid: u32, signal: Signal) {
    let _ = kill_process(Pid::from_raw(pid as i32).unwrap(), signal);
}

/// A zombie is not running: in a container there may be nobody to reap an orphan.
pub fn is_running(pid: u32) -> bool {
    let state = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    test_kill_process(Pid::from_raw(pid as i32).unwrap()).is_ok() && !state.contains(") Z ")
}

/// Waits until the process has a child that is running, and returns that. It needs Linux.
pub fn child_of(pid: u32) -> u32 {
    let child = |entry: fs::DirEntry| {
        let stat = fs::read_to_string(entry.path().join("stat")).ok()?;
        let mut fields = stat.rsplit_once(") ")?.1.split(' ');
        let is_it = fields.next()? != "Z" && fields.next()?.parse() == Ok(pid);
        is_it.then(|| entry.file_name().to_str()?.parse().ok())?
    };
    wait_for("a child process", || fs::read_dir("/proc").unwrap().flatten().find_map(child))
}
