//! `Idempotency-Key`.

use serde_json::json;
use standby_testkit::{Raw, Response};

use super::{SQL, batch, rows, run, start};
use crate::bob;

const INSERT: &str = "INSERT INTO t VALUES (random()) RETURNING a";

pub(super) fn once(session: &mut Raw, key: &str, statements: &[&str]) -> Response {
    send(session, key, statements);
    session.response().unwrap()
}

fn send(session: &mut Raw, key: &str, statements: &[&str]) {
    let body = batch(statements).to_string();
    let headers = format!("Idempotency-Key: {key}\r\nContent-Length: {}", body.len());
    session.send("POST", SQL, &headers, body.as_bytes()).unwrap();
}

#[test]
fn a_repeated_key_gets_the_first_reply_even_at_once_or_after_a_crash() {
    let (mut dev, mut session) = start();
    run(&mut session, &["CREATE TABLE t (a)"]).ok();
    let mut rival = session.reconnect();
    send(&mut rival, "first", &[INSERT]);
    let first = once(&mut session, "first", &[INSERT]).ok();
    assert_eq!(rival.response().unwrap().ok(), first);

    dev.restart();
    let mut session = bob(&dev, "customer");
    assert_eq!(once(&mut session, "first", &[INSERT]).ok(), first);
    assert_eq!(rows(&mut session, "SELECT a FROM t"), first["results"][0]["rows"]);
    assert_ne!(once(&mut session, "second", &[INSERT]).ok(), first);
}

#[test]
fn a_key_is_bound_to_its_request_but_not_by_one_that_failed() {
    let (_dev, mut session) = start();
    once(&mut session, "key", &[INSERT]).expect_status(400);
    once(&mut session, "key", &["CREATE TABLE t (a)"]).ok();
    for other in [INSERT, "DELETE FROM t"] {
        let message = once(&mut session, "key", &[other]).expect_error(400, "bad_request");
        assert!(message.contains("a different request"), "{message}");
    }
    for key in ["", "é", &"k".repeat(256), "a\r\nIdempotency-Key: b"] {
        let message = once(&mut session, key, &[INSERT]).expect_error(400, "bad_request");
        assert!(message.contains("1 to 255"), "{message}");
    }
    assert_eq!(rows(&mut session, "SELECT count(*) FROM t"), json!([[0]]));
}

#[test]
fn what_a_keyed_read_returned_is_not_kept() {
    let (dev, mut session) = start();
    once(&mut session, "write", &["CREATE TABLE t AS SELECT 'private' a"]).ok();
    assert!(
        !once(&mut session, "read", &["SELECT a FROM t"]).headers.contains_key("standby-receipt")
    );
    once(&mut session, "drop", &["DROP TABLE t"]).ok();
    dev.standby.line("account download bob.db").ok();
    let file = std::fs::read(dev.standby.path("bob.db")).unwrap();
    assert!(!file.windows(7).any(|bytes| bytes == b"private"));
}
