//! `standby load`: its figures, and that it notices what goes wrong.

use std::{
    collections::HashSet,
    io::{BufRead, BufReader, Lines},
    process::{Child, ChildStderr, Stdio},
};

use serde_json::json;
use standby_testkit::{Dev, Raw, Signal, files_under, signal, wait_until};

use crate::{AVERAGE, bob, dev, readings, standby};

#[test]
fn customers_and_meters_are_timed_and_checked_beside_other_data_and_earlier_runs() {
    let dev = dev(&[]);
    dev.add_users(&["carol", "dave"]);
    let mut own = bob(&dev, "customer");
    own.post("/v1/metrics", &readings(0..10, 2.0)).ok();
    own.post("/v1/alarms", &json!([{ "metric": "power", "threshold": 5 }])).ok();
    let alarms = own.get("/v1/alarms").ok();
    let counts = |options: &str| {
        let csv = dev.standby.line(&format!("load --csv --duration=1s {options}")).ok();
        let count = |line: &str| line.split(',').take(2).collect::<Vec<_>>().join(" ");
        csv.lines().skip(1).map(count).collect::<Vec<_>>()
    };
    let customers = "--active=0.67 --session=500ms --interval=100ms";
    for (ratio, requests) in [(0, "QUERY_AVG 20"), (1, "WRITE 20")] {
        let options = format!("{customers} --write-ratio={ratio}");
        assert_eq!(counts(&options), ["LOGIN 4", requests, "LOGOUT 4"]);
    }
    let meters = "--as=meters --active=1 --interval=500ms --hours=3";
    assert_eq!(counts(meters), ["LOGIN 6", "LONG_WRITE 6", "LOGOUT 6"]);
    assert_eq!(own.get("/v1/alarms").ok(), alarms);
    let mine = own.get(&format!("{AVERAGE}?device=")).ok();
    assert_eq!((&mine["count"], &mine["power"]), (&json!(10), &json!(2.0)));
}

#[test]
fn requests_that_fall_due_during_a_stall_are_timed_from_then() {
    let dev = dev(&["--strategy=on-demand", "--start-delay=1s"]);
    let csv = dev.standby.line("load --csv --duration=500ms --interval=50ms --write-ratio=0").ok();
    let queries = csv.lines().find_map(|line| line.strip_prefix("QUERY_AVG,10,")).unwrap();
    let median: f64 = queries.split(',').next().unwrap().parse().unwrap();
    assert!(median >= 500.0, "{csv}");
}

#[test]
fn readings_that_change_behind_its_back_make_it_fail() {
    let dev = dev(&[]);
    let mut meddler = bob(&dev, "customer");
    let (mut load, mut log) = start(&dev, "--duration=1h --session=1h --interval=1ms");
    // Its readings begin at a random time, which halving finds.
    let (mut low, mut high) = (0_u64, 1 << 31);
    while high - low > 1 {
        let middle = (low + high) / 2;
        match meddler.get(&format!("{AVERAGE}?to={middle}")).ok()["count"] == 0 {
            true => low = middle,
            false => high = middle,
        }
    }
    let altered =
        |n: u64| json!({ "device": "standby-load", "timestamp": low + n * 15, "power": 99 });
    meddler.post("/v1/metrics", &(0..240).map(altered).collect()).ok();
    // Only its writes move the receipt now, and nine in ten of its requests are queries.
    let mut receipts = HashSet::new();
    wait_until("more of its requests", || {
        let mut session = Raw::connect(&dev.profile("bob", "customer"));
        receipts.insert(session.login(None).ok()["receipt"].to_string());
        session.logout();
        receipts.len() > 10
    });
    signal(load.id(), Signal::INT);
    assert!(!load.wait().unwrap().success());
    assert!(log.any(|line| line.unwrap().contains("bob: a wrong answer: the mean of")));
}

#[test]
fn an_acknowledged_alarm_that_vanishes_makes_it_fail() {
    let dev = dev(&[]);
    let mut meddler = bob(&dev, "customer");
    let (mut load, mut log) = start(&dev, "--duration=2s --interval=100ms --write-ratio=1");
    // It is stopped for each look, so that it cannot finish between a look and the removal.
    wait_until("an alarm to remove", || {
        signal(load.id(), Signal::STOP);
        let id = meddler.get("/v1/alarms").ok()["alarms"][0]["id"].as_u64();
        let removed = id.map(|id| meddler.request("DELETE", &format!("/v1/alarms?id={id}"), b""));
        signal(load.id(), Signal::CONT);
        removed.is_some()
    });
    assert!(!load.wait().unwrap().success());
    assert!(log.any(|line| line.unwrap().contains("bob: acknowledged alarms lost: 1")));
}

#[test]
fn an_interrupted_load_logs_out_and_prints_what_it_has() {
    let dev = dev(&[]);
    let (load, mut log) = start(&dev, "--duration=1h --session=1h --interval=10ms --write-ratio=1");
    let stored = || files_under(&dev.path("store/meter"));
    let prepared = stored();
    wait_until("a write of its session", || stored().last() > prepared.last());
    signal(load.id(), Signal::INT);
    let output = load.wait_with_output().unwrap();
    assert!(!output.status.success() && log.any(|line| line.unwrap().contains("interrupted")));
    assert!(String::from_utf8(output.stdout).unwrap().contains("LOGOUT"));
    wait_until("the instance to leave", || dev.pids("user", "bob").is_empty());
}

#[test]
fn a_load_that_cannot_be_run_is_refused_in_one_line() {
    let standby = standby();
    standby.line("load").fails_with("standby user add");
    standby.line("user add bob").ok();
    for (options, words) in [
        ("--users=2", "holds 1"),
        ("--users=0", "at least one user"),
        ("--active=NaN", "active ratio"),
        ("--write-ratio=10", "write ratio"),
        ("--interval=0s", "interval"),
        ("--as=meter --hours=401", "hours"),
        ("--duration=20days --interval=1ms", "10 million"),
    ] {
        standby.line(&format!("load {options}")).fails_with(words);
    }
}

/// Returns once it has prepared its users.
fn start(dev: &Dev, options: &str) -> (Child, Lines<BufReader<ChildStderr>>) {
    let mut command = dev.standby.command(&["load"]);
    command.args(options.split(' ')).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut load = command.spawn().unwrap();
    let mut log = BufReader::new(load.stderr.take().unwrap()).lines();
    assert!(log.any(|line| line.unwrap().starts_with("Running")));
    (load, log)
}
