//! Members die, leave and are upgraded, and the group goes on.

use std::fs;

use serde_json::Value;
use standby_testkit::{
    Group, Raw, Signal, files_under, http_get, is_running, signal, wait_for, wait_until,
};

use super::{Steady, count, kill, serving, write};
use crate::{dev, readings};

#[test]
fn every_member_dies_in_turn_while_the_owner_is_offline_and_no_host_ever_holds_a_secret() {
    let group = serving(&["bob"]);
    let (bob, policy) = (group.profile("bob", "customer"), group.standby.path("keys/policy.toml"));
    let secret =
        fs::read_to_string(&policy).unwrap().split_once("{ 1 = \"").unwrap().1[..64].to_owned();
    let state_key = fs::read_to_string(group.standby.path("keys/owner/state.key")).unwrap();
    fs::remove_file(policy).unwrap();
    _ = ["keys/owner", "keys/authority"]
        .map(|it| fs::remove_dir_all(group.standby.path(it)).unwrap());
    let leader = group.await_whole();
    for (minute, place) in (0..).zip([leader, (leader + 1) % 3, (leader + 2) % 3]) {
        write(&bob, minute..minute + 1);
        kill(group.pid(place));
        group.await_whole();
        assert_eq!(count(&bob), Ok(minute + 1));
    }

    let saved = || {
        files_under(&group.standby.path("hosts"))
            .into_iter()
            .filter(|it| it.ends_with("checkpoint"))
    };
    wait_until("each host's checkpoint", || saved().count() == 3);
    let logs = group.hosts.iter().map(|host| host.log().into_bytes());
    for bytes in saved().map(|path| fs::read(path).unwrap()).chain(logs) {
        let (text, digits) = (String::from_utf8_lossy(&bytes), hex::encode(&bytes));
        for known in [&secret, state_key.trim(), "PRIVATE KEY", "user/bob", "vault_secrets"] {
            assert!(!text.contains(known) && !digits.contains(known), "{known}");
        }
    }
}

#[test]
fn dev_lists_the_voters_replaces_one_that_dies_and_hands_its_state_to_a_run_without_a_group() {
    let mut dev = dev(&["--authority-members=3"]);
    let voters =
        || dev.server.page("/v1/status")["authority"]["members"].as_array().unwrap().clone();
    let whole = |without: &Value| {
        let is_whole =
            |all: &Vec<Value>| all.len() == 3 && all.iter().all(|it| it["pid"] != *without);
        wait_for("a leader", || {
            Some(voters()).filter(is_whole)?.into_iter().find(|it| it["leader"] == true)
        })
    };
    let (bob, leader) = (dev.profile("bob", "customer"), whole(&Value::Null)["pid"].clone());
    write(&bob, 0..5);
    kill(leader.as_u64().unwrap() as u32);
    whole(&leader);
    write(&bob, 5..7);

    let pids = Vec::from_iter(voters().iter().map(|it| it["pid"].as_u64().unwrap() as u32));
    assert!(dev.server.stop(Signal::TERM).success());
    assert!(!pids.into_iter().any(is_running));
    dev.server.arguments.retain(|it| it != "--authority-members=3");
    dev.restart();
    assert_eq!(count(&bob), Ok(7));
    assert!(!dev.server.log().contains("recovered"));
}

#[test]
fn a_dev_that_is_killed_takes_its_members_along_and_recovers_every_write_and_revocation() {
    let mut dev = dev(&["--authority-members=3"]);
    dev.add_users(&["eve"]);
    write(&dev.profile("bob", "customer"), 0..5);
    dev.standby.line("user revoke eve").ok();
    let members = dev.server.page("/v1/status")["authority"]["members"].take();
    dev.restart();
    for member in members.as_array().unwrap() {
        wait_until("an orphan to end", || !is_running(member["pid"].as_u64().unwrap() as u32));
    }
    assert_eq!(count(&dev.profile("bob", "customer")), Ok(5));
    assert_eq!(count(&dev.profile("eve", "customer")), Err(403));
}

