//! `alarm`, `watch`, and the event stream under them.

use std::time::Duration;

use serde_json::json;
use standby_client::{ErrorCode, Events, Secret};
use standby_testkit::{Dev, wait_until};

use crate::{background::Background, bob, dev, readings};

/// A quiet minute, then one at `power`.
fn spike(dev: &Dev, minute: i64, power: f64) {
    let batch =
        json!([readings(minute - 1..minute, 0.0)[0], readings(minute..minute + 1, power)[0]]);
    let mut meter = Background::start(&dev.standby, "meter --profile=.standby/users/bob/meter");
    meter.feed(&format!("{}\n{}\n", batch[0], batch[1]));
    assert!(meter.finish());
}

#[test]
fn alarms_are_added_listed_and_removed_and_their_crossings_stay() {
    let dev = dev(&[]);
    let run = |line: &str| dev.standby.line(line);
    assert_eq!(run("alarm add power 5").ok(), "ID  ALARM\n1   power above 5 kW\n");
    run("alarm add power below -2.5").ok();
    run("alarm add power above NaN").fails_with("not a threshold");
    spike(&dev, 1, -3.0);
    run("alarm remove 1 7").fails_with("no alarm 7");
    assert_eq!(run("alarm remove 2").ok(), "Removed power below -2.5 kW\n");
    spike(&dev, 3, -4.0);
    assert_eq!(
        run("alarm list --json").json(),
        json!([{ "id": 1, "metric": "power", "threshold": 5.0, "direction": "above" }])
    );
    assert_eq!(
        run("alarm crossings").ok(),
        "2023-11-14 22:14:20 UTC  power below -2.5 kW: -3 kW\n"
    );
}

#[test]
fn watch_shows_each_crossing_once_through_absence_expiry_and_a_restart() {
    let mut dev = dev(&["--session-ttl=2s"]);
    dev.standby.line("alarm add power 5").ok();
    spike(&dev, 1, 6.0);
    let watch = Background::start(&dev.standby, "watch");
    assert!(watch.says("Watching").contains("away:\n2023-11-14 22:14:20 UTC  power above 5 kW: 6"));
    let first = dev.pids("user", "bob");
    wait_until("the session to expire", || dev.pids("user", "bob") != first);
    spike(&dev, 3, 7.0);
    watch.says(": 7 kW");
    dev.restart();
    spike(&dev, 5, 8.0);
    watch.says(": 8 kW");
    assert_eq!(watch.stop().matches("above 5").count(), 3);

    spike(&dev, 7, 9.0);
    let watch = Background::start(&dev.standby, "watch --json");
    let said = watch.says("Watching");
    assert!(said.matches("value").count() == 1 && said.contains("\"value\":9.0"), "{said}");
}

#[test]
fn watch_misses_nothing_when_ids_start_again_and_repeats_nothing_after_a_correction() {
    let dev = dev(&[]);
    let shown =
        || Background::start(&dev.standby, "watch").says("Watching").matches("5 kW:").count();
    dev.standby.line("alarm add power 5").ok();
    [1, 3].into_iter().for_each(|minute| spike(&dev, minute, 6.0));
    assert_eq!(shown(), 2);
    spike(&dev, 1, 1.0);
    assert_eq!(shown(), 0);

    // The second crossing comes again, with its old id, behind a new one.
    dev.standby.line("user erase bob --yes").ok();
    dev.standby.line("user reopen bob").ok();
    dev.standby.line("alarm add power 5").ok();
    [-1, 3, 9].into_iter().for_each(|minute| spike(&dev, minute, 6.0));
    assert_eq!(shown(), 2);
}

#[tokio::test]
async fn streams_hold_no_thread_resume_by_id_and_end_at_logout_or_revocation() {
    let dev = dev(&[]);
    let (client, mut owner, key) =
        (dev.client("bob", "customer"), bob(&dev, "customer"), Secret::random());
    owner.post("/v1/alarms", &json!([{ "metric": "power", "threshold": 5 }])).ok();
    owner.post("/v1/keys", &json!({ "name": "spare", "role": "customer", "key": key })).ok();
    let mut spare = client.login_with(key).await.unwrap();
    let mut session = client.with_patience(Duration::ZERO).login().await.unwrap();
    let mut revoked = spare.subscribe("/v1/events", 1).await.unwrap();
    let mut streams = Vec::new();
    for _ in 1..32 {
        streams.push(session.subscribe("/v1/events", 0).await.unwrap());
    }
    let refusal = session.subscribe("/v1/events", 0).await.err().unwrap();
    assert_eq!(refusal.code(), Some(ErrorCode::Unavailable));

    let next = async |events: &mut Events| {
        let event = tokio::time::timeout(Duration::from_secs(90), events.next()).await;
        event.expect("an event or the end").unwrap().map(|event| event.id)
    };
    for id in [1, 2] {
        spike(&dev, id as i64 * 2, 6.0);
        for events in &mut streams {
            assert_eq!(next(events).await, Some(id));
        }
    }
    assert_eq!(next(&mut revoked).await, Some(2));
    owner.request("DELETE", "/v1/keys?name=spare", b"").unwrap().ok();
    assert_eq!(next(&mut revoked).await, None);
    session.logout().await.unwrap();
    assert_eq!(next(&mut streams[0]).await, None);
}
