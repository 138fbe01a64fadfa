//! Rotating, adding, recovering and revoking keys.

use std::{
    fs::{self, File},
    process::Stdio,
};

use serde_json::json;
use standby_testkit::{Call, Leg, Outcome, Raw, steps_of};

use super::{
    rig::Rig,
    visitor::{METRICS, Visitor},
};
use crate::{bob, dev, readings};

const PROFILE: &str = "--profile=users/bob/customer";

#[test]
fn a_rotation_survives_a_crash_of_either_side_or_both_at_any_step() {
    let rig = Rig::start();
    rig.bob().write(0..3, 1.0);
    let (standby, profile) = (&rig.cluster.standby, rig.cluster.profile("bob", "customer"));
    let key = || fs::read_to_string(profile.file("data.key")).unwrap();
    for step in steps_of(&[Call::Put, Call::Swap]) {
        for (client_dies, instance_dies) in [(true, false), (false, true), (true, true)] {
            let (old, waiting) = (key(), rig.trap.set(step));
            let mut rotate = standby.command(&["key", "rotate", PROFILE]);
            let mut client = rotate.stdout(Stdio::null()).spawn().unwrap();
            let held = waiting.caught();
            if client_dies {
                client.kill().unwrap();
            }
            if instance_dies {
                rig.kill_instances();
            }
            held.deliver();
            assert_eq!(client.wait().unwrap().success(), !client_dies, "{step:?}");
            assert_eq!(standby.run(&["key", "list", PROFILE]).ok().lines().count(), 3, "{step:?}");
            assert!(client_dies || key() != old);
            if key() != old {
                let login = json!({ "key": old.trim() });
                rig.bob().average();
                Raw::connect(&profile).post("/v1/login", &login).expect_error(403, "wrong_key");
            }
        }
    }
    Visitor::new(rig.cluster.profile("bob", "meter")).write(3..4, 1.0);
    assert_eq!(rig.bob().average(), (4, 1.0));
}

#[test]
fn a_key_is_printed_before_the_instance_takes_it() {
    let rig = Rig::start();
    rig.bob().average();
    let (standby, waiting) = (&rig.cluster.standby, rig.trap.set((Call::Swap, Leg::Reply)));
    let out = rig.cluster.profile("bob", "meter").file("data.key");
    let mut add = standby.command(&["key", "add", "garage", PROFILE]);
    let mut client = add.stdout(File::create(out).unwrap()).spawn().unwrap();
    let held = waiting.caught();
    client.kill().and_then(|()| client.wait()).unwrap();
    held.deliver();
    Visitor::new(rig.cluster.profile("bob", "meter")).write(0..1, 1.0);

    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    Outcome::of(standby.command(&["key", "add", "shed", PROFILE]).stdout(writer))
        .fails_with("it was not added");
    assert!(!standby.run(&["key", "list", PROFILE]).ok().contains("shed"));
}

#[test]
fn revoking_a_devices_key_ends_its_tokens_and_no_others() {
    let dev = dev(&[]);
    let (mut meter, profile) = (bob(&dev, "meter"), dev.profile("bob", "meter"));
    fs::write(profile.file("data.key"), dev.standby.line("key add garage").ok()).unwrap();
    dev.standby.line("key add garage").fails_with("another key is named");
    let mut garage = Raw::logged_in(&profile);
    garage.post(METRICS, &readings(0..1, 1.0)).ok();
    garage.get("/v1/keys").expect_error(403, "forbidden");
    dev.standby.line("key revoke garage").ok();
    garage.post(METRICS, &readings(1..2, 1.0)).expect_error(401, "no_session");
    Raw::connect(&profile).login(None).expect_error(403, "wrong_key");
    meter.post(METRICS, &readings(1..2, 1.0)).ok();
    dev.standby.line("key revoke customer").fails_with("the key of this session");
}

#[test]
fn a_recovery_key_replaces_a_lost_key_until_it_is_revoked() {
    let dev = dev(&[]);
    // The meter keeps the instance alive.
    let (mut thief, _meter) = (bob(&dev, "customer"), bob(&dev, "meter"));
    thief.post(METRICS, &readings(0..2, 1.0)).ok();
    fs::write(dev.standby.path("paper"), dev.standby.line("key recovery").ok()).unwrap();
    dev.standby.run(&["key", "add", ""]).fails_with("error: a key's name has");
    assert!(dev.standby.line("key add a --role=admin").stderr.contains("was not added"));
    let recover = || {
        let paper = File::open(dev.standby.path("paper")).unwrap();
        Outcome::of(dev.standby.command(&["key", "recover"]).stdin(paper))
    };
    fs::remove_file(dev.profile("bob", "customer").file("data.key")).unwrap();
    recover().ok();
    thief.get("/v1/keys").expect_error(401, "no_session");
    assert_eq!(dev.standby.line("average --json").json()["count"], 2);
    dev.standby.line("key revoke recovery").ok();
    recover().fails_with("mistyped, revoked");
}
