//! Every version opens the `dev` directories that earlier ones wrote. See `tests/fixtures`.

use std::{env, fs, path::Path};

use serde_json::json;
use standby_testkit::{Dev, Raw, Signal, copy_tree};

use super::visitor::METRICS;
use crate::{AVERAGE, bob, dev, standby};

#[test]
fn directories_that_earlier_versions_wrote_still_open() {
    let fixtures = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures"));
    let dirs = fixtures.unwrap().map(|entry| entry.unwrap().path());
    let dirs: Vec<_> = dirs.filter(|dir| dir.join("store").is_dir()).collect();
    assert!(!dirs.is_empty());
    dirs.iter().for_each(|dir| check_a_copy_of(dir));
}

#[test]
fn a_directory_that_this_version_writes_opens_elsewhere() {
    let mut dev = dev(&["--wrappers=1", "--standby=1"]);
    let mut customer = bob(&dev, "customer");
    for (device, power) in [("house", 1.0), ("garage", 4.0)] {
        let reading = |n: i64| json!({ "device": device, "timestamp": 1_700_000_000 + n * 900, "power": power });
        customer.post(METRICS, &(0..100).map(reading).collect()).ok();
    }
    customer.post("/v1/alarms", &json!([{ "metric": "power", "threshold": 3.5 }])).ok();
    customer.logout();
    fs::write(dev.path("garage.key"), dev.standby.line("key add garage").ok()).unwrap();
    fs::copy(dev.profile("bob", "customer").file("data.key"), dev.path("rotated-out.key")).unwrap();
    dev.standby.line("key rotate").ok();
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
    let dev = Dev::start(standby, &["--no-demo", "--wrappers=1"]);
    let text = |name| fs::read_to_string(dev.path(name)).unwrap().trim().to_owned();
    let mut customer = Raw::connect(&dev.profile("bob", "customer"));
    let login = customer.login(Some(&text("users/bob/customer/receipt").into())).ok();
    assert_ne!(login["restored"], true);
    for (query, count, power) in [("", 200, 2.5), ("?device=garage", 100, 4.0)] {
        let average = customer.get(&format!("{AVERAGE}{query}")).ok();
        assert_eq!((&average["count"], &average["power"]), (&json!(count), &json!(power)));
    }
    let log_in = |role, key| {
        Raw::connect(&dev.profile("bob", role)).post("/v1/login", &json!({ "key": text(key) }))
    };
    log_in("customer", "rotated-out.key").expect_error(403, "wrong_key");
    log_in("meter", "garage.key").ok();
    bob(&dev, "meter").post(METRICS, &json!([{ "timestamp": 1_800_000_000, "power": 2.5 }])).ok();
    assert_eq!(customer.get(AVERAGE).ok()["count"], 201);

    dev.standby.line("account download bob.db").ok();
    let sql = rusqlite::Connection::open(dev.standby.path("bob.db")).unwrap();
    assert_eq!(sql.query_row("SELECT threshold FROM alarms", [], |row| row.get(0)), Ok(3.5));
}
