//! Tokens, and how long an instance lives.

use std::fs;

use serde_json::json;
use standby_client::Profile;
use standby_meter_client::{MeterSession, Selection};
use standby_testkit::{Cluster, Raw, is_running, wait_for, wait_until};

use crate::{AVERAGE, bob, dev, readings, standby};

#[test]
fn both_roles_share_one_instance_which_ends_with_the_last_logout() {
    let dev = dev(&[]);
    let (mut meter, mut customer) = (bob(&dev, "meter"), bob(&dev, "customer"));
    let [pid] = dev.pids("user", "bob")[..] else { panic!("bob has one instance") };
    meter.post("/v1/metrics", &readings(0..3, 1.0)).ok();
    meter.logout();
    assert_eq!(customer.get(AVERAGE).ok()["count"], 3);
    customer.logout();
    wait_until("the instance to end", || !is_running(pid));
}

#[test]
fn a_token_is_of_no_use_beside_another_roles_certificate() {
    let dev = dev(&[]);
    let customer = bob(&dev, "customer");
    let mut meter = Raw::connect(&dev.profile("bob", "meter"));
    meter.token = customer.token.clone();
    meter.get(AVERAGE).expect_error(401, "no_session");
}

#[tokio::test]
async fn an_idle_session_ends_with_its_instance_and_the_library_logs_in_again() {
    let dev = dev(&["--idle-timeout=2s"]);
    let mut session = dev.client("bob", "customer").login().await.unwrap();
    wait_until("the instance to end", || dev.pids("user", "bob").is_empty());
    assert_eq!(session.average(&Selection::default()).await.unwrap().count, 0);
    assert!(session.retries() > 0);
}

#[test]
fn a_busy_session_still_ends_at_its_time_to_live() {
    let dev = dev(&["--session-ttl=2s"]);
    let mut session = Raw::connect(&dev.profile("bob", "customer"));
    assert_eq!(session.login(None).ok()["expires_in"], 2);
    let refusal = wait_for("the session to end", || {
        session
            .reconnect()
            .request("GET", AVERAGE, b"")
            .ok()
            .filter(|response| response.status != 200)
    });
    refusal.expect_error(401, "no_session");
}

#[test]
fn a_connection_that_never_logs_in_does_not_keep_its_instance() {
    let dev = dev(&[]);
    let mut idle = Raw::connect(&dev.profile("bob", "customer"));
    idle.get(AVERAGE).expect_error(401, "no_session");
    wait_until("the instance to end", || dev.pids("user", "bob").is_empty());
}

#[test]
fn a_login_keeps_its_connection_if_the_last_session_ends_while_it_arrives() {
    let dev = dev(&[]);
    let profile = dev.profile("bob", "customer");
    let (leaving, mut idle) = (Raw::logged_in(&profile), Raw::connect(&profile));
    idle.get("/v1/devices").expect_error(401, "no_session");
    let key = fs::read_to_string(profile.file(Profile::DATA_KEY)).unwrap();
    let login = json!({ "key": key.trim() }).to_string();
    let mut arriving = Raw::connect(&profile);
    let framing = format!("Expect: 100-continue\r\nContent-Length: {}", login.len());
    arriving.send("POST", "/v1/login", &framing, b"").unwrap();
    arriving.response().unwrap().expect_status(100);
    leaving.logout();
    assert!(idle.response().is_err(), "an idle connection is closed");
    arriving.write(login.as_bytes()).unwrap();
    arriving.token = arriving.response().unwrap().ok()["token"].as_str().map(str::to_owned);
    arriving.get("/v1/devices").ok();
}

#[test]
fn a_slow_upload_does_not_hold_up_the_users_other_requests() {
    let dev = dev(&[]);
    let (mut meter, body) = (bob(&dev, "meter"), readings(0..10_000, 1.0).to_string());
    let (first, rest) = body.as_bytes().split_at(body.len() / 2);
    meter.send("POST", "/v1/metrics", &format!("Content-Length: {}", body.len()), first).unwrap();
    let mut customer = bob(&dev, "customer");
    assert_eq!(customer.get(AVERAGE).ok()["count"], 0);
    meter.write(rest).unwrap();
    assert_eq!(meter.response().unwrap().ok()["written"], 10_000);
    assert_eq!(customer.get(AVERAGE).ok()["count"], 10_000);
}

#[test]
fn a_session_does_not_go_idle_while_a_body_arrives() {
    let dev = dev(&["--idle-timeout=3s"]);
    dev.add_users(&["carol"]);
    let (mut slow, body) = (bob(&dev, "meter"), readings(0..3, 1.0).to_string());
    slow.send("POST", "/v1/metrics", &format!("Content-Length: {}", body.len()), b"").unwrap();
    let _later = Raw::logged_in(&dev.profile("carol", "meter"));
    wait_until("a later session to go idle", || dev.pids("user", "carol").is_empty());
    slow.write(body.as_bytes()).unwrap();
    assert_eq!(slow.response().unwrap().ok()["written"], 3);
}

#[test]
fn a_login_and_every_change_name_their_commit_in_a_header_which_the_client_keeps() {
    let dev = dev(&[]);
    let mut raw = Raw::connect(&dev.profile("bob", "customer"));
    let spare = json!({ "name": "spare", "role": "meter", "key": "1".repeat(64) });
    for reply in [
        raw.login(None),
        raw.post("/v1/metrics", &readings(0..1, 1.0)),
        raw.post("/v1/keys", &spare),
        raw.request("DELETE", "/v1/keys?name=spare", &[]).unwrap(),
    ] {
        assert_eq!(reply.json["receipt"], reply.headers["standby-receipt"]);
    }
    assert!(!raw.get(AVERAGE).headers.contains_key("standby-receipt"));

    dev.standby.line("alarm add power above 5").ok();
    let kept = fs::read_to_string(dev.path("users/bob/customer/receipt")).unwrap();
    assert_eq!(raw.login(None).ok()["receipt"], kept.trim());
}

#[test]
fn a_login_asks_the_authority_once_whether_or_not_the_vault_is_open() {
    let cluster = Cluster::start(standby(), &[&[]]);
    cluster.add_users(&["bob"]);
    let asked = || {
        ["login", "read_head"].map(|request| {
            let series =
                format!(r#"standby_authority_request_seconds_count{{request="{request}"}}"#);
            cluster.authority.metric(&series)
        })
    };
    let _sessions = ["meter", "customer"].map(|role| Raw::logged_in(&cluster.profile("bob", role)));
    assert_eq!(asked(), [2.0, 0.0]);
}
