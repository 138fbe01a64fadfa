//! Replicas of the authority over etcd.

use std::{
    fs, io,
    net::{Shutdown, SocketAddr, TcpListener, TcpStream},
    process::Command,
    sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    thread,
};

use standby_testkit::{Cluster, Etcd, Raw, Server, Signal, StandIn, Standby, http_get, wait_until};

use super::visitor::{METRICS, Visitor, Writer};
use crate::{AVERAGE, readings, standby};

const CAP: usize = 3;

/// Two processes on one machine can share the file, which is enough for what their callers do.
#[test]
fn a_session_outlives_its_replica_behind_one_balanced_address() {
    let mut cluster = Cluster::start(standby(), &[&[]]);
    cluster.add_users(&["bob"]);
    let mut doomed = cluster.start_replica();
    let balanced = format!("--authority={}", balance([doomed.address, cluster.authority.address]));
    cluster.wrappers[0].arguments[1].clone_from(&balanced);
    cluster.wrappers[0].restart();
    let mut bob = Raw::logged_in(&cluster.profile("bob", "customer"));
    doomed.kill();
    bob.post(METRICS, &readings(0..10, 1.0)).ok();
    let swaps = r#"standby_authority_requests_total{request="swap_head",outcome="ok"}"#;
    assert_eq!(cluster.authority.metric(swaps), 1.0);
    assert!(
        cluster.standby.line(&format!("lease list --dir=keys {balanced}")).ok().contains("bob")
    );
}

#[test]
#[ignore = "needs etcd on the PATH"]
fn killing_a_replica_and_etcds_leader_under_load_loses_nothing_and_logins_go_on() {
    let mut etcd = Etcd::start(3, &[]);
    let mut cluster = Cluster::start(standby(), &[&[]]);
    cluster.move_to(&etcd);
    let mut doomed = cluster.start_replica();
    let replicas = [cluster.authority.address, doomed.address];
    cluster.wrappers[0].stop(Signal::TERM);
    cluster.wrappers[0].arguments.push(format!("--authority={}", doomed.address));
    cluster.wrappers[0].restart();
    StandIn::allow(&cluster, CAP);
    let (busy, late) = (["ann", "bob", "cat"], ["dan", "eve"]);
    cluster.add_users(&[&busy[..], &late, &["own"]].concat());

    let mut own = StandIn::new(&cluster.standby, &replicas);
    assert!(own.admit());
    let mut head = own.login("own");
    let writers = busy.map(|user| Writer::start(cluster.profile(user, "meter")));
    let race = Race::default();
    thread::scope(|scope| {
        let _stop = Stop(&race.over);
        for _ in 0..CAP + 1 {
            scope.spawn(|| race.run(&cluster.standby, &replicas));
        }
        let mut progress = || {
            writers.iter().for_each(|writer| _ = writer.progress());
            race.progress();
            head = own.swap(head);
        };
        progress();
        doomed.kill();
        etcd.kill_leader();
        progress();
        for user in late {
            Visitor::new(cluster.profile(user, "customer")).write(0..10, 2.0);
        }
    });
    let acknowledged = writers.map(Writer::stop);

    // Only what etcd holds is left: no instance, and no memory of the surviving replica's.
    cluster.wrappers[0].restart();
    cluster.authority.restart();
    for (user, count) in busy.into_iter().zip(acknowledged).chain(late.map(|user| (user, 10))) {
        assert_eq!(Visitor::new(cluster.profile(user, "customer")).average().0, count, "{user}");
    }
    assert_eq!(own.login("own"), head);
    let admitted = (0..CAP + 1).filter(|_| StandIn::new(&cluster.standby, &replicas).admit());
    assert_eq!(admitted.count(), CAP - 1, "the count of leases has drifted");
    let both = format!("--authority={},{}", replicas[1], replicas[0]);
    let leases = cluster.standby.line(&format!("lease list --dir=keys {both}")).ok();
    assert_eq!(leases.matches(StandIn::APP).count(), CAP);
}

