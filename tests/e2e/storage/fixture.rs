//! Every version opens the `dev` directories that earlier ones wrote. See `tests/fixtures`.

use std::{env, fs, path::Path};

use serde_json::{Value, json};
use standby_testkit::{Dev, Raw, Signal, copy_tree};

use super::visitor::{METRICS, Visitor};
use crate::{AVERAGE, background::Background, bob, dev, standby};

const SQL: [&str; 4] = ["--app=sql", "--launcher=native", "--wrappers=1", "--standby=1"];
const METER: [&str; 2] = ["--wrappers=1", "--standby=1"];
const AS_BOB: &str = "--profile=.standby/users/bob/customer";
const PINNED: &str = "users/bob/meter/profile.toml";
/// No build has this measurement.
const PIN: &str = "0101010101010101010101010101010101010101010101010101010101010101";

#[test]
fn directories_that_earlier_versions_wrote_still_open() {
    let fixtures = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures"));
    let dirs = fixtures.unwrap().map(|entry| entry.unwrap().path());
    let dirs: Vec<_> = dirs.filter(|dir| dir.join("store").is_dir()).collect();
    assert!(!dirs.is_empty());
    dirs.iter().for_each(|dir| check_a_copy_of(dir));
}

#[test]
fn a_directory_that_this_version_writes_opens_elsewhere() {
    let dev = dev(&SQL);
    fs::write(dev.path("sql-reply.json"), insert_once(&dev).to_string()).unwrap();

    let mut dev = switch(dev, &METER);
    let mut customer = bob(&dev, "customer");
    customer.post("/v1/alarms", &json!([{ "metric": "power", "threshold": 3.5 }])).ok();
    for (device, power) in [("house", 1.0), ("garage", 4.0)] {
        let reading = |n: i64| json!({ "device": device, "timestamp": 1_700_000_000 + n * 900, "power": power });
        customer.post(METRICS, &(0..100).map(reading).collect()).ok();
    }
    customer.logout();
    fs::write(dev.path("garage.key"), dev.standby.line("key add garage").ok()).unwrap();
    fs::copy(dev.profile("bob", "customer").file("data.key"), dev.path("rotated-out.key")).unwrap();
    dev.standby.line("key rotate").ok();
    assert_eq!(crossings_shown(&dev, "watch"), 1);

    let pins = format!(
        "measurements = [\"{PIN}\"]\nstatuses = [\"SWHardeningNeeded\"]\nadvisories = [\"INTEL-SA-00615\"]\n"
    );
    fs::write(dev.path(PINNED), fs::read_to_string(dev.path(PINNED)).unwrap() + &pins).unwrap();
    let mut meter = start_meter(&dev);
    meter.feed("1800000060,2.5\n");
    assert!(!meter.finish());

    dev.add_users(&["eve"]);
    dev.standby.line("user revoke eve --role=meter").ok();
    dev.standby.line("user erase eve --app=meter --yes").ok();
    dev.standby.line("store backup .standby/backup").ok();
    dev.server.stop(Signal::TERM);
    check_a_copy_of(&dev.path(""));
    if let Some(to) = env::var_os("STANDBY_WRITE_FIXTURE") {
        assert!(!Path::new(&to).exists(), "a fixture is never replaced");
        copy_tree(&dev.path(""), Path::new(&to));
    }
}

fn check_a_copy_of(dir: &Path) {
    let standby = standby();
    copy_tree(dir, &standby.path(".standby"));
    let dev = Dev::start(standby, &[&["--no-demo"], &METER[..]].concat());
    check_vault(&dev);
    check_profiles(&dev);
    check_refusals(&dev);

    let dev = switch(dev, &SQL);
    assert_eq!(insert_once(&dev), text(&dev, "sql-reply.json").parse::<Value>().unwrap());

    fs::remove_dir_all(dev.path("store/meter/bob")).unwrap();
    let dev = switch(dev, &METER);
    dev.standby.line("store restore .standby/backup --yes --store-lost").ok();
    assert_eq!(Visitor::new(dev.profile("bob", "customer")).average(), (200, 2.5));
    check_refusals(&dev);
}

