//! `standby meter`.

use std::{fs, io::Write, os::unix::fs::PermissionsExt};

use serde_json::json;
use standby_testkit::files_under;

use crate::{background::Background, bob, dev};

#[test]
fn readings_outlive_an_absent_service_and_a_kill_and_bad_lines_are_named() {
    let mut dev = dev(&[]);
    let mut meter = Background::start(&dev.standby, "meter --interval=100ms --spool=spool");
    meter.feed("2024-03-01T18:00Z,1\r\n");
    meter.says("Stored 1 reading");
    dev.standby.line("meter --spool=spool").fails_with("another meter");
    drop(meter);

    dev.server.kill();
    let mut meter = Background::start(&dev.standby, "meter --interval=100ms --spool=spool");
    meter.feed(&format!(
        "2\n\n0,5\n{}\n{{\"timestamp\":1700000000,\"power\":3}}\n",
        "9".repeat(5000)
    ));
    meter.feed("{\"timestamp\":1700000000000,\"power\":3}\nNaN\n{\"watts\":1}\n");
    meter.says("The service is away");
    let said = meter.says("line 8: unknown field `watts`");
    for cause in ["3: write decimals", "4: it is over", "6: a time must", "7: a value must"] {
        assert!(said.contains(&format!("Skipped line {cause}")), "{said}");
    }
    drop(meter);
    for file in files_under(&dev.standby.path("spool")) {
        assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o077, 0);
        // As a power cut would leave it.
        fs::File::options().append(true).open(file).unwrap().write_all(b"{\"timest").unwrap();
    }
    dev.standby.line("meter --spool=spool").fails_with("wait in spool");

    dev.restart();
    let mut meter = Background::start(&dev.standby, "meter --interval=30d --spool=spool");
    meter.feed("1700000060,6");
    assert!(meter.finish());
    assert_eq!(dev.standby.line("average").ok(), "4 readings, 3.000000 kW\n");
    let mut left = files_under(&dev.standby.path("spool"));
    left.sort();
    assert_eq!(left, ["spool/format-1", "spool/lock"].map(|name| dev.standby.path(name)));
}

#[test]
fn a_full_spool_is_pushed_early_and_loses_nothing() {
    let dev = dev(&[]);
    let device = "d".repeat(64);
    let mut meter = Background::start(
        &dev.standby,
        &format!("meter --interval=30d --spool-limit=1 --device={device}"),
    );
    meter.feed(&(0..10_000).map(|n| format!("{},1\n", 1_700_000_000 + n)).collect::<String>());
    meter.says("The spool is full");
    assert!(meter.finish());
    assert_eq!(dev.standby.line("average").ok(), "10000 readings, 1.000000 kW\n");
}

#[test]
fn a_batch_that_the_service_refuses_is_set_aside_and_the_pushing_goes_on() {
    let dev = dev(&[]);
    let devices = (0..1_000).map(|device| json!({ "timestamp": 1, "device": format!("{device}") }));
    bob(&dev, "meter").post("/v1/metrics", &devices.collect()).ok();
    let mut meter =
        Background::start(&dev.standby, "meter --interval=100ms --spool=spool --device=7");
    meter.feed("{\"timestamp\":1700000000,\"power\":2,\"device\":\"one more\"}\n");
    let said = meter.says("which `standby import` reads");
    meter.feed("1700000000,4\n");
    meter.says("Stored 1 reading");
    assert!(!meter.finish());
    dev.standby.line("meter --spool=spool").ok();
    assert_eq!(dev.standby.line("average --from 2020").ok(), "1 reading, 4.000000 kW\n");

    let spooled = standby_testkit::files_under(&dev.standby.path("spool"));
    let is_named = |file: &&std::path::PathBuf| {
        said.contains(&format!("spool/{}", file.file_name().unwrap().display()))
    };
    let file = spooled.iter().find(is_named).expect(&said).to_str().unwrap();
    dev.standby.line("delete --from 1970 --to 1971 --device 0 --yes").ok();
    dev.standby.run(&["import", file]).ok();
    assert_eq!(dev.standby.line("average --from 2020").ok(), "2 readings, 3.000000 kW\n");
}
