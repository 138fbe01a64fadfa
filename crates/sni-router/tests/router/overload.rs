//! What happens at each limit.

use std::time::Duration;

use standby_proto::pool::{Capacity, PoolEvent, PoolRequest};
use tokio::io::AsyncWriteExt;

use crate::support::*;

#[tokio::test]
async fn a_waiting_client_is_served_when_an_instance_is_ready_and_one_too_many_is_refused() {
    let mut stage = Stage::with(LOOPBACK, |config| config.limits.queue = 1).await;
    stage.events.send(PoolEvent::Capacity(Capacity { room: 5, ..Capacity::default() })).unwrap();
    let mut client = stage.send(&hello("bob")).await;
    stage.request(|request| (request == PoolRequest::Demand(1)).then_some(())).await;
    assert_eq!(rest(&mut stage.send(&hello("carol")).await).await, OVERLOADED);
    assert_eq!((stage.router.status().queued, stage.refusals("queue_full")), (1, 1));
    stage.pair().await;

    stage.events.send(PoolEvent::Capacity(Capacity { ready: 1, ..Capacity::default() })).unwrap();
    stage
        .request(|request| (request == PoolRequest::Claim("bob".parse().unwrap())).then_some(()))
        .await;
    stage.events.send(PoolEvent::Session(session("bob", 2, &stage.instance))).unwrap();
    converse(&mut client, &mut stage.hear(&hello("bob")).await).await;
    assert_eq!(stage.metric("standby_claims_total{start=\"cold\"}"), 1);
    assert_eq!(stage.metric("standby_queue_wait_seconds_bucket{le=\"+Inf\"}"), 1);
}

#[tokio::test]
async fn a_client_that_waits_past_the_deadline_gets_an_alert() {
    let stage =
        Stage::with(LOOPBACK, |it| it.limits.queue_deadline = Duration::from_millis(50)).await;
    assert_eq!(rest(&mut stage.send(&hello("bob")).await).await, OVERLOADED);
    assert_eq!(stage.refusals("queue_deadline"), 1);
}

#[tokio::test]
async fn a_client_that_gives_up_leaves_the_queue() {
    let stage = Stage::new().await;
    let client = stage.send(&hello("bob")).await;
    until(|| stage.router.status().queued == 1).await;
    drop(client);
    until(|| stage.router.status().queued == 0).await;
    assert_eq!(stage.refusals("queue_deadline"), 0);
}

#[tokio::test]
async fn a_source_that_crowds_a_user_is_refused_and_gives_way_to_another() {
    let stage = Stage::with(LOOPBACK, |config| {
        config.limits.connections_per_user = 2;
        config.trusted_proxies = vec![LOOPBACK.into()];
    })
    .await;
    let from = async |host| {
        let header = format!("PROXY TCP4 192.0.2.{host} 192.0.2.1 1 2\r\n");
        stage.send(&[header.as_bytes(), &hello("alice")].concat()).await
    };
    let mut oldest = (from(6).await, stage.hear(&hello("alice")).await);
    let mut newer = (from(6).await, stage.hear(&hello("alice")).await);
    assert_eq!(rest(&mut from(6).await).await, OVERLOADED);
    converse(&mut from(7).await, &mut stage.hear(&hello("alice")).await).await;
    assert_eq!(rest(&mut oldest.0).await, OVERLOADED);
    converse(&mut newer.0, &mut newer.1).await;
}

/// Only Linux answers on all of 127.0.0.0/8.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_flood_of_silent_connections_displaces_only_itself() {
    let stage = Stage::with(LOOPBACK, |config| config.limits.pending_hellos = 20).await;
    let bytes = hello("alice");
    let mut slow = stage.send(&bytes[..10]).await;
    let mut flood = Vec::new();
    for _ in 0..100 {
        let socket = tokio::net::TcpSocket::new_v4().unwrap();
        socket.bind("127.0.0.2:0".parse().unwrap()).unwrap();
        flood.push(socket.connect(stage.address).await.unwrap());
    }
    until(|| stage.refusals("too_many_hellos") == 81).await;
    stage.pair().await;
    slow.write_all(&bytes[10..]).await.unwrap();
    converse(&mut slow, &mut stage.hear(&bytes).await).await;
}

#[tokio::test]
async fn only_so_many_large_hellos_are_held_and_usual_ones_still_pass() {
    let stage = Stage::with(LOOPBACK, |config| config.threads = 1).await;
    let unfinished = &records(&message(&[], 30_000), 1 << 14)[..10_000];
    let mut clients = Vec::new();
    for _ in 0..130 {
        clients.push(stage.send(unfinished).await);
    }
    until(|| stage.refusals("too_many_hellos") == 2).await;
    stage.pair().await;
}
