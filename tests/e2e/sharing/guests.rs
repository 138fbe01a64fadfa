//! Profiles that only read.

use std::fs;

use serde_json::{Value, json};
use standby_client::Profile;
use standby_testkit::{Dev, Outcome, Raw, wait_for};

use super::{DAY, HOUR, NOVEMBER, columns, hours};
use crate::{AVERAGE, bob, dev};

const SERIES: &str = "/v1/metrics/series";

fn with_readings() -> Dev {
    let dev = dev(&["--wrappers=1"]);
    bob(&dev, "meter").post("/v1/metrics", &hours(0..72, 2.0)).ok();
    dev
}

/// Its profile is the directory `name`.
fn invite(dev: &Dev, name: &str, options: &str) -> Profile {
    dev.standby.line(format!("guest add {name} --out={name} {options}").trim()).ok();
    Profile::load(&dev.standby.path(name)).unwrap()
}

fn as_guest(dev: &Dev, name: &str, line: &str) -> Outcome {
    dev.standby.line(&format!("{line} --profile={name}"))
}

fn states(dev: &Dev) -> Value {
    columns(&dev.standby.line("guest list --json").json()["guests"], &["name", "state"])
}

#[test]
fn a_guest_reads_everything_changes_nothing_and_is_revoked_at_once() {
    let dev = with_readings();
    let mut guest = Raw::logged_in(&invite(&dev, "fitter", ""));
    assert_eq!(as_guest(&dev, "fitter", "export").ok(), dev.standby.line("export").ok());
    let described: Value =
        serde_json::from_str(include_str!("../../../docs/openapi.json")).unwrap();
    for (path, methods) in described["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            let is_allowed =
                operation["x-roles"].as_array().unwrap().contains(&json!("standby-guest"));
            if !is_allowed {
                guest
                    .reconnect()
                    .request(&method.to_uppercase(), path, b"")
                    .unwrap()
                    .expect_error(403, "forbidden");
            }
            assert!(
                !is_allowed
                    || method == "get"
                    || [SERIES, "/v1/login", "/v1/logout"].contains(&&**path)
            );
        }
    }
    dev.standby.line("guest add fitter --out=other").fails_with("revoke that one");
    dev.standby.line("guest add other --out=fitter").fails_with("exists already");
    dev.standby.line("guest add other --out=other --until=2020").fails_with("in the future");
    dev.standby.line("guest revoke customer").fails_with("no guest has that name");
    assert!(!dev.standby.path("other").exists());

    dev.standby.line("guest revoke fitter").ok();
    guest.get(AVERAGE).expect_error(401, "no_session");
    as_guest(&dev, "fitter", "average").fails_with("revoked");
    assert_eq!(states(&dev), json!([]));
}

#[test]
fn an_open_session_ends_when_the_invitation_expires_or_its_inviter_is_revoked() {
    let dev = with_readings();
    let mut lasting = Raw::logged_in(&invite(&dev, "lasting", ""));
    // A loaded machine may need longer than this to let the guest in.
    let mut brief = (1..)
        .find_map(|round| {
            let until = standby_authority::now().as_secs() + 2 * round;
            let added = dev
                .standby
                .line(&format!("guest add brief{round} --out=brief{round} --until={until}"));
            let mut raw = Raw::connect(
                &Profile::load(&dev.standby.path(format!("brief{round}")))
                    .ok()
                    .filter(|_| added.succeeded)?,
            );
            raw.request("GET", "/v1/attestation", b"").ok()?;
            (raw.login(None).status == 200).then_some(raw)
        })
        .unwrap();
    let refusal = wait_for("the expiry", || Some(brief.get(AVERAGE)).filter(|it| it.status != 200));
    assert!(refusal.expect_error(403, "forbidden").contains("invitation has expired"));
    assert_eq!(states(&dev)[1][1], "expired");

    dev.standby.line("user revoke bob --role=meter").ok();
    lasting.get(AVERAGE).ok();
    dev.standby.line("user revoke bob --role=customer").ok();
    assert!(lasting.get(AVERAGE).expect_error(403, "forbidden").contains("revoked"));
}

#[test]
fn no_restore_upload_or_reopening_lets_a_guest_back_in() {
    let dev = with_readings();
    invite(&dev, "old", "");
    dev.standby.line("store backup saved").ok();
    dev.standby.line("guest revoke old").ok();
    dev.standby.line("store restore saved --yes").ok();
    as_guest(&dev, "old", "average").fails_with("restored or replaced");

    let mut guest = Raw::logged_in(&invite(&dev, "new", ""));
    dev.standby.line("account download bob.db").ok();
    dev.standby.line("account upload bob.db --confirm=bob").ok();
    guest.get(AVERAGE).expect_error(403, "forbidden");
    assert_eq!(states(&dev), json!([["old", "ended"], ["new", "ended"]]));
    dev.standby.line("guest add old --out=again").ok();
    assert_eq!(as_guest(&dev, "again", "average --json").json()["count"], 72);

    dev.standby.line("user erase bob --yes").ok();
    dev.standby.line("user reopen bob").ok();
    as_guest(&dev, "new", "average").fails_with("revoked");
    assert_eq!(dev.standby.line("average --json").json()["count"], 0);
}

