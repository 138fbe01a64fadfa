//! How many head updates a second each back end of the authority takes.

use std::{
    any::Any,
    collections::HashMap,
    net::SocketAddr,
    time::{Duration, Instant},
};

use standby_testkit::{Cluster, Etcd, Server, StandIn, Standby};

use crate::{
    bench::{Bench, mean, median},
    binaries,
    cell::Cell,
    process,
    report::{Report, Target},
    site::side_by_side,
};

/// Prepares one user's work, which is not timed.
type Prepare = for<'a> fn(&'a Standby, &'a [SocketAddr], &'a str) -> Operation<'a>;
pub(super) type Operation<'a> = Box<dyn FnMut() + Send + 'a>;

struct BackEnd {
    name: &'static str,
    standby: Standby,
    addresses: Vec<SocketAddr>,
    /// The authority's, and etcd's.
    pids: [Vec<u32>; 2],
    _servers: Box<dyn Any>,
}

pub(super) fn run(bench: &Bench, report: &mut Report) {
    report.section(
        "Head updates",
        "**Stand-ins** for instances call real authorities, each for a user of its own. An update \
         is one durable swap of a head. A session is all that a meter's push asks of the \
         authority: a handshake, an admission, a login, one update and a release. etcd has three \
         members over TLS behind two replicas, and the group has three members, **all on this machine \
         and its one disk**. The group's updates wait for a second member's memory, and for no disk.",
    );
    let (most, rounds) = (bench.pick(3, 32, 32), bench.pick(1, 3, 5));
    let users: Vec<_> = (0..most).map(|n| format!("user-{n}")).collect();
    let mut back_ends = vec![BackEnd::start(bench, &users, None), BackEnd::group(bench, &users)];
    match binaries::installed("etcd") {
        Some(_) => back_ends.push(BackEnd::start(bench, &users, Some(Etcd::start(3, &[])))),
        None => report.skipped("etcd", "it is not on the PATH"),
    }
    let (mut rows, mut rates) = (Vec::new(), HashMap::new());
    let loads: [(_, Prepare, _); 3] =
        [("update", updates, 1), ("update", updates, most), ("session", sessions, most)];
    for (operation, prepare, at_once) in loads {
        let mut figures = vec![Vec::new(); back_ends.len()];
        for _ in 0..rounds {
            for (back_end, figures) in back_ends.iter().zip(&mut figures) {
                figures.push(back_end.measure(
                    prepare,
                    &users[..at_once],
                    bench.seconds(0.1, 0.4, 10.),
                ));
            }
        }
        for (back_end, figures) in back_ends.iter().zip(figures) {
            let [rate, time, own, etcd] =
                [0, 1, 2, 3].map(|n| median(figures.iter().map(|round| round[n])));
            rates.insert((back_end.name, operation), rate);
            rows.push(row![back_end.name, operation, at_once, rate, time, own, etcd]);
        }
    }
    let header = "State|Operation|At once|A second|Mean ms|Authority's CPU ms|etcd's CPU ms";
    report.table("heads", header, &rows);
    let rate = |name, operation| rates.get(&(name, operation)).copied().unwrap_or(f64::NAN);
    report.say(&format!(
        "ReplicaTEE reports 9,800 updates a second on three machines. The group made {} on the {} \
         cores that its three members and the stand-ins shared.",
        rate("group", "update").text(),
        std::thread::available_parallelism().map_or(1, usize::from)
    ));
    let ratio = rate("group", "session") / rate("etcd", "session");
    report.target("Group: sessions a second, times etcd's", ratio, Target::AtLeast(3.0));
}

impl BackEnd {
    fn start(bench: &Bench, users: &[String], etcd: Option<Etcd>) -> Self {
        let mut cluster = Cluster::start(Standby::new(&bench.build.standby), &[&["--standby=0"]]);
        cluster.add_users(&users.iter().map(String::as_str).collect::<Vec<_>>());
        StandIn::allow(&cluster, 10_000);
        let replica = etcd.as_ref().map(|etcd| {
            cluster.move_to(etcd);
            cluster.start_replica()
        });
        let replicas = || replica.iter().chain([&cluster.authority]);
        Self {
            name: if etcd.is_some() { "etcd" } else { "SQLite" },
            standby: cluster.standby.clone(),
            addresses: replicas().map(|replica| replica.address).collect(),
            pids: [
                replicas().map(Server::pid).collect(),
                etcd.iter().flat_map(Etcd::pids).collect(),
            ],
            _servers: Box::new((cluster, replica, etcd)),
        }
    }

    fn group(bench: &Bench, users: &[String]) -> Self {
        let group = super::group::for_stand_ins(bench, users);
        let own = (0..3).flat_map(|place| [group.pid(place), group.hosts[place].pid()]).collect();
        let (standby, addresses) = (group.standby.clone(), group.addresses());
        Self {
            name: "group",
            standby,
            addresses,
            pids: [own, Vec::new()],
            _servers: Box::new(group),
        }
    }

    /// Operations a second, and for each its time and the CPU of the authority and of etcd.
    fn measure(&self, prepare: Prepare, users: &[String], length: Duration) -> [f64; 4] {
        let Self { standby, addresses, pids, .. } = self;
        let cpu = || pids.each_ref().map(|pids| process::total(pids, process::cpu));
        let operations = side_by_side(users, |user| prepare(standby, addresses, user));
        let (before, began) = (cpu(), Instant::now());
        let times = side_by_side(operations, |operation| repeat(began + length, operation));
        let (times, took, after) = (times.concat(), began.elapsed(), cpu());
        let count = times.len() as f64;
        let each = |n: usize| (after[n] - before[n]).abs() * 1e3 / count;
        [count / took.as_secs_f64(), mean(times), each(0), each(1)]
    }
}

/// A swap fails the run unless the one before it is still the head.
pub(super) fn updates<'a>(
    standby: &'a Standby,
    replicas: &'a [SocketAddr],
    user: &'a str,
) -> Operation<'a> {
    let mut instance = StandIn::new(standby, replicas);
    assert!(instance.admit());
    let mut head = instance.login(user);
    Box::new(move || head = instance.swap(head))
}

pub(super) fn sessions<'a>(
    standby: &'a Standby,
    replicas: &'a [SocketAddr],
    user: &'a str,
) -> Operation<'a> {
    let mut last = None;
    Box::new(move || {
        let mut instance = StandIn::new(standby, replicas);
        assert!(instance.admit());
        let head = instance.login(user);
        assert!(last.is_none_or(|last| last == head), "an acknowledged update is lost");
        last = Some(instance.swap(head));
        instance.release();
    })
}

/// At least once.
fn repeat(until: Instant, mut operation: impl FnMut()) -> Vec<f64> {
    let mut times = Vec::new();
    while times.is_empty() || Instant::now() < until {
        let began = Instant::now();
        operation();
        times.push(began.elapsed().as_secs_f64() * 1e3);
    }
    times
}
