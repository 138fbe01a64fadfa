//! Each user gets a process and a database of their own, and nothing is left behind.

use std::{collections::BTreeSet, fs, thread};

use serde_json::json;
use standby_testkit::{
    Dev, Raw, Signal, files_under, is_running, signal, test_data, wait_for, wait_until,
};

use crate::{AVERAGE, bob, dev, readings, standby};

#[test]
fn the_demo_writes_alices_day_once_and_says_that_it_is_a_simulation() {
    let mut dev = Dev::start(standby(), &[]);
    let log = dev.server.log();
    for words in ["simulation mode", "5760 readings", "power above 5 kW", "logout", "curl"] {
        assert!(log.contains(words), "{words}");
    }
    dev.restart();
    assert_eq!(dev.standby.line("average --json").json()["count"], 5760);
    assert_eq!(dev.server.log().matches("wrote a generated day").count(), 1);
}

#[test]
fn the_five_operations_give_the_replies_of_the_contract() {
    let dev = dev(&[]);
    let mut bob = Raw::connect(&dev.profile("bob", "customer"));
    let login = bob.login(None).ok();
    assert_eq!((&login["expires_in"], &login["simulated"]), (&json!(1800), &json!(true)));
    let nothing = json!({ "count": 0, "power": null, "impedance": null, "tension": null });
    assert_eq!(bob.get(AVERAGE).ok(), nothing);

    let batch = json!([
        { "timestamp": 100, "power": 9.0 },
        { "timestamp": 100, "power": 1.0, "impedance": 35.2, "tension": 230, "duration": 60 },
        { "timestamp": 200, "power": -0.5, "tension": null },
        { "timestamp": 200, "power": 4.0, "device": "car & bike" },
        { "timestamp": 300 },
    ]);
    let written = bob.post("/v1/metrics", &batch).ok();
    assert_eq!(written["written"], 5);
    assert_ne!(written["receipt"], login["receipt"]);
    assert_eq!(
        bob.post("/v1/alarms", &json!([{ "metric": "power", "threshold": 5.0 }])).ok()["written"],
        1
    );

    let mut bob = bob.reconnect();
    assert_eq!(
        bob.get(AVERAGE).ok(),
        json!({ "count": 4, "power": 1.5, "impedance": 35.2, "tension": 230.0 })
    );
    for (query, count, power) in [
        ("from=100&to=200", 1, json!(1.0)),
        ("from=200", 3, json!(1.75)),
        ("device=", 3, json!(0.25)),
        ("device=car+%26+bike", 1, json!(4.0)),
        ("device=nothing", 0, json!(null)),
    ] {
        let average = bob.get(&format!("{AVERAGE}?{query}")).ok();
        assert_eq!((&average["count"], &average["power"]), (&json!(count), &power), "{query}");
    }
    let token = bob.token.clone();
    bob.logout();
    let mut later = Raw::connect(&dev.profile("bob", "customer"));
    later.token = token;
    later.get(AVERAGE).expect_error(401, "no_session");
}

#[test]
fn twenty_users_at_once_get_twenty_processes_and_each_their_own_data() {
    let dev = dev(&[]);
    let users: Vec<_> = (0..20).map(|number| format!("user{number}")).collect();
    dev.add_users(&users.iter().map(String::as_str).collect::<Vec<_>>());
    let log_in = |(number, user): (usize, &String)| {
        let profile = dev.profile(user, "customer");
        thread::spawn(move || {
            let mut session = Raw::logged_in(&profile);
            session.post("/v1/metrics", &readings(0..10, number as f64)).ok();
            session
        })
    };
    let logins: Vec<_> = users.iter().enumerate().map(log_in).collect();
    let sessions: Vec<_> = logins.into_iter().map(|login| login.join().unwrap()).collect();

    wait_until("twenty active instances", || dev.pids("state", "active").len() == 20);
    let pids: BTreeSet<_> = users.iter().flat_map(|user| dev.pids("user", user)).collect();
    assert_eq!(pids.len(), 20);
    assert!(pids.iter().all(|pid| is_running(*pid) && *pid != dev.server.pid()));
    for (number, mut session) in sessions.into_iter().enumerate() {
        assert_eq!(session.get(AVERAGE).ok()["power"], number as f64);
        session.logout();
    }
    wait_until("their processes to end", || !pids.iter().any(|pid| is_running(*pid)));
}

#[test]
fn two_hundred_logins_each_straight_after_a_logout_all_succeed() {
    let dev = dev(&[]);
    let profile = dev.profile("bob", "meter");
    for minute in 0..200 {
        let mut session = Raw::logged_in(&profile);
        session.post("/v1/metrics", &readings(minute..minute + 1, 1.0)).ok();
        session.logout();
    }
    assert_eq!(bob(&dev, "customer").get(AVERAGE).ok()["count"], 200);
}

