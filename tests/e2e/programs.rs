//! Unmodified programs, behind the shield and without it.

mod data;
mod endings;
mod erasure;
mod files;
mod passthrough;
mod redis;
mod shield;
#[cfg(all(target_arch = "x86_64", target_os = "linux", target_env = "gnu"))]
mod vault;

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    path::{Path, PathBuf},
    process::Command,
    sync::OnceLock,
    time::Duration,
};

use rustls::{ClientConnection, StreamOwned};
use standby_client::Profile;
use standby_testkit::{Cluster, Dev, Outcome, Raw, Standby, wait_for, wait_until};

const OPTIONS: [&str; 1] = ["--program=notes.toml"];

/// Both commands note that they ran, wait while `hold-NAME` exists, and fail if `break-NAME` does.
const FILE: &str = r#"app = "notes"
[program]
command = ["{here}/stand-in", "{port}"]
[session]
login = '^in (?<user>.+)'
logout = '^out$'
[provision]
command = ["sh", "{here}/copy", "provision", "{user}", "{data}", "{dir}", "{here}"]
[deprovision]
command = ["sh", "{here}/copy", "deprovision", "{user}", "{dir}", "{data}", "{here}"]
"#;
const COPY: &str = r#"echo "$1 $2" >>"$5/ran"
while [ -e "$5/hold-$1" ]; do sleep 0.02; done
[ ! -e "$5/break-$1" ] || exit 7
[ ! -e "$3/note" ] || cp "$3/note" "$4/note"
"#;

/// A directory with the stand-in program and this `notes.toml`.
fn site(file: &str) -> Standby {
    let standby = crate::standby();
    std::os::unix::fs::symlink(stand_in(), standby.path("stand-in")).unwrap();
    fs::write(standby.path("copy"), COPY).unwrap();
    fs::write(standby.path("notes.toml"), file).unwrap();
    standby
}

fn stand_in() -> &'static Path {
    static BINARY: OnceLock<PathBuf> = OnceLock::new();
    BINARY.get_or_init(|| {
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/../testkit/examples/stand_in.rs");
        let binary = Path::new(env!("CARGO_TARGET_TMPDIR")).join("stand-in");
        Outcome::of(Command::new("rustc").args(["--edition=2024", source, "-o"]).arg(&binary)).ok();
        binary
    })
}

/// A `dev` with bob and eve.
fn dev(file: &str, options: &[&str]) -> Dev {
    let usual = ["--no-demo", "--wrappers=1", "--standby=1"];
    let dev = Dev::start(site(file), &[&OPTIONS[..], &usual, options].concat());
    dev.add_users(&["bob", "eve"]);
    dev
}

/// A deployment with bob and eve, whose wrappers share one directory.
fn cluster(file: &str, wrappers: usize) -> Cluster {
    let options = [&OPTIONS[..], &["--data=data", "--standby=1", "--drain=0s"]].concat();
    let cluster = Cluster::start_as("notes", site(file), &vec![&options[..]; wrappers]);
    cluster.add_users(&["bob", "eve"]);
    cluster
}

/// The commands that have begun, each with its user.
fn ran(standby: &Standby) -> Vec<String> {
    let text = fs::read_to_string(standby.path("ran")).unwrap_or_default();
    text.lines().map(str::to_owned).collect()
}

fn wait_for_status(dev: &Dev, words: &str) -> String {
    let status = || dev.standby.line(&format!("status --admin={}", dev.server.admin)).ok();
    wait_for(words, || Some(status()).filter(|status| status.contains(words)))
}

fn wait_until_gone(dev: &Dev, user: &str) {
    wait_until("the instance to end", || dev.pids("user", user).is_empty());
}

/// A connection to the stand-in.
struct Notes<S = StreamOwned<ClientConnection, TcpStream>>(BufReader<S>);

impl Notes {
    fn of(profile: &Profile) -> Self {
        Self(BufReader::new(StreamOwned::new(Raw::tls(profile), dial(profile))))
    }

    fn bob(dev: &Dev) -> Self {
        Self::of(&dev.profile("bob", "customer"))
    }
}

impl<S: Read + Write> Notes<S> {
    #[track_caller]
    fn ask(&mut self, line: &str) -> String {
        self.try_ask(line).expect("an answer")
    }

    fn try_ask(&mut self, line: &str) -> Option<String> {
        self.send(format!("{line}\n").as_bytes())?;
        self.answer()
    }

    fn send(&mut self, bytes: &[u8]) -> Option<()> {
        self.0.get_mut().write_all(bytes).and_then(|()| self.0.get_mut().flush()).ok()
    }

    fn answer(&mut self) -> Option<String> {
        let mut answer = String::new();
        let read = self.0.read_line(&mut answer);
        assert!(!matches!(&read, Err(error) if error.kind() == std::io::ErrorKind::WouldBlock));
        answer.strip_suffix('\n').map(str::to_owned)
    }

    fn pid(&mut self, line: &str) -> u32 {
        self.ask(line).parse().unwrap()
    }

    fn log_out(mut self) {
        self.ask("print in bob");
        self.ask("print out");
    }
}

fn dial(profile: &Profile) -> TcpStream {
    let socket = TcpStream::connect(&profile.settings().address).unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(90))).unwrap();
    socket
}

/// The first bytes of a handshake, which anybody can send.
fn hello(profile: &Profile) -> Vec<u8> {
    let mut hello = Vec::new();
    Raw::tls(profile).write_tls(&mut hello).unwrap();
    hello
}
