//! Bad input gets the error of the contract, and changes nothing.

use std::{
    fs,
    io::{Read, Write},
    net::TcpStream,
};

use serde_json::json;
use standby_testkit::{Raw, wait_until};

use crate::{AVERAGE, bob, dev, readings};

#[test]
fn a_wrong_key_opens_nothing_whether_or_not_the_user_is_logged_in() {
    let dev = dev(&[]);
    bob(&dev, "meter").logout();
    let wrong = json!({ "key": "0".repeat(64) });
    let mut connection = Raw::connect(&dev.profile("bob", "customer"));
    connection.post("/v1/login", &wrong).expect_error(403, "wrong_key");
    connection.login(None).ok();
    connection.post("/v1/login", &wrong).expect_error(403, "wrong_key");
    let message =
        connection.post("/v1/login", &json!({ "key": "abc123" })).expect_error(400, "bad_request");
    assert!(
        message.starts_with("key: expected 64 hex digits") && !message.contains("abc123"),
        "{message}"
    );
}

#[test]
fn another_users_or_another_cas_certificate_gets_no_session_and_uses_up_no_instance() {
    let (dev, other) = (dev(&["--wrappers=1", "--standby=1", "--max=1"]), dev(&["--wrappers=1"]));
    dev.add_users(&["carol"]);
    let spare = dev.pids("state", "ready");

    let mut carol_as_bob = dev.profile("carol", "customer");
    carol_as_bob.settings_mut().user = "bob".parse().unwrap();
    let mut foreign_bob = other.profile("bob", "customer");
    foreign_bob.settings_mut().address = dev.server.address.to_string();
    fs::copy(carol_as_bob.file("ca.pem"), foreign_bob.file("ca.pem")).unwrap();
    for (profile, alert) in [(carol_as_bob, "AccessDenied"), (foreign_bob, "UnknownCA")] {
        let error = Raw::connect(&profile).request("POST", "/v1/login", b"{}").unwrap_err();
        assert!(error.to_string().contains(alert), "{error}");
        wait_until("the same instance to be ready", || dev.pids("state", "ready") == spare);
    }
    assert!(!dev.path("store/meter/bob").exists());
}

#[test]
fn a_meter_can_only_write_readings() {
    let dev = dev(&[]);
    let mut meter = bob(&dev, "meter");
    for (method, path) in [
        ("GET", AVERAGE),
        ("POST", "/v1/alarms"),
        ("GET", "/v1/database"),
        ("DELETE", "/v1/account"),
        ("POST", "/v1/keys"),
        ("DELETE", "/v1/keys?name=customer"),
    ] {
        meter.request(method, path, b"[]").unwrap().expect_error(403, "forbidden");
    }
}

#[test]
fn a_bad_row_is_named_and_none_of_its_batch_is_kept() {
    let dev = dev(&[]);
    let mut session = bob(&dev, "customer");
    for (row, start) in [
        (
            json!({ "timestamp": 1_700_000_000_000_i64 }),
            "[500].timestamp: a time must be in Unix seconds",
        ),
        (json!({ "timestamp": -1 }), "[500].timestamp:"),
        (json!({ "timestamp": "today" }), "[500].timestamp:"),
        (json!({ "power": 1 }), "[500]: missing field `timestamp`"),
        (json!({ "timestamp": 1, "power": "1.5" }), "[500].power:"),
        (json!({ "timestamp": 1, "tension": 1e308 }), "[500].tension:"),
        (json!({ "timestamp": 1, "duration": 0 }), "[500].duration:"),
        (json!({ "timestamp": 1, "device": "a\nb" }), "[500].device:"),
        (json!({ "timestamp": 1, "voltage": 230 }), "[500].voltage: unknown field"),
        (json!(null), "[500]: invalid type"),
    ] {
        let mut batch = readings(0..1000, 1.0);
        batch[500] = row;
        let message = session.post("/v1/metrics", &batch).expect_error(400, "bad_request");
        assert!(message.starts_with(start), "{message}");
    }
    for (field, value) in [
        ("metric", json!("heat")),
        ("metric", json!({ "power": null })),
        ("metric", json!(0)),
        ("direction", json!({ "below": null })),
    ] {
        let mut alarms = json!(vec![json!({ "metric": "power", "threshold": 1 }); 2]);
        alarms[1][field] = value;
        let message = session.post("/v1/alarms", &alarms).expect_error(400, "bad_request");
        assert!(message.starts_with(&format!("[1].{field}:")), "{message}");
    }
    assert_eq!(session.get(AVERAGE).ok()["count"], 0);
}

