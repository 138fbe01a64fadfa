//! What happens to a connection once it has a route.

use std::time::Duration;

use standby_proto::pool::PoolEvent;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    task::JoinSet,
};

use crate::support::*;

#[tokio::test]
async fn a_half_close_passes_through_in_each_direction() {
    let stage = Stage::new().await;
    let ((client, server), (second_client, second_server)) =
        (stage.pair().await, stage.pair().await);
    for (mut first, mut second) in [(client, server), (second_server, second_client)] {
        first.write_all(b"question").await.unwrap();
        first.shutdown().await.unwrap();
        assert_eq!(rest(&mut second).await, b"question");
        second.write_all(b"answer").await.unwrap();
        second.shutdown().await.unwrap();
        assert_eq!(rest(&mut first).await, b"answer");
    }
    until(|| stage.metric("standby_open_connections") == 0).await;
}

#[tokio::test]
async fn a_client_that_closes_before_the_answer_is_seen_to_by_the_instance() {
    let stage = Stage::new().await;
    let mut client = stage.send(&hello("alice")).await;
    let mut server = stage.hear(&hello("alice")).await;
    client.write_all(b"more").await.unwrap();
    client.shutdown().await.unwrap();
    assert_eq!(rest(&mut server).await, b"more");
}

#[tokio::test]
async fn bulk_flows_arrive_intact_in_both_directions_at_once() {
    let stage = Stage::with(LOOPBACK, |config| config.threads = 1).await;
    let mut flows = JoinSet::new();
    // More flows than there are pipes, and each larger than the sockets' buffers.
    for seed in 0..6 {
        let (client, server) = stage.pair().await;
        let ((from_server, to_server), (from_client, to_client)) =
            (client.into_split(), server.into_split());
        for (side, mut writer, mut reader) in
            [(0, to_server, from_client), (9, to_client, from_server)]
        {
            let mut block = vec![0; 100_003];
            fastrand::Rng::with_seed(seed + side).fill(&mut block);
            let bytes = block.repeat(120);
            flows.spawn(async move {
                let mut received = Vec::new();
                let write = async {
                    writer.write_all(&bytes).await.unwrap();
                    writer.shutdown().await.unwrap();
                };
                let read = async {
                    // Only so that the router meets a full socket. Nothing depends on how long.
                    tokio::time::sleep(Duration::from_millis(300)).await;
                    reader.read_to_end(&mut received).await.unwrap();
                };
                tokio::join!(write, read);
                received == bytes
            });
        }
    }
    assert_eq!(soon(flows.join_all()).await, [true; 12]);
}

#[tokio::test]
async fn what_a_dead_connection_left_behind_reaches_no_other() {
    let stage = Stage::with(LOOPBACK, |config| config.threads = 1).await;
    let (client, mut server) = stage.pair().await;
    let stalled = Duration::from_millis(200);
    while tokio::time::timeout(stalled, server.write_all(&[1; 1 << 20])).await.is_ok() {}
    drop(client);
    until(|| stage.metric("standby_open_connections") == 0).await;
    let (mut client, mut server) = stage.pair().await;
    let bytes = vec![2; 4 << 20];
    let (written, ()) = tokio::join!(server.write_all(&bytes), expect(&mut client, &bytes));
    written.unwrap();
}

#[tokio::test]
async fn a_reply_that_cuts_an_upload_short_still_reaches_the_client() {
    let stage = Stage::new().await;
    let (mut client, mut server) = stage.pair().await;
    server.write_all(b"too large").await.unwrap();
    drop(server);
    soon(client.write_all(&vec![0; 32 << 20])).await.unwrap();
    assert_eq!(rest(&mut client).await, b"too large");
}

#[tokio::test]
async fn a_close_or_a_refusal_before_the_first_byte_replays_the_hello() {
    let mut stage = Stage::new().await;
    let mut client = stage.send(&hello("alice")).await;
    drop(stage.hear(&hello("alice")).await);
    drop(stage.hear(&hello("alice")).await);
    stage.instance = TcpListener::bind((LOOPBACK, 0)).await.unwrap();
    until(|| stage.metric("standby_failed_routes_total") > 2).await;
    stage.events.send(PoolEvent::Session(session("alice", 2, &stage.instance))).unwrap();
    converse(&mut client, &mut stage.hear(&hello("alice")).await).await;
}

#[tokio::test]
async fn draining_refuses_new_clients_and_waits_for_the_old() {
    let stage = Stage::new().await;
    let mut pairs = [stage.pair().await, stage.pair().await];
    let router = stage.router.clone();
    let draining = tokio::spawn(async move { router.drain(Duration::from_secs(3600)).await });
    until(|| !stage.router.is_ready()).await;
    soon(async { while TcpStream::connect(stage.address).await.is_ok() {} }).await;
    for (client, server) in &mut pairs {
        converse(client, server).await;
    }
    assert!(!draining.is_finished());
    drop(pairs);
    soon(draining).await.unwrap();
}

#[tokio::test]
async fn the_deadline_of_a_drain_cuts_what_is_left() {
    let stage = Stage::new().await;
    let (mut client, mut server) = stage.pair().await;
    soon(stage.router.drain(Duration::ZERO)).await;
    assert_eq!((rest(&mut client).await, rest(&mut server).await), (vec![], vec![]));
}