#[test]
fn the_host_sees_no_reading_key_or_token() {
    const POWER: f64 = 1234.567891;
    let dev = dev(&[]);
    let mut session = bob(&dev, "customer");
    let mut batch = readings(0..2000, POWER);
    batch[0]["device"] = "the sauna".into();
    session.post("/v1/metrics", &batch).ok();
    session.post("/v1/metrics", &json!([{ "timestamp": POWER }])).expect_error(400, "bad_request");

    let key =
        fs::read_to_string(dev.path("users/bob/customer/data.key")).unwrap().trim().to_owned();
    let mut secrets = vec![POWER.to_be_bytes().to_vec(), POWER.to_le_bytes().to_vec()];
    for hex in [key, session.token.clone().unwrap()] {
        secrets.extend([hex::decode(&hex).unwrap(), hex.into_bytes()]);
    }
    secrets.extend(["1234.56", "the sauna", "CREATE TABLE metrics"].map(Vec::from));

    let blobs = files_under(&dev.path("store/meter/bob"));
    assert!(!blobs.is_empty());
    let files = blobs.into_iter().chain(files_under(&dev.path("authority")));
    let mut seen: Vec<_> = files.filter_map(|file| fs::read(file).ok()).collect();
    seen.push(dev.server.log().into());
    seen.push(standby_testkit::http_get(dev.server.admin, "/metrics").unwrap().into());
    for (secret, bytes) in
        secrets.iter().flat_map(|secret| seen.iter().map(move |bytes| (secret, bytes)))
    {
        assert!(
            !bytes.windows(secret.len()).any(|window| window == secret),
            "{}",
            String::from_utf8_lossy(secret)
        );
    }
}

#[test]
fn no_instance_outlives_dev_however_it_ends_and_the_data_is_there_again() {
    let mut dev = dev(&[]);
    for (round, with) in (0..).zip([Signal::TERM, Signal::INT, Signal::KILL]) {
        let mut session = bob(&dev, "customer");
        session.post("/v1/metrics", &readings(round..round + 1, 2.0)).ok();
        let pids =
            [dev.pids("state", "ready"), dev.pids("state", "starting"), dev.pids("user", "bob")]
                .concat();
        assert!(pids.len() >= 4);

        let status = dev.server.stop(with);
        if with == Signal::KILL {
            wait_until("the instances to end", || !pids.iter().any(|pid| is_running(*pid)));
        } else {
            assert!(status.success() && !pids.iter().any(|pid| is_running(*pid)));
        }
        dev.restart();
        assert_eq!(dev.standby.line("average --json").json()["count"], round + 1);
    }
}

#[test]
fn instances_that_crash_are_replaced_and_their_user_logs_in_again() {
    let dev = dev(&[]);
    let mut session = bob(&dev, "customer");
    session.post("/v1/metrics", &readings(0..5, 2.0)).ok();
    let killed = [dev.pids("user", "bob"), dev.pids("state", "ready")].concat();
    killed.iter().for_each(|pid| signal(*pid, Signal::KILL));
    wait_until("the crash", || !killed.iter().any(|pid| is_running(*pid)));

    let mut session = session.reconnect();
    session.get(AVERAGE).expect_error(401, "no_session");
    session.login(None).ok();
    assert_eq!(session.get(AVERAGE).ok()["count"], 5);
    wait_until("a full pool", || {
        dev.pids("state", "ready").iter().filter(|pid| !killed.contains(pid)).count() >= 4
    });
}

#[test]
fn on_demand_keeps_no_instance_but_those_in_use() {
    let dev = dev(&["--strategy=on-demand"]);
    assert!(dev.instances().is_empty());
    let session = bob(&dev, "customer");
    assert_eq!(dev.pids("user", "bob").len(), 1);
    session.logout();
    wait_until("an empty pool", || dev.instances().is_empty());
}

#[test]
fn trivial_keeps_one_instance_for_each_user_through_logouts() {
    let dev = dev(&["--strategy=trivial"]);
    dev.add_users(&["carol", "dave"]);
    wait_until("three residents", || dev.pids("state", "active").len() == 3);
    let resident = wait_for("bob's instance", || dev.pids("user", "bob").pop());
    for count in 0..3 {
        let mut session = bob(&dev, "customer");
        assert_eq!(session.get(AVERAGE).ok()["count"], count);
        session.post("/v1/metrics", &readings(count..count + 1, 1.0)).ok();
        session.logout();
    }
    assert_eq!((dev.pids("user", "bob"), dev.instances().len()), (vec![resident], 3));
}

#[test]
fn the_slim_binary_serves_the_data_that_the_built_in_one_wrote() {
    let mut dev = dev(&[]);
    bob(&dev, "meter").post("/v1/metrics", &readings(0..5, 2.0)).ok();
    let slim = standby_testkit::build("standby-enclave-server", "dev");
    dev.server.arguments.push(format!("--app-command={}", slim.display()));
    dev.restart();
    assert_eq!(bob(&dev, "customer").get(AVERAGE).ok()["count"], 5);
}

#[test]
#[ignore = "needs STANDBY_TEST_DATA"]
fn the_uci_household_has_its_published_mean_before_and_after_a_kill() {
    let mut dev = dev(&[]);
    dev.standby.run(&["import", &test_data("meters/uci_household_2010-07.txt")]).ok();
    let average = dev.standby.line("average --json").json();
    assert_eq!(average["count"], 3285);
    assert_eq!(format!("{:.6}", average["power"].as_f64().unwrap()), "0.742196");
    dev.restart();
    assert_eq!(dev.standby.line("average --json").json(), average);
}
