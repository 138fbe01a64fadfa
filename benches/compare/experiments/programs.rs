//! Redis with the shield inside it, beside Redis behind stunnel and Redis with its own TLS.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::{SocketAddr, TcpStream},
    path::Path,
    process::{Command, Stdio},
    time::Instant,
};

use rustls::{ClientConnection, StreamOwned};
use standby_client::Profile;
use standby_testkit::{Dev, Outcome, Raw, Standby, own_address, wait_until};

use crate::{
    bench::{Bench, Length, median},
    binaries::{installed, workspace},
    estimate::Estimate,
    process::Running,
    report::{Report, Target},
};

const MANY: u32 = 50;
const VALUE_BYTES: usize = 1000;

struct Contender {
    name: String,
    address: SocketAddr,
    /// `None` for no TLS.
    profile: Option<Profile>,
}

pub(super) fn run(bench: &Bench, report: &mut Report) {
    let (rounds, each) = (bench.pick(1, 3, 15), bench.pick(4, 600, 2000));
    report.section(
        "An unmodified Redis",
        &format!(
            "`redis-benchmark` sends {each} commands on each connection, in {rounds} alternating \
             rounds, with {MANY} clients and with one. The figures are medians, in thousands of \
             commands a second."
        ),
    );
    if let Some(missing) =
        ["redis-server", "redis-benchmark", "stunnel4"].iter().find(|it| installed(it).is_none())
    {
        return report.skipped("Redis", &format!("`{missing}` is not on the PATH"));
    }
    let gramine = installed("gramine-direct").filter(|_| bench.length != Length::Default);
    let gramine = gramine.map(|_| "gramine-direct");
    let launchers = Vec::from_iter(["native"].into_iter().chain(gramine));
    for (sync, commands) in [("always", &["SET", "GET"][..]), ("everysec", &["SET"])] {
        report.say(&format!("With `appendfsync {sync}` on every side:"));
        throughput(bench, report, &launchers, (sync, commands), (rounds, each));
    }

    report.say("From a connection to the first answer, in ms, with random values of 1,000 bytes:");
    let sizes = bench.pick([1, 2, 3], [1000, 10_000, 50_000], [1000, 10_000, 50_000]);
    let rows = launchers.iter().map(|launcher| {
        let [a, b, c] = logins(&shielded(bench, launcher, "always"), sizes, rounds);
        row![*launcher, a, b, c]
    });
    report.table("redis-logins", "Launcher|1 MB|10 MB|50 MB", &Vec::from_iter(rows));
}

fn throughput(
    bench: &Bench,
    report: &mut Report,
    launchers: &[&str],
    (sync, commands): (&str, &[&str]),
    (rounds, each): (u32, u32),
) {
    let devs = Vec::from_iter(launchers.iter().map(|launcher| shielded(bench, launcher, sync)));
    let (_peers, mut contenders) = peers(&devs[0], sync);
    contenders.extend(launchers.iter().zip(&devs).map(|(launcher, dev)| Contender {
        name: format!("Standby, {launcher}"),
        address: dev.server.address,
        profile: Some(dev.profile("bob", "customer")),
    }));
    // So that no round pays for a login.
    let _held = Vec::from_iter(devs.iter().map(|dev| Redis::open(&dev.profile("bob", "customer"))));
    let cases = [MANY, 1].map(|clients| commands.iter().map(move |command| (*command, clients)));
    let cases = Vec::from_iter(cases.into_iter().flatten());
    let mut rates = vec![vec![Vec::new(); cases.len()]; contenders.len()];
    for _ in 0..rounds {
        for (case, &(command, clients)) in cases.iter().enumerate() {
            for (contender, rates) in contenders.iter().zip(&mut rates) {
                rates[case].push(contender.rate(command, clients, each));
            }
        }
    }
    let [_, stunnel, own, ours, ..] = &rates[..] else { unreachable!("there are four at least") };
    for (case, command) in commands.iter().enumerate() {
        for (peer, theirs, least) in [("stunnel", stunnel, 1.0), ("its own TLS", own, 0.7)] {
            let ratio = Estimate::of(&Vec::from_iter(0..rounds as usize), |drawn| {
                let rate = |of: &[Vec<f64>]| median(drawn.iter().map(|round| of[case][**round]));
                rate(ours) / rate(theirs)
            });
            let what = format!("Redis's {command}, {MANY} clients, `{sync}`: Standby over {peer}");
            report.target(&what, ratio, Target::AtLeast(least));
        }
    }
    let rates =
        Vec::from_iter(rates.into_iter().map(|it| Vec::from_iter(it.into_iter().map(median))));
    let row = |(it, rates): (&Contender, &Vec<f64>)| {
        [it.name.clone()].into_iter().chain(rates.iter().flat_map(|rate| row![*rate])).collect()
    };
    let header: String =
        cases.iter().map(|(command, clients)| format!("|{command} × {clients}")).collect();
    let rows = Vec::from_iter(contenders.iter().zip(&rates).map(row));
    report.table(&format!("redis-{sync}"), &format!("Server{header}"), &rows);
}

/// The example, with sessions that end soon after their last connection.
fn shielded(bench: &Bench, launcher: &str, sync: &str) -> Dev {
    let standby = Standby::new(&bench.build.standby);
    let example = fs::read_to_string(workspace().join("examples/redis/vault.toml")).unwrap();
    let example = example.replace("appendfsync always", &format!("appendfsync {sync}"));
    fs::write(standby.path("vault.toml"), example.replace("\"10s\"", "\"100ms\"")).unwrap();
    let options = [
        "--program=vault.toml",
        "--launcher",
        launcher,
        "--no-demo",
        "--wrappers=1",
        "--standby=1",
        "--idle-timeout=1h",
        "--session-ttl=1h",
    ];
    let dev = Dev::start(standby, &options);
    dev.add_users(&["bob", "eve"]);
    dev
}