#[test]
fn members_are_upgraded_to_a_new_measurement_in_turn_and_no_operation_fails() {
    let mut group = serving(&["bob"]);
    let (old, option) = (group.accept(&[]), Group::variant(&group.standby, "next", ""));
    let new = group.accept(std::slice::from_ref(&option));
    group.owner("policy upload").ok();
    group.rewrite_policy(&format!("{old},"), "");
    let steady = Steady::start(&group.profile("bob", "customer"));
    // The leader first, and then whoever has taken over.
    for _ in 0..3 {
        group.owner("policy upload").fails_with("until every member has been upgraded");
        let (leader, is_old) =
            (group.await_whole(), |it: &usize| !group.hosts[*it].arguments.contains(&option));
        let place = [leader, 0, 1, 2].into_iter().find(is_old).unwrap();
        let host = &mut group.hosts[place];
        assert!(host.stop(Signal::TERM).success());
        steady.progress();
        host.arguments.push(option.clone());
        host.restart();
        host.wait_until_ready();
        steady.progress();
    }
    group.await_whole();
    group.owner("policy upload").ok();
    assert!(group.members().iter().all(|it| new.contains(it["mrenclave"].as_str().unwrap())));
    let written = steady.stop();
    assert_eq!(count(&group.profile("bob", "customer")), Ok(written));
}

#[test]
fn a_member_that_is_told_to_stop_stays_while_the_others_are_no_majority() {
    let mut group = serving(&["bob"]);
    assert!(group.hosts[0].stop(Signal::TERM).success());
    let needed = group.pid(1);
    signal(group.hosts[1].pid(), Signal::TERM);
    wait_until("it to hear", || group.hosts[1].log().contains("leaving once"));
    write(&group.profile("bob", "customer"), 0..3);
    assert!(is_running(needed));
    group.hosts[0].restart();
    assert!(group.hosts[1].wait().success());
    assert_eq!(count(&group.profile("bob", "customer")), Ok(3));
}

#[test]
fn a_spare_is_not_ready_until_it_has_taken_a_paused_members_seat_and_that_one_then_starts_afresh() {
    let mut group = serving(&["bob"]);
    let spare = group
        .start_host(standby_testkit::own_address(), &[format!("--peer={}", group.authority())]);
    group.hosts.push(spare);
    wait_until("the spare to join", || group.members()[3]["stage"] == "open");
    // A stall of a loaded machine may have cost another its seat.
    let learner =
        wait_for("a learner", || group.members().iter().position(|it| it["state"] == "learner"));
    let (leader, before) = (group.await_whole(), group.members());
    assert!(
        before[learner]["state"] != "learner"
            || http_get(group.hosts[learner].admin, "/readyz").is_none()
    );
    let paused = group.pid(leader);
    signal(paused, Signal::STOP);
    group.hosts[learner].wait_until_ready();
    signal(paused, Signal::CONT);
    wait_until("it to learn that it is out", || !is_running(paused));
    write(&group.profile("bob", "customer"), 0..3);
}

#[test]
fn a_full_group_refuses_a_new_account_and_serves_the_others() {
    let mut group = serving(&["ana", "bob"]);
    write(&group.profile("bob", "customer"), 0..1);
    for host in &mut group.hosts {
        host.stop(Signal::TERM);
        host.arguments.push("--memory=64MiB".into());
        host.restart();
        host.wait_until_ready();
    }
    let refusal = Raw::connect(&group.profile("ana", "customer")).login(None);
    assert_eq!(refusal.json["error"], "unavailable");
    assert!(group.hosts.iter().any(|host| host.log().contains("takes no new account")));
    let mut bob = Raw::logged_in(&group.profile("bob", "customer"));
    bob.post("/v1/metrics", &readings(1..2, 1.0)).ok();
}
