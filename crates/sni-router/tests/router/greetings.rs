//! What a connection may begin with.

use std::{net::Ipv6Addr, path::Path, time::Duration};

use standby_proto::pool::{Capacity, PoolEvent, PoolRequest};
use tokio::{io::AsyncWriteExt, net::TcpListener};

use crate::support::*;

const ALICE: &str = "alice.standby.localhost";
/// What `message` adds to its padding, not counting the message's header, when it names alice.
const UNPADDED: usize = 79;

fn capture(name: &str) -> Vec<u8> {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/hellos");
    std::fs::read(directory.join(name).with_extension("bin")).unwrap()
}

#[tokio::test]
async fn every_named_capture_arrives_unchanged_whole_or_a_byte_at_a_time() {
    let stage = Stage::new().await;
    let openssl = ["openssl-tls12", "openssl-tls13", "openssl36-mlkem", "openssl36-multirecord"];
    for bytes in [["chromium", "curl", "node", "python"], openssl].concat().into_iter().map(capture)
    {
        for segment in [bytes.len(), 1] {
            let mut client = stage.send(&[]).await;
            for piece in bytes.chunks(segment) {
                client.write_all(piece).await.unwrap();
            }
            converse(&mut client, &mut stage.hear(&bytes).await).await;
        }
    }
}

#[tokio::test]
async fn a_hello_of_64_kib_is_routed_even_at_a_byte_a_record() {
    let stage = Stage::new().await;
    let message = message(&[ALICE], (64 << 10) - UNPADDED);
    assert_eq!(message.len(), 4 + (64 << 10));
    for bytes in [records(&message, 1 << 14), records(&message, 1)] {
        converse(&mut stage.send(&bytes).await, &mut stage.hear(&bytes).await).await;
    }
}

#[tokio::test]
async fn letter_case_and_a_trailing_dot_reach_the_same_instance() {
    let stage = Stage::new().await;
    let bytes = records(&message(&["ALICE.Standby.LocalHost."], 0), 100);
    converse(&mut stage.send(&bytes).await, &mut stage.hear(&bytes).await).await;
}

#[tokio::test]
async fn a_hello_that_names_no_user_gets_an_alert_and_takes_no_instance() {
    let mut stage = Stage::new().await;
    stage.events.send(PoolEvent::Capacity(Capacity { ready: 9, ..Capacity::default() })).unwrap();
    until(|| stage.router.status().wrappers[0].pool.ready == 9).await;
    let hello_for = |hosts, padding| records(&message(hosts, padding), 1 << 14);
    for (bytes, alert, reason) in [
        (capture("no-sni"), 112, "no_name"),
        (hello_for(&["bob.example.com"], 0), 112, "foreign_name"),
        (hello_for(&["a.bob.standby.localhost"], 0), 112, "foreign_name"),
        (hello_for(&["bob.standby.localhost", ALICE], 0), 50, "malformed"),
        (hello_for(&[ALICE], (64 << 10) - UNPADDED + 1), 47, "too_large"),
        (b"SSH-2.0-OpenSSH_9.2\r\n".to_vec(), 10, "not_tls"),
        ([b"PROXY TCP4 192.0.2.1 192.0.2.2 1 2\r\n", &*hello("bob")].concat(), 10, "not_tls"),
    ] {
        let before = stage.refusals(reason);
        assert_eq!(
            rest(&mut stage.send(&bytes).await).await,
            [21, 3, 3, 0, 2, 2, alert],
            "{reason}"
        );
        until(|| stage.refusals(reason) == before + 1).await;
    }
    let _client = stage.send(&hello("last")).await;
    let claim = |request| if let PoolRequest::Claim(user) = request { Some(user) } else { None };
    assert_eq!(stage.request(claim).await.as_str(), "last");
}

#[tokio::test]
async fn plain_http_gets_a_hint_of_one_line() {
    let stage = Stage::new().await;
    let reply = rest(&mut stage.send(b"GET / HTTP/1.1\r\nHost: a\r\n\r\n").await).await;
    let (head, body) = str::from_utf8(&reply).unwrap().split_once("\r\n\r\n").unwrap();
    assert!(
        head.starts_with("HTTP/1.1 400") && head.contains(&format!("Length: {}\r", body.len()))
    );
    assert!(body.contains("https://") && body.lines().count() == 1);
}

#[tokio::test]
async fn the_deadline_cuts_an_unfinished_hello_but_not_a_quiet_session() {
    let stage = Stage::with(LOOPBACK, |it| it.limits.hello_deadline = Duration::from_secs(2)).await;
    let (mut client, mut server) = stage.pair().await;
    assert_eq!(rest(&mut stage.send(&hello("alice")[..20]).await).await, b"");
    until(|| stage.refusals("hello_deadline") == 1).await;
    converse(&mut client, &mut server).await;
}

#[tokio::test]
async fn a_trusted_proxy_must_send_a_header_and_is_believed() {
    let trusted = vec!["127.0.0.0/8".parse().unwrap()];
    let mut stage = Stage::with(LOOPBACK, |config| config.trusted_proxies = trusted).await;
    // A full pool makes the router plead, and a plea shows whom it takes the client for.
    stage
        .events
        .send(PoolEvent::Capacity(Capacity { reserved: 1, ..Capacity::default() }))
        .unwrap();
    let binary = |rest: &[u8]| [b"\r\n\r\n\0\r\nQUIT\n", rest].concat();
    let headers = [
        (b"PROXY TCP4 192.0.2.7 192.0.2.1 1000 443\r\n".to_vec(), "192.0.2.7"),
        (b"PROXY TCP6 2001:db8::7 2001:db8::1 1000 443\r\n".to_vec(), "2001:db8::"),
        (b"PROXY UNKNOWN\r\n".to_vec(), "127.0.0.1"),
        (binary(&[0x21, 0x11, 0, 12, 192, 0, 2, 9, 192, 0, 2, 1, 3, 232, 1, 187]), "192.0.2.9"),
        (binary(&[0x20, 0, 0, 0]), "127.0.0.1"),
    ];
    for (n, (header, source)) in headers.iter().enumerate() {
        let mut client = stage.send(&[]).await;
        for byte in header.iter().chain(&hello("alice")) {
            client.write_u8(*byte).await.unwrap();
        }
        converse(&mut client, &mut stage.hear(&hello("alice")).await).await;

        let user = format!("user{n}");
        let waiter = stage.send(&[&header[..], &hello(&user)].concat()).await;
        let plea = |request| match request {
            PoolRequest::Plead(plea) if plea.user.as_str() == user => Some(plea),
            _ => None,
        };
        assert_eq!(stage.request(plea).await.source.to_string(), *source);
        waiter.set_zero_linger().unwrap();
    }
    for bad in [hello("alice"), b"PROXY TCP4 nonsense\r\n".to_vec(), b"PROXY ".repeat(30)] {
        assert_eq!(rest(&mut stage.send(&bad).await).await, [21, 3, 3, 0, 2, 2, 10]);
    }
}

#[tokio::test]
async fn clients_wrappers_and_instances_can_be_on_ipv6() {
    if TcpListener::bind((Ipv6Addr::LOCALHOST, 0)).await.is_err() {
        return eprintln!("skipped: this machine has no IPv6 loopback");
    }
    let (client, server) = Stage::with(Ipv6Addr::LOCALHOST.into(), |_| ()).await.pair().await;
    assert!(client.local_addr().unwrap().is_ipv6() && server.local_addr().unwrap().is_ipv6());
}
