//! Wrappers that come, go and fall silent.

use standby_proto::pool::{Capacity, PoolEvent, PoolRequest};
use tokio::net::TcpListener;

use crate::support::*;

#[tokio::test]
async fn a_silent_wrapper_is_dropped_and_followed_again_while_its_connections_go_on() {
    let stage = Stage::new().await;
    let (mut client, mut server) = stage.pair().await;
    drop(stage.events);
    until(|| !stage.router.status().wrappers[0].connected).await;
    assert!(!stage.router.is_ready());
    converse(&mut client, &mut server).await;
    let _link = welcome(&stage.wrapper, session("alice", 1, &stage.instance)).await;
    until(|| stage.router.is_ready()).await;
}

#[tokio::test]
async fn a_wrapper_that_leaves_the_list_gets_no_more_connections_until_it_is_back() {
    let stage = Stage::new().await;
    let listed = stage.list.send_replace(Vec::new());
    until(|| stage.router.status().wrappers.is_empty()).await;
    let mut client = stage.send(&hello("alice")).await;
    until(|| stage.router.status().queued == 1).await;
    stage.list.send_replace([listed.clone(), listed].concat());
    let _link = welcome(&stage.wrapper, session("alice", 1, &stage.instance)).await;
    converse(&mut client, &mut stage.hear(&hello("alice")).await).await;

    let status = stage.router.status();
    let json = serde_json::to_value(&status).unwrap();
    assert_eq!((status.wrappers.len(), &json["wrappers"][0]["active"]), (1, &1.into()));
    assert_eq!(serde_json::from_value::<standby_sni_router::Status>(json).unwrap(), status);
}

#[tokio::test]
async fn a_terminating_wrapper_gets_no_new_user_and_its_sessions_stay_reachable() {
    let mut stage = Stage::new().await;
    let other = TcpListener::bind((LOOPBACK, 0)).await.unwrap();
    stage.list.send_modify(|list| {
        list[0].terminating = true;
        list.push(other.local_addr().unwrap().into());
    });
    until(|| stage.router.status().wrappers.len() == 2).await;
    let capacity = Capacity { ready: 5, room: 5, active: 1, max: 11, ..Capacity::default() };
    stage.events.send(PoolEvent::Capacity(capacity)).unwrap();
    until(|| stage.router.status().wrappers.iter().any(|it| it.pool.ready == 5)).await;

    let _bob = stage.send(&hello("bob")).await;
    until(|| stage.router.status().queued == 1).await;
    stage.pair().await;
    // The end of the connection comes after all that the router had to ask.
    stage.list.send_replace(Vec::new());
    let requests = stage.remaining_requests().await;
    assert!(requests.iter().all(|it| *it == PoolRequest::Demand(0)), "{requests:?}");
}

#[tokio::test]
async fn a_new_wrapper_at_an_old_address_inherits_neither_connections_nor_termination() {
    let stage = Stage::new().await;
    let (mut client, _server) = stage.pair().await;
    stage.list.send_modify(|list| list[0].terminating = true);
    stage.pair().await;
    stage.list.send_modify(|list| (list[0].identity, list[0].terminating) = ("new".into(), false));
    assert_eq!(rest(&mut client).await, b"");

    let (events, mut requests) =
        welcome(&stage.wrapper, session("carol", 1, &stage.instance)).await;
    events.send(PoolEvent::Capacity(Capacity { ready: 1, ..Capacity::default() })).unwrap();
    let _alice = stage.send(&hello("alice")).await;
    let claim = PoolRequest::Claim("alice".parse().unwrap());
    soon(async { while requests.recv().await.unwrap() != claim {} }).await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn connections_to_a_machine_that_no_longer_answers_are_closed() {
    let stage = Stage::new().await;
    let (mut client, _server) = stage.pair().await;
    // With its backlog full, Linux ignores a new connection, as a machine that is cut off does.
    socket2::SockRef::from(&stage.wrapper).listen(0).unwrap();
    let address = stage.wrapper.local_addr().unwrap();
    let _filler = soon(tokio::net::TcpStream::connect(address)).await.unwrap();
    drop(stage.events);
    assert_eq!(rest(&mut client).await, b"");
    assert!(stage.router.metrics().contains("standby_refusals_total{reason=\"unreachable\"} 1"));
}