#[test]
#[ignore = "needs etcd on the PATH"]
fn a_replica_that_has_lost_etcd_is_not_ready_and_sends_its_callers_to_another() {
    let (etcd, lost) = (Etcd::start(1, &[]), Etcd::start(1, &[]));
    let mut cluster = Cluster::start(standby(), &[&[]]);
    cluster.move_to(&etcd);
    StandIn::allow(&cluster, 100);
    let options =
        [vec!["authority".into(), "--dir=keys/authority".into()], lost.options()].concat();
    let mut cut_off =
        Server::start(&cluster.standby, &options.iter().map(String::as_str).collect::<Vec<_>>());
    cut_off.wait_until_ready();
    drop(lost);
    wait_until("the replica to notice", || http_get(cut_off.admin, "/readyz").is_none());
    // Each begins at a replica of its own choice.
    let replicas = [cut_off.address, cluster.authority.address];
    wait_until("a caller to meet it", || {
        assert!(StandIn::new(&cluster.standby, &replicas).admit());
        cut_off.metric(r#"standby_authority_requests_total{request="admit",outcome="failed"}"#) > 0.
    });
    assert_eq!(cut_off.metric("standby_authority_state_up"), 0.0);
}

#[test]
#[ignore = "needs etcd on the PATH"]
fn moved_state_is_whole_and_unreadable_in_etcd_and_refused_if_altered_or_swapped() {
    let etcd = Etcd::start(1, &[]);
    let mut cluster = Cluster::start(standby(), &[&[]]);
    let users = ["household-one", "household-two"];
    cluster.add_users(&[users[0], users[1], "household-gone"]);
    let visitor = |cluster: &Cluster, user| Visitor::new(cluster.profile(user, "customer"));
    visitor(&cluster, users[0]).write(0..10, 1.0);
    visitor(&cluster, users[1]).write(0..20, 2.0);
    cluster.owner("user revoke household-gone").ok();
    cluster.move_to(&etcd);
    assert_eq!(visitor(&cluster, users[1]).average(), (20, 2.0));
    visitor(&cluster, "household-gone").persist("GET", AVERAGE, "").expect_error(403, "forbidden");
    let authority = "authority --dir=keys/authority --listen=127.0.0.1:0 --admin=127.0.0.1:0";
    cluster.standby.line(authority).fails_with("moved to etcd");
    let again = format!("{authority} --move-to-etcd {}", etcd.options().join(" "));
    cluster.standby.line(&again).fails_with("already holds");

    let policy = fs::read_to_string(cluster.standby.path("keys/policy.toml")).unwrap();
    let secret = &policy.split_once("{ 1 = \"").unwrap().1[..64];
    let on_disk = |text| {
        let grep = Command::new("grep").args(["-rqF", text]).arg(etcd.path("m0")).status();
        grep.unwrap().success()
    };
    assert!(on_disk("/standby/head/"));
    for text in [secret, "household-", Cluster::DOMAIN, "expires", "Database"] {
        assert!(!on_disk(text), "{text}");
    }

    let heads: Vec<_> = etcd.keys().into_iter().filter(|key| key.contains("/head/")).collect();
    let values: Vec<_> = heads.iter().map(|key| etcd.get(key)).collect();
    let swapped: Vec<_> = values.iter().rev().cloned().collect();
    let mut altered = values.clone();
    altered.iter_mut().for_each(|value| value[40] ^= 1);
    let damaged = r#"standby_authority_state_failures_total{kind="damaged"}"#;
    for forged in [swapped, altered] {
        let before = cluster.authority.metric(damaged);
        heads.iter().zip(&forged).for_each(|(key, value)| etcd.put(key, value));
        let answer = visitor(&cluster, users[0]).attempt("GET", AVERAGE, "");
        answer.unwrap().expect_error(503, "unavailable");
        assert!(cluster.authority.metric(damaged) > before);
    }
    heads.iter().zip(&values).for_each(|(key, value)| etcd.put(key, value));
    assert_eq!(visitor(&cluster, users[0]).average(), (10, 1.0));
}

/// Passes each connection to the first of `replicas` that takes it.
fn balance(replicas: [SocketAddr; 2]) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let pass = |from: &TcpStream, to: &TcpStream| {
        let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
        thread::spawn(move || {
            _ = io::copy(&mut from, &mut to);
            _ = to.shutdown(Shutdown::Both);
        });
    };
    thread::spawn(move || {
        for caller in listener.incoming().flatten() {
            if let Ok(replica) = TcpStream::connect(&replicas[..]) {
                pass(&caller, &replica);
                pass(&replica, &caller);
            }
        }
    });
    address
}

/// Stand-ins that compete for the leases which the test's own leaves over.
#[derive(Default)]
struct Race {
    held: AtomicUsize,
    granted: AtomicUsize,
    refused: AtomicUsize,
    over: AtomicBool,
}

impl Race {
    fn run(&self, standby: &Standby, replicas: &[SocketAddr]) {
        while !self.over.load(SeqCst) {
            let mut racer = StandIn::new(standby, replicas);
            if !racer.admit() {
                self.refused.fetch_add(1, SeqCst);
                continue;
            }
            assert!(self.held.fetch_add(1, SeqCst) < CAP - 1, "the cap does not hold");
            let refused = self.refused.load(SeqCst);
            let is_full = || self.refused.load(SeqCst) > refused || self.over.load(SeqCst);
            wait_until("another to be refused", is_full);
            self.held.fetch_sub(1, SeqCst);
            racer.release();
            self.granted.fetch_add(1, SeqCst);
        }
    }

    fn progress(&self) {
        let goal = self.granted.load(SeqCst) + 10;
        wait_until("more admissions", || self.granted.load(SeqCst) >= goal);
    }
}

/// Ends the race even if the test fails.
struct Stop<'a>(&'a AtomicBool);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}
