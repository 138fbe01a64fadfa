//! The authority as a group: what a login pays for it, and how soon it mends.

mod accounts;

use std::{
    sync::atomic::{AtomicBool, Ordering::SeqCst},
    thread,
    time::{Duration, Instant},
};

use standby_load::{Latencies, Operation as Step, Visit, Work};
use standby_testkit::{
    Cluster, Group, Signal, StandIn, Standby, is_running, own_address, signal, wait_until,
};

use super::heads::{Operation, sessions, updates};
use crate::{
    bench::{Bench, median},
    process,
    report::{Report, Target},
    site::{Site, Start},
};

pub(super) fn run(bench: &Bench, report: &mut Report) {
    report.section(
        "The authority as a group",
        "Three members, each a native process in simulation mode, **all on this machine**. Real \
         sessions take turns between a `dev` with SQLite and one with the group. An instance calls \
         whichever member it drew, so two logins in three pass through a follower.",
    );
    logins(bench, report);
    failover(bench, report);
    growth(bench, report);
}

pub(super) fn for_stand_ins(bench: &Bench, users: &[String]) -> Group {
    let group = Group::start(Standby::new(&bench.build.standby), &[]);
    group.add_users(&Vec::from_iter(users.iter().map(String::as_str)));
    group.rewrite_policy("[apps.meter]", &StandIn::entry(10_000));
    group.owner("policy upload").ok();
    group
}

fn logins(bench: &Bench, report: &mut Report) {
    let (users, rounds) = bench.pick((2, 1), (10, 6), (10, 100));
    let sites = ["--standby=10", "--standby=10 --authority-members=3"].map(|options| {
        let site = Site::start(bench, Start::Modelled, users, options);
        site.prepare(users);
        site.settle();
        site
    });
    let (mut samples, mut random) = ([Vec::new(), Vec::new()], fastrand::Rng::with_seed(1));
    for _ in 0..rounds {
        let visits = Vec::from_iter((0..users).map(|user| Visit {
            user,
            at: Duration::from_millis(user as u64 * 70 + random.u64(..30)),
            stay: Duration::from_millis(30),
            work: Work::Customer { interval: Duration::from_millis(10), write_ratio: 0.5 },
        }));
        for (site, samples) in sites.iter().zip(&mut samples) {
            samples.extend(site.run(&visits).samples);
            site.settle();
        }
    }
    sites.iter().for_each(Site::verify);
    let times = |step: Step, percent| {
        let of = |all: &Vec<_>| {
            Latencies::from_iter(
                all.iter().filter(|it: &&standby_load::Sample| it.operation == step),
            )
        };
        samples.each_ref().map(|all| of(all).millis(percent))
    };
    let rows = [Step::Login, Step::QueryAvg, Step::Write].map(|step| {
        let ([sqlite, group], [sqlite_tail, group_tail]) = (times(step, 50), times(step, 99));
        row![step.to_string(), sqlite, group, sqlite_tail, group_tail]
    });
    report.table(
        "group-login",
        "Operation|SQLite p50 ms|Group p50 ms|SQLite p99 ms|Group p99 ms",
        &rows,
    );
    let [sqlite, group] = times(Step::Login, 50);
    report.target("Group: LOGIN p50, times that over SQLite", group / sqlite, Target::AtMost(1.25));
}

fn failover(bench: &Bench, report: &mut Report) {
    let group = for_stand_ins(bench, &["user".into()]);
    let addresses = group.addresses();
    let rounds = Vec::from_iter((0..bench.pick(1, 3, 20)).map(|_| {
        let (leader, update) = (group.await_whole(), updates(&group.standby, &addresses, "user"));
        let (whole, times) = beside(vec![update], || replace(&group, leader));
        [times.into_iter().fold(0.0, f64::max), whole]
    }));
    let worst = |at: usize| rounds.iter().map(|it| it[at]).fold(0.0, f64::max);
    let usual = |at: usize| median(rounds.iter().map(|it| it[at]));
    report.say("The leader is killed while a **stand-in** swaps its head without a pause.");
    let header =
        "Kills|Longest wait for a swap: median s|Worst s|Three voters again: median s|Worst s";
    report.table(
        "group-failover",
        header,
        &[row![rounds.len(), usual(0), worst(0), usual(1), worst(1)]],
    );
    report.target(
        "Group: seconds unserved after losing the leader, at worst",
        worst(0),
        Target::AtMost(3.0),
    );
}

fn growth(bench: &Bench, report: &mut Report) {
    let count = bench.pick(2_000, 1_000_000, 1_000_000);
    let users = ["user-a", "user-b", "user-c", "user-d"];
    let mut cluster = Cluster::start(Standby::new(&bench.build.standby), &[&["--standby=0"]]);
    cluster.add_users(&users);
    StandIn::allow(&cluster, 10_000);
    cluster.authority.stop(Signal::TERM);
    accounts::add(&cluster.standby.path("keys/authority/state.db"), count);
    let group =
        Group::blank(cluster.standby.clone(), [(); 3].map(|()| own_address()), |_| Vec::new());
    let began = Instant::now();
    group.owner("group provision --state=keys/authority/state.db").ok();
    let (moved, addresses, leader) =
        (began.elapsed().as_secs_f64(), group.addresses(), group.await_whole());
    let peak =
        || (0..3).map(|place| process::peak(group.pid(place))).fold(f64::NAN, f64::max) / 1e6;
    let before = peak();
    let work = users.map(|user| sessions(&group.standby, &addresses, user));
    let (caught_up, times) = beside(work.into(), || replace(&group, (leader + 1) % 3));
    let (peak, records) =
        (peak().max(before), group.members()[leader]["record_bytes"].as_f64().unwrap());
    report.say(
        "**Made-up accounts**, each with a head, two enrolments and their part of the audit log, are \
         moved in from SQLite. A follower is then killed while four stand-ins run whole sessions. The \
         memory is the most that any member ever had resident, with its code, the move and a checkpoint.",
    );
    let slowest = times.iter().copied().fold(0.0, f64::max);
    let header = "Accounts|The move s|Records MB|A member's peak MB|A new member votes after s|Sessions meanwhile|The slowest s";
    report.table(
        "group-growth",
        header,
        &[row![count, moved, records / 1e6, peak, caught_up, times.len(), slowest]],
    );
    report.target("Group: a member's MB with a million accounts", peak, Target::AtMost(256.0));
    report.target("Group: seconds until a new member has them", caught_up, Target::AtMost(30.0));
}

/// Kills a member, and returns the seconds until another has its seat.
fn replace(group: &Group, place: usize) -> f64 {
    let (pid, began) = (group.pid(place), Instant::now());
    signal(pid, Signal::KILL);
    wait_until("it to end", || !is_running(pid));
    group.await_whole();
    began.elapsed().as_secs_f64()
}

/// Repeats each operation for as long as `event` takes. Also returns the seconds of each run.
fn beside<T>(operations: Vec<Operation>, event: impl FnOnce() -> T) -> (T, Vec<f64>) {
    let is_over = &AtomicBool::new(false);
    thread::scope(|scope| {
        let repeat = |mut operation: Operation| {
            let mut times = Vec::new();
            while times.is_empty() || !is_over.load(SeqCst) {
                let began = Instant::now();
                operation();
                times.push(began.elapsed().as_secs_f64());
            }
            times
        };
        let threads =
            Vec::from_iter(operations.into_iter().map(|it| scope.spawn(move || repeat(it))));
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(event));
        is_over.store(true, SeqCst);
        (outcome.unwrap(), threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect())
    })
}
