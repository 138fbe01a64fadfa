//! An operator starts, stops, resizes and drains a running wrapper.

use std::{net::SocketAddr, time::Duration};

use standby_routing_core::Strategy;
use standby_wrapper::State;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

use crate::support::*;

struct Admin(SocketAddr);

impl Admin {
    async fn serve(routes: axum::Router) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let admin = Self(listener.local_addr().unwrap());
        tokio::spawn(standby_admin::serve(listener, None, routes).unwrap());
        admin
    }

    async fn expect(&self, request: &str, body: &str, status: u16, part: &str) {
        let mut stream = TcpStream::connect(self.0).await.unwrap();
        let text = format!("{request} HTTP/1.1\r\nContent-Length: {}\r\n\r\n{body}", body.len());
        stream.write_all(text.as_bytes()).await.unwrap();
        let mut reply = String::new();
        stream.read_to_string(&mut reply).await.unwrap();
        assert!(reply[9..12] == status.to_string() && reply.contains(part), "{request}: {reply}");
    }
}

#[tokio::test]
async fn resizing_takes_effect_and_a_bad_request_changes_nothing() {
    let rig = Rig::new(Strategy::Standby, 1, 4).await;
    let admin = Admin::serve(rig.wrapper.admin()).await;
    admin.expect("PATCH /v1/pool", r#"{"standby": 3}"#, 200, r#""standby":3"#).await;
    eventually("three are ready", || rig.pids(State::Ready).len() == 3).await;
    admin
        .expect("GET /metrics", "", 200, "standby_instances{wrapper=\"one\",state=\"ready\"} 3")
        .await;
    for (body, cause) in [
        (r#"{"standby": 1, "max": 0}"#, "max is 0"),
        (r#"{"stanby": 1}"#, "stanby"),
        (r#"{"standby": -1}"#, "-1"),
        ("[1, 1]", "object"),
    ] {
        admin.expect("PATCH /v1/pool", body, 400, cause).await;
    }
    admin.expect("POST /v1/pool/drain", r#"{"deadline": "900y"}"#, 400, "7 days").await;
    admin.expect("GET /v1/pool", "", 200, r#""standby":3"#).await;
    admin.expect("PATCH /v1/pool", r#"{"max": 1}"#, 200, r#""max":1"#).await;
    eventually("one is left", || rig.wrapper.instances().len() == 1).await;
}

#[tokio::test]
async fn draining_keeps_sessions_stopping_ends_them_and_starting_serves_those_who_waited() {
    let rig = Rig::new(Strategy::Standby, 1, 4).await;
    let (admin, router) =
        (Admin::serve(rig.wrapper.admin()).await, Admin::serve(rig.router.admin()).await);
    let mut alice = rig.log_in("alice").await;
    admin.expect("GET /readyz", "", 200, "ready").await;
    admin.expect("POST /v1/pool/drain", r#"{"deadline": "1h"}"#, 202, "draining").await;
    admin.expect("GET /readyz", "", 503, "not ready").await;
    let mut bob = Client::dial(rig.front, 1, "bob").await;
    eventually("bob waits", || rig.router.status().queued == 1).await;
    eventually("only alice's is left", || rig.wrapper.instances().len() == 1).await;
    assert_eq!(rig.log_in("alice").await.pid, alice.pid);
    router.expect("GET /v1/status", "", 200, r#""draining":true"#).await;
    router.expect("GET /metrics", "", 200, "standby_queue_depth 1").await;

    admin.expect("POST /v1/pool/stop", "", 202, "one").await;
    assert_eq!(alice.line().await, None);
    eventually("none is left", || rig.wrapper.instances().is_empty()).await;
    admin.expect("GET /v1/pool", "", 200, "stopped").await;
    admin.expect("POST /v1/pool/start", "", 200, "running").await;
    bob.finish().await;

    rig.wrapper.drain(Duration::from_millis(50)).await;
    admin.expect("POST /v1/pool/start", "", 409, "shutting_down").await;
}
