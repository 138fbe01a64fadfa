//! A user's data, through logouts and failures.

use standby_testkit::{Signal, files_under, signal};

use super::*;

#[test]
fn each_login_straight_after_a_logout_finds_the_last_note() {
    let dev = dev(FILE, &[]);
    let mut last = "none".to_owned();
    for round in 0..15 {
        let mut notes = Notes::bob(&dev);
        assert_eq!(notes.ask("get"), last);
        last = round.to_string();
        notes.ask(&format!("set {last}"));
        notes.log_out();
    }
    wait_until_gone(&dev, "bob");
    assert_eq!(fs::read_to_string(dev.path("data/notes/users/bob/note")).unwrap(), last);
    let left = files_under(&dev.path("data/notes/instances"));
    assert!(left.iter().all(|file| file.ends_with("lock")), "{left:?}");
}

#[test]
fn a_login_at_another_wrapper_waits_for_the_deprovision_that_sigterm_began() {
    let mut cluster = cluster(FILE, 2);
    let (standby, bob) = (cluster.standby.clone(), cluster.profile("bob", "customer"));
    let mut notes = Notes::of(&bob);
    notes.ask("set kept");
    fs::write(standby.path("hold-deprovision"), "").unwrap();
    let has_bob = |wrapper: &standby_testkit::Server| {
        let pool = wrapper.page("/v1/pool");
        pool["instances"]
            .as_array()
            .unwrap()
            .iter()
            .any(|it| it["user"] == "bob" && it["state"] == "active")
    };
    let first = wait_for("bob's wrapper", || cluster.wrappers.iter().position(has_bob));
    signal(cluster.wrappers[first].pid(), Signal::TERM);
    wait_until("the deprovision", || ran(&standby).len() == 2);

    let mut notes = Notes::of(&bob);
    notes.send(b"get\n").unwrap();
    wait_until("the next instance", || has_bob(&cluster.wrappers[1 - first]));
    // Another user's whole login is time enough for a provision that did not wait.
    Notes::of(&cluster.profile("eve", "customer")).ask("get");
    assert_eq!(ran(&standby), ["provision bob", "deprovision bob", "provision eve"]);
    fs::remove_file(standby.path("hold-deprovision")).unwrap();
    assert_eq!(notes.answer().unwrap(), "kept");
    assert!(cluster.wrappers[first].wait().success());
}

#[test]
fn a_failed_deprovision_shows_in_the_status_and_bars_logins_until_it_succeeds() {
    let dev = dev(FILE, &[]);
    let mut notes = Notes::bob(&dev);
    notes.ask("set kept");
    fs::write(dev.standby.path("break-deprovision"), "").unwrap();
    notes.log_out();
    let status = wait_for_status(&dev, "for bob, deprovision exited with status 7; ");
    let dir = status.split_whitespace().map(Path::new).find(|it| it.is_absolute()).expect(&status);
    assert_eq!(fs::read_to_string(dir.join("note")).unwrap(), "kept");
    assert_eq!(Notes::bob(&dev).try_ask("get"), None);
    wait_until_gone(&dev, "bob");

    fs::remove_file(dev.standby.path("break-deprovision")).unwrap();
    assert_eq!(Notes::bob(&dev).ask("get"), "kept");
    assert!(!dir.exists());
}

#[test]
fn a_provision_that_fails_or_hangs_serves_nobody_and_is_not_deprovisioned() {
    let dev = dev(&FILE.replace("[deprovision]", "timeout = '8s'\n[deprovision]"), &[]);
    fs::create_dir_all(dev.path("data/notes/users/bob")).unwrap();
    fs::write(dev.path("data/notes/users/bob/note"), "kept").unwrap();
    for (flag, words) in [("break", "exited with status 7"), ("hold", "was killed after 8s")] {
        let flag = dev.standby.path(format!("{flag}-provision"));
        fs::write(&flag, "").unwrap();
        assert_eq!(Notes::bob(&dev).try_ask("set lost"), None);
        wait_for_status(&dev, &format!("for bob, provision {words}"));
        wait_until_gone(&dev, "bob");
        fs::remove_file(flag).unwrap();
    }
    assert_eq!(Notes::bob(&dev).ask("get"), "kept");
    assert_eq!(ran(&dev.standby), ["provision bob"; 3]);
}

#[test]
fn a_program_that_starts_after_provision_is_told_its_user_and_ends_by_the_idle_rule() {
    let rules = &FILE[FILE.find("[session]").unwrap()..FILE.find("[provision]").unwrap()];
    let late = "start = 'after-provision'\nenv = { WHO = '{user}' }\n\
                [ready]\npattern = '^listening$'\n[session]\nidle = '200ms'\n";
    let dev = dev(&FILE.replace(rules, late), &[]);
    let mut notes = Notes::bob(&dev);
    assert_eq!(notes.ask("env WHO"), "bob");
    notes.ask("set kept");
    Notes::of(&dev.profile("eve", "customer")).ask("get");
    wait_until_gone(&dev, "eve");
    assert_eq!(notes.ask("get"), "kept", "an open connection is not idle");
    drop(notes);
    wait_until_gone(&dev, "bob");
    assert_eq!(Notes::bob(&dev).ask("get"), "kept");
}
