//! Processes that start, serve, fail, hang and end.

use std::{net::Ipv4Addr, process::Command, sync::Arc, time::Duration};

use rustix::process::{
    Pid, Signal, WaitId, WaitIdOptions, getpgid, kill_process, test_kill_process, waitid,
};
use standby_channel::Error::Refused;
use standby_proto::{Secret, pool::PoolProtocol};
use standby_routing_core::Strategy;
use standby_wrapper::{Config, Error, State, Wrapper};
use tokio::net::{TcpListener, TcpStream};

use crate::support::*;

fn pid(id: u32) -> Pid {
    Pid::from_raw(id as i32).unwrap()
}

#[tokio::test]
async fn a_login_takes_a_ready_process_and_its_logout_ends_it() {
    let rig = Rig::new(Strategy::Standby, 2, 8).await;
    eventually("the pool is full", || rig.pids(State::Ready).len() == 2).await;
    let ready = rig.pids(State::Ready);
    let mut alice = rig.log_in("alice").await;
    assert!(ready.contains(&alice.pid) && rig.wrapper.is_serving());
    assert_eq!(getpgid(Some(pid(alice.pid))).unwrap(), pid(alice.pid));
    assert_eq!(rig.log_in("alice").await.pid, alice.pid);
    eventually("she is active", || rig.pids(State::Active) == [alice.pid]).await;

    alice.say("commit").await;
    let counted =
        || rig.router.metrics().contains("standby_commit_seconds_count{wrapper=\"one\"} 1\n");
    eventually("the router knows of the commit", counted).await;
    let (token, gone) = (alice.boot().await.token, pid(alice.pid));
    alice.log_out().await;
    eventually("her lease is released", || *rig.host.released.lock().unwrap() == [token.clone()])
        .await;
    assert!(test_kill_process(gone).is_err());
    let settled = || rig.wrapper.instances().len() == 2 && rig.pids(State::Ready).len() == 2;
    eventually("the pool is as it was", settled).await;
    assert!(rig.router.metrics().contains("kind=\"crash\"} 0\n"));
}

#[tokio::test]
async fn a_crashed_instance_is_replaced_and_its_user_logs_in_again() {
    for strategy in [Strategy::Standby, Strategy::OnDemand, Strategy::Trivial] {
        let rig = Rig::new(strategy, 1, 1).await;
        rig.wrapper.set_residents(vec!["alice".parse().unwrap()]);
        let mut first = rig.log_in("alice").await;
        kill_process(pid(first.pid), Signal::KILL).unwrap();
        assert_eq!(first.line().await, None);
        assert_ne!(rig.log_in("alice").await.pid, first.pid, "{strategy}");
    }
}

#[tokio::test]
async fn a_hung_instance_is_killed_and_its_client_served_by_another() {
    let rig = Rig::new(Strategy::Standby, 1, 1).await;
    eventually("one is ready", || rig.pids(State::Ready).len() == 1).await;
    let hung = rig.pids(State::Ready)[0];
    kill_process(pid(hung), Signal::STOP).unwrap();
    // Its other threads go on serving until one of them has taken the signal.
    waitid(WaitId::Pid(pid(hung)), WaitIdOptions::STOPPED | WaitIdOptions::NOWAIT).unwrap();
    assert_ne!(rig.log_in("alice").await.pid, hung);
    assert!(test_kill_process(pid(hung)).is_err());
}

#[tokio::test]
async fn a_start_that_fails_shows_why_in_the_routers_status_until_one_succeeds() {
    let rig = Rig::new(Strategy::OnDemand, 0, 4).await;
    let refused = || {
        let mut command = instance::command();
        command.env(instance::FAILURE, "the policy names other code");
        command
    };
    let missing: fn() -> Command = || Command::new("/no/such/program");
    let faults = [
        (missing, "cannot run /no/such/program"),
        (|| Command::new("false"), "exit status: 1"),
        (refused, "the policy names other code"),
    ];
    let failure = || rig.router.status().wrappers.pop().and_then(|it| it.pool.failure);
    *rig.host.command.lock().unwrap() = missing;
    let mut client = Client::dial(rig.front, 1, "alice").await;
    for (command, reason) in faults {
        *rig.host.command.lock().unwrap() = command;
        eventually(reason, || failure().is_some_and(|it| it.contains(reason))).await;
        assert!(!rig.wrapper.is_serving());
    }
    *rig.host.command.lock().unwrap() = instance::command;
    client.finish().await;
    assert_eq!(failure(), None);
}

#[tokio::test]
async fn stopping_ends_every_process_whatever_its_state() {
    let rig = Rig::new(Strategy::Standby, 2, 3).await;
    eventually("the pool is full", || rig.pids(State::Ready).len() == 2).await;
    *rig.host.delay.lock().unwrap() = PATIENCE * 2;
    let _alice = rig.log_in("alice").await;
    eventually("a third is held back", || rig.pids(State::Starting).len() == 1).await;
    let instances = rig.wrapper.instances();
    tokio::time::timeout(PATIENCE, rig.wrapper.drain(Duration::ZERO)).await.unwrap();
    assert!(instances.iter().all(|it| test_kill_process(pid(it.pid)).is_err()));
    assert_eq!(rig.host.released.lock().unwrap().len(), 3);
}

#[tokio::test]
async fn sessions_outlive_their_routers() {
    let rig = Rig::new(Strategy::Standby, 1, 4).await;
    let alice = rig.log_in("alice").await;
    rig.router.drain(Duration::ZERO).await;
    for _ in 0..2 {
        let (_router, front) = start_router(rig.back).await;
        let mut again = Client::dial(front, 1, "alice").await;
        again.finish().await;
        assert_eq!(again.pid, alice.pid);
    }
}

#[tokio::test]
async fn a_router_without_the_token_is_refused() {
    let rig = Rig::new(Strategy::OnDemand, 0, 1).await;
    for token in [None, Some(Secret::random())] {
        let stream = TcpStream::connect(rig.back).await.unwrap();
        let greeted = standby_channel::connect::<PoolProtocol, _>(stream, token.as_ref()).await;
        assert!(matches!(greeted, Err(Refused(reason)) if reason.contains("token")));
    }
}

#[tokio::test]
async fn a_wrapper_does_not_start_unguarded_or_with_no_room() {
    let base = |store| config(Arc::new(Host::new()), store);
    let start = async |config| {
        Wrapper::start(config, TcpListener::bind((Ipv4Addr::UNSPECIFIED, 0)).await.unwrap()).await
    };
    let store = tempfile::tempdir().unwrap();
    assert!(matches!(start(Config { token: None, ..base(&store) }).await, Err(Error::NoToken(_))));
    assert!(matches!(start(Config { max: 0, ..base(&store) }).await, Err(Error::Max(0))));
    assert!(matches!(start(Config { name: "a\n".into(), ..base(&store) }).await, Err(Error::Name)));
}
