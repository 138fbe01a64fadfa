//! The router and the pool under pressure, with real instances behind them.

use std::{
    io::{Read, Write},
    net::{SocketAddr, TcpStream},
    thread,
};

use socket2::{Domain, Socket, Type};
use standby_client::Profile;
use standby_meter_client::{MeterSession, Selection};
use standby_testkit::{Cluster, Raw, Signal, is_running, signal, wait_for, wait_until};

use crate::{AVERAGE, bob, dev, readings, standby};

/// A connection from 127.0.0.2 that sends a hello for `user`, and then nothing.
fn stall(profile: &Profile, user: &str) -> TcpStream {
    let mut profile = profile.clone();
    profile.settings_mut().user = user.parse().unwrap();
    let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
    socket.bind(&SocketAddr::from(([127, 0, 0, 2], 0)).into()).unwrap();
    socket.connect(&profile.settings().address.parse::<SocketAddr>().unwrap().into()).unwrap();
    let mut stream = TcpStream::from(socket);
    Raw::tls(&profile).write_tls(&mut stream).unwrap();
    stream
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs a second loopback address")]
fn a_user_logs_in_ahead_of_five_hundred_stalled_strangers() {
    let dev = dev(&["--max=3"]);
    let profile = dev.profile("bob", "meter");
    let _strangers: Vec<_> =
        (0..500).map(|number| stall(&profile, &format!("nobody{number}"))).collect();
    let queued = || dev.server.page("/v1/status")["queued"].as_u64().unwrap();
    wait_until("the strangers to hold the pool", || {
        dev.pids("state", "reserved").len() == 6 && queued() == 494
    });

    let _session = Raw::logged_in(&profile);
    assert!(queued() > 480, "the user waited for the strangers to time out");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs a second loopback address")]
fn strangers_who_name_an_active_user_neither_lock_them_out_nor_keep_their_instance() {
    let dev = dev(&[]);
    let (profile, session) = (dev.profile("bob", "customer"), bob(&dev, "customer"));
    let pid = wait_for("bob's instance", || dev.pids("user", "bob").pop());
    let mut strangers: Vec<_> = (0..300).map(|_| stall(&profile, "bob")).collect();

    session.reconnect().get(AVERAGE).ok();
    bob(&dev, "meter").logout();
    session.logout();
    wait_until("the instance to end while strangers keep coming", || {
        strangers.remove(0);
        strangers.push(stall(&profile, "bob"));
        !is_running(pid)
    });
}

#[test]
fn a_burst_of_ten_times_the_cap_is_served_without_a_retry() {
    let dev = dev(&["--max=2"]);
    let users: Vec<_> = (0..40).map(|number| format!("user{number}")).collect();
    dev.add_users(&users.iter().map(String::as_str).collect::<Vec<_>>());
    thread::scope(|scope| {
        for profile in users.iter().map(|user| dev.profile(user, "customer")) {
            scope.spawn(move || {
                let mut session = Raw::logged_in(&profile);
                assert_eq!(session.get(AVERAGE).ok()["count"], 0);
                session.logout();
            });
        }
    });
}

#[test]
fn a_session_goes_on_through_another_router_and_after_all_of_them_restart() {
    let mut cluster = Cluster::start(standby(), &[&[], &[]]);
    cluster.add_users(&["bob"]);
    let mut second =
        cluster.start_router(&[cluster.wrappers[1].address, cluster.wrappers[0].address]);
    let mut through_second = cluster.profile("bob", "customer");
    through_second.settings_mut().address = second.address.to_string();
    let session = Raw::logged_in(&cluster.profile("bob", "customer"));

    cluster.router.kill();
    let mut moved = Raw::connect(&through_second);
    moved.token = session.token.clone();
    moved.post("/v1/metrics", &readings(0..2, 1.0)).ok();

    signal(second.pid(), Signal::TERM);
    wait_until("the router to stop accepting", || TcpStream::connect(second.address).is_err());
    assert_eq!(moved.get(AVERAGE).ok()["count"], 2);
    drop(moved);
    assert!(second.wait().success());

    cluster.router.restart();
    assert_eq!(session.reconnect().get(AVERAGE).ok()["count"], 2);
}

#[tokio::test]
async fn at_the_deadline_of_a_drain_the_client_goes_on_at_another_wrapper() {
    let mut cluster = Cluster::start(standby(), &[&["--drain=200ms"], &["--drain=200ms"]]);
    cluster.add_users(&["bob"]);
    let mut session = cluster.client("bob", "customer").login().await.unwrap();
    Raw::logged_in(&cluster.profile("bob", "meter")).post("/v1/metrics", &readings(0..2, 1.0)).ok();
    let has_bob = |wrapper: &&mut standby_testkit::Server| {
        wrapper.page("/v1/pool").to_string().contains("\"bob\"")
    };
    assert!(cluster.wrappers.iter_mut().find(has_bob).unwrap().stop(Signal::TERM).success());

    assert_eq!(session.average(&Selection::default()).await.unwrap().count, 2);
    assert!(session.retries() > 0);
}

#[test]
fn an_instance_answers_a_large_hello_in_records_of_any_size() {
    const HANDSHAKE: u8 = 22;
    const ALERT: u8 = 21;
    let dev = dev(&[]);
    for (size, record, answer) in
        [(60_000, 1, HANDSHAKE), (65_000, 100, HANDSHAKE), (65_536, 16_384, ALERT)]
    {
        let mut stream = TcpStream::connect(dev.server.address).unwrap();
        let hello = padded_hello(&dev.profile("bob", "meter"), size);
        let frame = |part: &[u8]| {
            [&[HANDSHAKE, 3, 1], &(part.len() as u16).to_be_bytes()[..], part].concat()
        };
        stream.write_all(&hello.chunks(record).flat_map(frame).collect::<Vec<_>>()).unwrap();
        let mut first = [0];
        stream.read_exact(&mut first).unwrap();
        assert_eq!(first, [answer], "{size} bytes in records of {record}");
    }
    let metrics = standby_testkit::http_get(dev.server.admin, "/metrics").unwrap();
    assert!(metrics.contains("standby_refusals_total{reason=\"unreachable\"} 0"));
}

/// A hello of `size` bytes, without its record, whose last extension is an unknown one.
fn padded_hello(profile: &Profile, size: usize) -> Vec<u8> {
    let mut hello = Vec::new();
    Raw::tls(profile).write_tls(&mut hello).unwrap();
    hello.drain(..5);
    let padding = (size - hello.len() - 4) as u16;
    hello.extend([0x7a, 0x7a].into_iter().chain(padding.to_be_bytes()));
    hello.resize(size, 0);
    // Past the random, the session id, the cipher suites and the compression methods.
    let suites = 39 + usize::from(hello[38]);
    let extensions = suites + 2 + usize::from(hello[suites + 1]) + 2;
    hello[extensions..][..2].copy_from_slice(&((size - extensions - 2) as u16).to_be_bytes());
    hello[1..4].copy_from_slice(&(size as u32 - 4).to_be_bytes()[1..]);
    hello
}
