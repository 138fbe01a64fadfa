//! No role can starve another.

use serde_json::json;
use standby_testkit::{Raw, wait_for};

use crate::{AVERAGE, bob, dev, readings};

const METRICS: &str = "/v1/metrics";

/// It has sent more than is read ahead, and never sends the rest.
fn slow_upload(session: &Raw) -> Raw {
    let mut upload = session.reconnect();
    upload.send("POST", METRICS, "Content-Length: 9000000", &[b' '; 100_000]).unwrap();
    upload
}

#[test]
fn slow_uploads_stop_neither_a_push_nor_the_customer_who_revokes_their_key() {
    let dev = dev(&[]);
    let mut meter = bob(&dev, "meter");
    let mut uploads: Vec<_> = (0..5).map(|_| slow_upload(&meter)).collect();

    meter.post(METRICS, &readings(0..3000, 1.0)).ok();
    let mut customer = bob(&dev, "customer");
    customer.post(METRICS, &readings(0..20_000, 1.0)).ok();
    customer.request("DELETE", "/v1/keys?name=meter", b"").unwrap().ok();

    uploads.iter_mut().for_each(|upload| upload.write(b" ").unwrap());
    for mut upload in uploads {
        upload.response().unwrap().expect_error(401, "no_session");
    }
}

#[test]
fn a_download_that_nobody_reads_keeps_no_push_waiting() {
    let dev = dev(&[]);
    let (mut customer, mut meter) = (bob(&dev, "customer"), bob(&dev, "meter"));
    customer.post(METRICS, &readings(0..50_000, 1.5)).ok();
    let mut download = customer.reconnect();
    // Together they are more than the sockets on the way can hold.
    (0..40).for_each(|_| download.send("GET", "/v1/database", "Accept: */*", b"").unwrap());
    assert_eq!(download.status().unwrap(), 200);

    for minute in 50_000..50_060 {
        meter.post(METRICS, &readings(minute..minute + 1, 1.5)).ok();
    }
    assert_eq!(customer.get(AVERAGE).ok()["count"], 50_060);
}

#[test]
fn a_meter_with_more_connections_than_a_router_allows_leaves_room_for_its_customer() {
    let dev = dev(&[]);
    let meter = bob(&dev, "meter");
    let connect = |_| {
        wait_for("a place at the router", || {
            let mut raw = meter.reconnect();
            Some((raw.request("POST", METRICS, b"[]").ok()?, raw))
        })
    };
    let (answers, _held): (Vec<_>, Vec<_>) = (0..200).map(connect).unzip();
    let refused = answers.iter().filter(|answer| answer.json["error"] == json!("unavailable"));
    assert_eq!(refused.count(), 200 - 111);

    bob(&dev, "customer").get(AVERAGE).ok();
}
