//! What a scaler asks of the API server. Only Linux has a loopback address for each Pod.
#![cfg(target_os = "linux")]

use std::{net::Ipv4Addr, time::Duration};

use serde_json::{Value, json};
use standby_channel::Visitor;
use standby_kubernetes::{Scaler, Scaling};
use standby_proto::{
    Secret,
    pool::{Capacity, PoolEvent, PoolProtocol, Snapshot},
};
use tokio::net::TcpListener;

use crate::api::*;

const SCALE: &str = "/apis/apps/v1/namespaces/meters/deployments/wrappers/scale";

/// A scaler with no window, and wrappers of ten places with these sessions, from 127.0.0.1 up.
async fn start(sessions: &[u32]) -> (ApiServer, impl Fn() -> bool) {
    let token = Secret::random();
    let listeners = listen_at_one_port(sessions.len() as u8).await;
    let (api, cluster) = ApiServer::start(listeners[0].local_addr().unwrap().port()).await;
    for (listener, active) in listeners.into_iter().zip(sessions) {
        tokio::spawn(be_a_wrapper(listener, token.clone(), *active));
    }
    let (window, interval) = (Duration::ZERO, Duration::from_millis(100));
    let scaling = Scaling { min_replicas: 1, max_replicas: 9, target: 50, window, interval };
    let scaler = Scaler::new(cluster, "wrappers".into(), Some(token), scaling).unwrap();
    let health = scaler.health();
    tokio::spawn(scaler.run());
    (api, health)
}

async fn listen_at_one_port(hosts: u8) -> Vec<TcpListener> {
    loop {
        let mut listeners = vec![TcpListener::bind("127.0.0.1:0").await.unwrap()];
        let port = listeners[0].local_addr().unwrap().port();
        for host in 2..=hosts {
            listeners.extend(TcpListener::bind((Ipv4Addr::new(127, 0, 0, host), port)).await);
        }
        if listeners.len() == usize::from(hosts) {
            return listeners;
        }
    }
}

async fn be_a_wrapper(listener: TcpListener, token: Secret, active: u32) {
    loop {
        let visitor = Visitor::hear(listener.accept().await.unwrap().0).await.unwrap();
        assert!(visitor.token() == Some(&token));
        let (mut events, _requests) = visitor.welcome::<PoolProtocol>().await.unwrap();
        let capacity = Capacity { active, max: 10, ..Capacity::default() };
        let snapshot = Snapshot { name: String::new(), run: 0, sessions: Vec::new(), capacity };
        events.send(&PoolEvent::Snapshot(snapshot)).await.unwrap();
    }
}

async fn show(api: &ApiServer, replicas: u32, pods: &[Value]) {
    let status = json!({ "replicas": replicas, "selector": "app=wrapper" });
    let scale = json!({ "spec": { "replicas": replicas }, "status": status });
    api.expect("GET", SCALE).await.reply(200, scale).await;
    assert_eq!(api.list(pods, "").await["labelSelector"], "app=wrapper");
}

#[tokio::test]
async fn full_pools_raise_the_replicas_and_change_no_pod() {
    let (api, _) = start(&[10, 9]).await;
    for _ in 0..2 {
        show(&api, 2, &[pod("a", 1), pod("b", 2)]).await;
    }
    assert_eq!(api.expect("PATCH", SCALE).await.body, json!({ "spec": { "replicas": 4 } }));
}

#[tokio::test]
async fn each_pod_is_priced_by_its_sessions_before_the_replicas_fall() {
    let (api, _) = start(&[5, 0, 2, 1]).await;
    show(&api, 3, &[pod("a", 1), pod("b", 2), pod("c", 3), terminating(pod("d", 4))]).await;
    for (name, cost) in [("a", "5"), ("b", "0"), ("c", "2")] {
        let request = api.expect("PATCH", &format!("{PODS}/{name}")).await;
        let annotations = json!({ "controller.kubernetes.io/pod-deletion-cost": cost });
        assert_eq!(request.body, json!({ "metadata": { "annotations": annotations } }));
        match name {
            "b" => request.fail(404, "NotFound").await,
            _ => request.reply(200, json!({})).await,
        }
    }
    assert_eq!(api.expect("PATCH", SCALE).await.body, json!({ "spec": { "replicas": 2 } }));
}

#[tokio::test]
async fn a_scaler_that_cannot_price_the_pods_removes_none_and_is_not_ready() {
    let (api, is_ready) = start(&[0, 0]).await;
    show(&api, 2, &[pod("a", 1), pod("b", 2)]).await;
    api.expect("PATCH", &format!("{PODS}/a")).await.fail(403, "Forbidden").await;
    let next_round = api.expect("GET", SCALE).await;
    assert!(!is_ready());
    drop(next_round);
    show(&api, 1, &[pod("a", 1)]).await;
    let _next_round = api.expect("GET", SCALE).await;
    assert!(is_ready());
}
