//! Many clients, and few instances.

use std::collections::BTreeSet;

use standby_routing_core::Strategy;
use standby_wrapper::State;
use tokio::task::JoinSet;

use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_burst_of_ten_times_the_cap_through_two_routers_gets_a_process_for_each_user() {
    let rig = Rig::new(Strategy::Standby, 1, 4).await;
    let (_second, other) = start_router(rig.back).await;
    let mut users = JoinSet::new();
    for n in 0..40 {
        let mut client = Client::dial([rig.front, other][n % 2], 1, &format!("user{n}")).await;
        users.spawn(async move {
            client.finish().await;
            let pid = client.pid;
            client.log_out().await;
            pid
        });
    }
    let mut pids = BTreeSet::new();
    while let Some(pid) = users.join_next().await {
        assert!(pids.insert(pid.unwrap()) && rig.wrapper.instances().len() <= 4);
    }
}

#[tokio::test]
async fn logins_straight_after_logouts_all_succeed() {
    let rig = Rig::new(Strategy::Standby, 2, 8).await;
    for _ in 0..50 {
        rig.log_in("alice").await.log_out().await;
    }
    assert!(rig.host.released.lock().unwrap().len() >= 42);
}

/// These strangers never time out, so only an eviction can let the user in. Only Linux answers on
/// all of 127.0.0.0/8.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn stalled_hellos_from_another_address_do_not_keep_a_user_out() {
    let rig = Rig::new(Strategy::Standby, 2, 4).await;
    let mut strangers = Vec::new();
    for n in 0..250 {
        strangers.push(Client::dial(rig.front, 2, &format!("nobody{n}")).await);
    }
    let held = || rig.pids(State::Reserved).len() == 4 && rig.router.status().queued == 246;
    eventually("strangers hold the pool", held).await;
    let reserved = rig.pids(State::Reserved);
    assert!(reserved.contains(&rig.log_in("alice").await.pid), "no start was needed");

    let (_second, other) = start_router(rig.back).await;
    Client::dial(other, 1, "bob").await.finish().await;
    assert!(rig.router.metrics().contains("{reason=\"evicted\"} 2\n"));
}