/// With no TLS, behind stunnel, and with its own. They use the same disk, and ask for bob's certificate.
fn peers(dev: &Dev, sync: &str) -> ([Running; 3], Vec<Contender>) {
    let (home, [plain, tunnel, own]) = (dev.standby.path(""), [(); 3].map(|()| own_address()));
    let identity = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
    let pem = identity.cert.pem() + &identity.signing_key.serialize_pem();
    let (server, clients) = ("server.pem", ".standby/trust/clients.pem");
    let stunnel = format!(
        "foreground = quiet\npid =\nsyslog = no\nsocket = l:TCP_NODELAY=1\nsocket = r:TCP_NODELAY=1\n[redis]\n\
         accept = {tunnel}\nconnect = {plain}\ncert = {server}\nCAfile = {clients}\nverifyChain = yes\n"
    );
    fs::write(home.join(server), pem).and(fs::write(home.join("stunnel.conf"), stunnel)).unwrap();
    let redis = |name: &str, at: SocketAddr, rest: String| {
        let durable =
            format!("--appendonly yes --appendfsync {sync} --auto-aof-rewrite-percentage 0 --save");
        let words = format!("--bind {} --appenddirname {name} {rest} {durable}", at.ip());
        start(&home, "redis-server", words.split(' ').chain([""]), at)
    };
    let tls =
        format!("--tls-cert-file {server} --tls-key-file {server} --tls-ca-cert-file {clients}");
    let running = [
        redis("plain", plain, format!("--port {}", plain.port())),
        start(&home, "stunnel4", ["stunnel.conf"], tunnel),
        redis("own", own, format!("--port 0 --tls-port {} {tls}", own.port())),
    ];
    let profile = Some(dev.profile("bob", "customer"));
    let named = [
        ("No TLS", plain, None),
        ("Behind stunnel", tunnel, profile.clone()),
        ("Its own TLS", own, profile),
    ];
    (
        running,
        named
            .map(|(name, address, profile)| Contender { name: name.into(), address, profile })
            .into(),
    )
}

fn start<'a>(
    home: &Path,
    program: &str,
    words: impl IntoIterator<Item = &'a str>,
    at: SocketAddr,
) -> Running {
    let mut command = Command::new(installed(program).unwrap());
    let running =
        Running(command.args(words).current_dir(home).stdout(Stdio::null()).spawn().unwrap());
    wait_until(program, || TcpStream::connect(at).is_ok());
    running
}

impl Contender {
    fn rate(&self, command: &str, clients: u32, each: u32) -> f64 {
        let (mut benchmark, at) = (Command::new("redis-benchmark"), self.address);
        let words = format!(
            "--csv -t {command} -c {clients} -n {} -h {} -p {}",
            clients * each,
            at.ip(),
            at.port()
        );
        if let Some(profile) = &self.profile {
            benchmark.args([
                "--tls",
                "--insecure",
                "--cert",
                "cert.pem",
                "--key",
                "key.pem",
                "--sni",
                &profile.host(),
            ]);
            benchmark.current_dir(profile.dir());
        }
        let table = Outcome::of(benchmark.args(words.split(' '))).ok();
        let row =
            csv::Reader::from_reader(table.as_bytes()).into_records().next().unwrap().unwrap();
        row[1].parse::<f64>().unwrap() / 1e3
    }
}

/// The median at each number of keys. Each login finds a spare ready.
fn logins(dev: &Dev, sizes: [usize; 3], rounds: u32) -> [f64; 3] {
    let (profile, mut keys) = (dev.profile("eve", "customer"), 0);
    sizes.map(|size| {
        let mut redis = Redis::open(&profile);
        while keys < size {
            let value = || String::from_iter((0..VALUE_BYTES).map(|_| fastrand::alphanumeric()));
            let pairs: String =
                (keys..size.min(keys + 50)).map(|key| format!(" {key} {}", value())).collect();
            assert_eq!(redis.ask(&format!("MSET{pairs}")), "+OK");
            keys = size.min(keys + 50);
        }
        drop(redis);
        median((0..rounds).map(|_| {
            wait_until("a spare, and no session", || {
                dev.instances().iter().all(|it| it["state"] == "ready")
            });
            let began = Instant::now();
            let mut redis = Redis::open(&profile);
            let took = began.elapsed().as_secs_f64() * 1e3;
            assert_eq!(redis.ask("DBSIZE"), format!(":{size}"));
            took
        }))
    })
}

struct Redis(BufReader<StreamOwned<ClientConnection, TcpStream>>);

impl Redis {
    /// Returns once it has answered.
    fn open(profile: &Profile) -> Self {
        let socket = TcpStream::connect(&profile.settings().address).unwrap();
        socket.set_nodelay(true).unwrap();
        let mut redis = Self(BufReader::new(StreamOwned::new(Raw::tls(profile), socket)));
        assert_eq!(redis.ask("PING"), "+PONG");
        redis
    }

    fn ask(&mut self, command: &str) -> String {
        let mut line = String::new();
        self.0.get_mut().write_all(format!("{command}\r\n").as_bytes()).unwrap();
        self.0.read_line(&mut line).unwrap();
        line.trim_end().into()
    }
}