fn check_vault(dev: &Dev) {
    let mut customer = Raw::connect(&dev.profile("bob", "customer"));
    let login = customer.login(Some(&text(dev, "users/bob/customer/receipt").into())).ok();
    assert_ne!(login["restored"], true);
    for (query, count, power) in [("", 200, 2.5), ("?device=garage", 100, 4.0)] {
        let average = customer.get(&format!("{AVERAGE}{query}")).ok();
        assert_eq!((&average["count"], &average["power"]), (&json!(count), &json!(power)));
    }
    let log_in = |role, key| {
        Raw::connect(&dev.profile("bob", role)).post("/v1/login", &json!({ "key": text(dev, key) }))
    };
    log_in("customer", "rotated-out.key").expect_error(403, "wrong_key");
    log_in("meter", "garage.key").ok();
    bob(dev, "meter").post(METRICS, &json!([{ "timestamp": 1_800_000_000, "power": 2.5 }])).ok();
    assert_eq!(customer.get(AVERAGE).ok()["count"], 201);

    dev.standby.line(&format!("account download bob.db {AS_BOB}")).ok();
    let sql = rusqlite::Connection::open(dev.standby.path("bob.db")).unwrap();
    assert_eq!(sql.query_row("SELECT threshold FROM alarms", [], |row| row.get(0)), Ok(3.5));
}

/// The bookmark of `watch`, the pins, and the reading that they have kept in the spool.
fn check_profiles(dev: &Dev) {
    assert_eq!((crossings_shown(dev, "watch"), crossings_shown(dev, "watch --all")), (0, 1));
    let mut meter = start_meter(dev);
    assert!(!meter.finish());
    let refusal = meter.says("which `measurements` lacks");
    let policy: toml::Table = text(dev, "policy.toml").parse().unwrap();
    let running = policy["apps"]["meter"]["accept"]["enclaves"][0]["mrenclave"].as_str().unwrap();
    assert!(refusal.contains(running), "{refusal}");
    fs::write(dev.path(PINNED), text(dev, PINNED).replace(PIN, running)).unwrap();
    assert!(start_meter(dev).finish());
    assert_eq!(Visitor::new(dev.profile("bob", "customer")).average(), (202, 2.5));
}

fn check_refusals(dev: &Dev) {
    for (role, cause) in [("meter", "revoked"), ("customer", "erased")] {
        let refusal = Visitor::new(dev.profile("eve", role)).persist("GET", AVERAGE, "");
        let message = refusal.expect_error(403, "forbidden");
        assert!(message.contains(cause), "{message}");
    }
}

/// It fails if it runs twice, and its reply is random.
fn insert_once(dev: &Dev) -> Value {
    let statements =
        ["CREATE TABLE t (a)", "INSERT INTO t VALUES (hex(randomblob(8))) RETURNING a"];
    let body = json!({ "statements": statements.map(|sql| json!({ "sql": sql })) }).to_string();
    let headers = format!("Idempotency-Key: first\r\nContent-Length: {}", body.len());
    let mut session = bob(dev, "customer");
    session.send("POST", "/v1/sql", &headers, body.as_bytes()).unwrap();
    session.response().unwrap().ok()
}

fn crossings_shown(dev: &Dev, command: &str) -> usize {
    let watch = Background::start(&dev.standby, &format!("{command} {AS_BOB}"));
    watch.says("Watching");
    watch.stop().matches("above 3.5").count()
}

fn start_meter(dev: &Dev) -> Background {
    Background::start(&dev.standby, "meter --interval=30d --profile=.standby/users/bob/meter")
}

fn switch(mut dev: Dev, options: &[&str]) -> Dev {
    dev.server.stop(Signal::TERM);
    Dev::start(dev.standby, &[&["--no-demo"], options].concat())
}

fn text(dev: &Dev, name: &str) -> String {
    fs::read_to_string(dev.path(name)).unwrap().trim().to_owned()
}
