//! Wrappers that come, go and fall silent.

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
    stage.list.send_replace(listed.repeat(2));
    let _link = welcome(&stage.wrapper, session("alice", 1, &stage.instance)).await;
    converse(&mut client, &mut stage.hear(&hello("alice")).await).await;

    let status = stage.router.status();
    let json = serde_json::to_value(&status).unwrap();
    assert_eq!((status.wrappers.len(), &json["wrappers"][0]["active"]), (1, &1.into()));
    assert_eq!(serde_json::from_value::<standby_sni_router::Status>(json).unwrap(), status);
}