#[test]
fn a_batch_may_reach_each_limit_and_not_pass_it() {
    const MAX_BYTES: usize = 16 << 20;
    let dev = dev(&[]);
    let session = bob(&dev, "customer");
    let post = |body: &[u8]| session.reconnect().request("POST", "/v1/metrics", body).unwrap();
    let mut largest = readings(0..100_000, 1.0).to_string().into_bytes();
    largest.resize(MAX_BYTES + 1, b' ');

    post(&largest).expect_error(413, "too_large");
    post(readings(0..100_001, 1.0).to_string().as_bytes()).expect_error(413, "too_large");
    let mut chunked = session.reconnect();
    let chunk =
        [format!("{:x}\r\n", largest.len()).as_bytes(), &largest, b"\r\n0\r\n\r\n"].concat();
    chunked.send("POST", "/v1/metrics", "Transfer-Encoding: chunked", &chunk).unwrap();
    chunked.response().unwrap().expect_error(413, "too_large");
    let mut announced = session.reconnect();
    announced.send("POST", "/v1/metrics", "Content-Length: 99999999999", b"").unwrap();
    announced.response().unwrap().expect_error(413, "too_large");
    let devices: Vec<_> =
        (0..1001).map(|device| json!({ "timestamp": 1, "device": device.to_string() })).collect();
    post(json!(devices).to_string().as_bytes()).expect_error(413, "too_large");
    assert_eq!(session.reconnect().get(AVERAGE).ok()["count"], 0);

    assert_eq!(post(&largest[..MAX_BYTES]).ok()["written"], 100_000);
}

#[test]
fn a_wrong_path_method_parameter_or_host_is_named() {
    let dev = dev(&[]);
    let mut session = bob(&dev, "customer");
    session.get("/v2/metrics").expect_error(404, "not_found");
    let wrong_method = session.get("/v1/login");
    assert_eq!(wrong_method.headers["allow"], "POST");
    wrong_method.expect_error(405, "method_not_allowed");
    for (query, field) in [
        ("from=x", "from"),
        ("to=1700000000000", "to"),
        ("form=1", "form"),
        ("from=2&to=1", "from"),
    ] {
        let message = session.get(&format!("{AVERAGE}?{query}")).expect_error(400, "bad_request");
        assert!(message.starts_with(field), "{message}");
    }
    for path in ["/v1/metrics?device=car", "/v1/logout?device=car"] {
        let message = session.post(path, &readings(0..1, 1.0)).expect_error(400, "bad_request");
        assert!(message.starts_with("device"), "{message}");
    }
    session.host = "carol.standby.localhost:8443".into();
    session.get(AVERAGE).expect_error(421, "misdirected");
    session.host = "127.0.0.1:8443".into();
    session.get(AVERAGE).ok();
}

#[test]
fn bytes_that_are_not_tls_are_turned_away_and_take_no_instance() {
    let dev = dev(&[]);
    let before = dev.instances();
    for bytes in [
        &b"GET / HTTP/1.1\r\nHost: bob.standby.localhost\r\n\r\n"[..],
        &[0xff; 100],
        b"SSH-2.0-x\r\n",
    ] {
        let mut stream = TcpStream::connect(dev.server.address).unwrap();
        stream.write_all(bytes).unwrap();
        let _ = stream.read_to_end(&mut Vec::new());
    }
    assert_eq!(dev.instances(), before);
    bob(&dev, "customer").logout();
}