#[test]
fn a_guest_by_day_sees_whole_days_that_are_over_and_nothing_finer() {
    let dev = with_readings();
    let now = standby_authority::now().as_secs().cast_signed();
    bob(&dev, "meter")
        .post(
            "/v1/metrics",
            &json!([{ "timestamp": now + HOUR, "duration": 60, "power": 9, "device": "oven" }]),
        )
        .ok();
    fs::write(dev.standby.path("tariff.toml"), "price = 1").unwrap();
    dev.standby.line("tariff set tariff.toml").ok();
    let mut guest = Raw::logged_in(&invite(&dev, "adviser", "--by=day --timezone=Europe/Paris"));

    let days = as_guest(&dev, "adviser", "average --by=day --timezone=Europe/Paris --json").json();
    assert_eq!(
        columns(&days, &["energy", "power"]),
        json!([[46.0, null], [48.0, null], [48.0, null], [2.0, null]])
    );
    assert_eq!(guest.get(AVERAGE).ok()["count"], 72);
    let tariff = as_guest(&dev, "adviser", "tariff show");
    assert!(tariff.stdout.is_empty() && tariff.stderr.contains("hidden from this guest"));
    let device = json!([{ "name": "", "count": 72, "first": NOVEMBER - HOUR, "last": NOVEMBER + 3 * DAY - HOUR }]);
    assert_eq!(guest.get("/v1/devices").ok()["devices"], device);
    assert_eq!(
        guest.post(SERIES, &json!({ "edges": [now + 60, now + 2 * HOUR] })).ok()["buckets"][0]["count"],
        0
    );
    for line in [
        "average --by=day",
        "average --by=hour --timezone=Europe/Paris",
        "average --from=2023-11-02",
        "average --device=oven",
        "export",
        "alarm crossings",
        "watch",
        "dashboard",
    ] {
        as_guest(&dev, "adviser", line).fails_with("limited to \"totals by day in Europe/Paris\"");
    }

    // Nor does its certificate go with the key of a guest who may see more.
    invite(&dev, "fitter", "");
    fs::copy(dev.standby.path("fitter/data.key"), dev.standby.path("adviser/data.key")).unwrap();
    as_guest(&dev, "adviser", "export").fails_with("mixed up");
}

#[test]
fn a_guest_sees_no_period_whose_readings_are_still_to_come() {
    let dev = dev(&[]);
    let yesterday = standby_authority::now().as_secs().cast_signed() / DAY * DAY - DAY;
    let mut guest = Raw::logged_in(&invite(&dev, "adviser", "--by=day"));
    for (hour, count) in [(0, 0), (22, 0), (23, 3)] {
        let reading =
            json!([{ "timestamp": yesterday + hour * HOUR, "duration": HOUR, "power": 1 }]);
        bob(&dev, "meter").post("/v1/metrics", &reading).ok();
        assert_eq!(guest.get(AVERAGE).ok()["count"], count);
    }
}

#[test]
fn a_guest_with_every_connection_that_it_can_get_leaves_room_for_its_user() {
    let dev = with_readings();
    let guest = Raw::logged_in(&invite(&dev, "fitter", ""));
    let mut held = Vec::from_iter((0..20).map(|_| guest.reconnect()));
    let served = held
        .iter_mut()
        .filter_map(|it| it.request("GET", AVERAGE, b"").ok())
        .filter(|it| it.status == 200);
    assert_eq!(served.count(), 7);
    dev.standby.line("guest revoke fitter").ok();
}

#[test]
fn a_guest_of_sql_reads_and_can_neither_write_nor_hold_the_lock() {
    let dev = dev(&["--app=sql", "--launcher=native"]);
    dev.standby.run(&["sql", "CREATE TABLE t (a); INSERT INTO t VALUES (7)"]).ok();
    dev.standby
        .line("guest add adviser --out=adviser --by=day")
        .fails_with("reads everything, or nothing");
    dev.standby.line("share add grid").fails_with("has no services");
    let mut guest = Raw::logged_in(&invite(&dev, "auditor", ""));
    let sql = |text: &str| dev.standby.run(&["sql", "--csv", "--profile=auditor", text]);
    assert_eq!(sql("SELECT a FROM t").ok(), "a\n7\n");

    let mut pipeline = |baton: &Value, statements: &[&str]| {
        let requests = Value::from_iter(
            statements.iter().map(|sql| json!({ "type": "execute", "stmt": { "sql": sql } })),
        );
        let mut reply =
            guest.post("/v2/pipeline", &json!({ "baton": baton, "requests": requests })).ok();
        let codes =
            reply["results"].as_array().unwrap().iter().map(|it| it["error"]["code"].clone());
        (Value::from_iter(codes), reply["baton"].take())
    };
    for write in [
        "DELETE FROM t",
        "WITH x AS (SELECT 1) DELETE FROM t",
        "CREATE TEMP TABLE t (b)",
        "PRAGMA user_version = 3",
        "PRAGMA foreign_keys = OFF",
        "VACUUM",
    ] {
        assert!(!sql(write).succeeded || write.contains("foreign_keys"), "{write}");
        assert!(pipeline(&Value::Null, &[write]).0[0].is_string(), "{write}");
        assert!(pipeline(&Value::Null, &["BEGIN", write, "COMMIT"]).0[1].is_string(), "{write}");
    }
    assert!(!sql("SELECT * FROM t JOIN '_standby_guests'").succeeded);
    let (codes, baton) =
        pipeline(&Value::Null, &["BEGIN", "SELECT * FROM t", "COMMIT", "BEGIN IMMEDIATE"]);
    assert_eq!(codes, json!([null, null, null, null]));
    assert_eq!(pipeline(&baton, &["SELECT 1"]).0, json!(["TRANSACTION_TIMEOUT"]));
    let endless =
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n";
    assert_eq!(
        pipeline(&Value::Null, &[endless; 2]).0,
        json!(["SQLITE_INTERRUPT", "SQLITE_ERROR"])
    );
    assert_eq!(
        dev.standby
            .run(&["sql", "--csv", "SELECT a, user_version FROM t, pragma_user_version"])
            .ok(),
        "a,user_version\n7,0\n"
    );
}
