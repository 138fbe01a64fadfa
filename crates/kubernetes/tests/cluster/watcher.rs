//! The list that a router is given.

use std::time::{Duration, Instant};

use serde_json::json;
use standby_sni_router::Listing;
use tokio::sync::watch::Receiver;

use crate::api::*;

/// A watcher that has listed `a` and `b`, and its watch.
async fn start() -> (ApiServer, Receiver<Vec<Listing>>, Request) {
    let (api, cluster) = ApiServer::start(9190).await;
    let mut list = cluster.watch_wrappers("app=wrapper".into());
    assert_eq!(api.list(&[pod("a", 1), pod("b", 2)], "").await["labelSelector"], "app=wrapper");
    assert_eq!(next(&mut list).await, "a 127.0.0.1:9190, b 127.0.0.2:9190");
    let watch = api.watch().await;
    (api, list, watch)
}

async fn next(list: &mut Receiver<Vec<Listing>>) -> String {
    soon(list.changed()).await.unwrap();
    let show = |it: &Listing| {
        format!("{} {}{}", it.identity, it.address, if it.terminating { " ending" } else { "" })
    };
    list.borrow_and_update().iter().map(show).collect::<Vec<_>>().join(", ")
}

#[tokio::test]
async fn a_pod_is_listed_from_when_it_has_an_address_until_it_has_ended() {
    let (_api, mut list, mut watch) = start().await;
    let mut new = pod("c", 3);
    new["status"] = json!({ "phase": "Pending" });
    watch.event("ADDED", &new).await;
    watch.event("DELETED", &pod("a", 1)).await;
    assert_eq!(next(&mut list).await, "b 127.0.0.2:9190");

    new["status"] = json!({ "phase": "Running", "podIP": "::1" });
    watch.event("MODIFIED", &new).await;
    assert_eq!(next(&mut list).await, "b 127.0.0.2:9190, c [::1]:9190");

    let mut old = terminating(pod("b", 2));
    old["status"]["conditions"] = json!([{ "type": "Ready", "status": "False" }]);
    watch.event("MODIFIED", &old).await;
    assert_eq!(next(&mut list).await, "b 127.0.0.2:9190 ending, c [::1]:9190");

    old["status"]["phase"] = "Succeeded".into();
    watch.event("MODIFIED", &old).await;
    assert_eq!(next(&mut list).await, "c [::1]:9190");
}

#[tokio::test]
async fn a_reused_address_is_the_new_pods_even_before_the_old_one_is_gone() {
    let (_api, mut list, mut watch) = start().await;
    let mut heir = pod("0", 1);
    heir["metadata"]["creationTimestamp"] = "2026-01-03T00:00:00Z".into();
    watch.event("ADDED", &heir).await;
    assert_eq!(next(&mut list).await, "0 127.0.0.1:9190, b 127.0.0.2:9190");
    watch.event("MODIFIED", &terminating(pod("a", 1))).await;
    watch.event("DELETED", &pod("a", 1)).await;
    watch.event("DELETED", &pod("b", 2)).await;
    assert_eq!(next(&mut list).await, "0 127.0.0.1:9190");
}

#[tokio::test]
async fn a_relist_takes_effect_whole_or_not_at_all() {
    let (api, mut list, mut watch) = start().await;
    watch.event("ERROR", &failure(410, "Expired")).await;
    api.list(&[pod("c", 3)], "page-2").await;
    api.expect("GET", PODS).await.fail(410, "Expired").await;
    api.list(&[pod("b", 2)], "page-2").await;
    let last_page = api.expect("GET", PODS).await;
    assert_eq!(last_page.query["continue"], "page-2");
    assert!(!list.has_changed().unwrap());
    let metadata = json!({ "resourceVersion": "7" });
    last_page.reply(200, json!({ "metadata": metadata, "items": [pod("d", 4)] })).await;
    assert_eq!(next(&mut list).await, "b 127.0.0.2:9190, d 127.0.0.4:9190");
}

#[tokio::test]
async fn through_an_outage_the_last_list_stands_and_the_requests_slow_down() {
    let (api, mut list, watch) = start().await;
    drop(watch);
    drop(api.expect("GET", PODS).await);
    api.expect("GET", PODS).await.fail(503, "ServiceUnavailable").await;
    let refused = api.expect("GET", PODS).await;
    let third_failure = Instant::now();
    refused.fail(403, "Forbidden").await;
    assert!(!list.has_changed().unwrap());
    api.list(&[pod("b", 2)], "").await;
    assert!(third_failure.elapsed() >= Duration::from_millis(790));
    assert_eq!(next(&mut list).await, "b 127.0.0.2:9190");
}
