//! Backup, restore and recovery, while users write.

use std::fs;

use standby_testkit::{Call, Leg, Outcome, Raw, Signal, files_under, signal, wait_until};

use super::{
    blobs_under, customer, lose_heads,
    rig::{Rig, STORE},
    visitor::{METRICS, Writer},
};
use crate::{AVERAGE, dev, readings};

#[test]
fn a_backup_under_load_restores_under_load_and_spares_newer_and_erased_accounts() {
    let dev = dev(&[]);
    dev.add_users(&["busy", "gone", "new"]);
    customer(&dev, "gone").write(0..1, 1.0);
    let [bob, busy] = ["bob", "busy"].map(|user| Writer::start(dev.profile(user, "meter")));
    busy.progress();
    dev.standby.line("store backup saved").ok();
    let before = bob.progress();
    dev.standby.line("store backup saved").ok();
    let after = bob.progress();
    bob.progress();
    bob.stop();
    let receipt = customer(&dev, "bob").write(0..1, 1.0)["receipt"].clone();
    let new = Writer::start(dev.profile("new", "meter"));
    new.progress();
    let written = new.stop();
    dev.standby.line("user erase gone --yes").ok();

    dev.standby.line("store restore saved").fails_with("add --yes");
    let report = dev.standby.line("store restore saved --yes").ok();
    assert!(report.contains("Restored: 2. Not in the backup, and kept: 1. Erased: 1."), "{report}");
    busy.progress();
    busy.stop();
    assert_eq!(customer(&dev, "bob").show(&receipt).ok()["restored"], true);
    let count = customer(&dev, "bob").average().0;
    assert!((before..after).contains(&count) && count % Writer::BATCH == 0, "{count}");
    assert_eq!(customer(&dev, "new").average().0, written);
    customer(&dev, "gone").persist("GET", AVERAGE, "").expect_error(403, "forbidden");
    assert!(files_under(&dev.path("store/meter/gone")).is_empty());

    dev.standby.line("store recover --yes").ok();
    assert_eq!(customer(&dev, "bob").average().0, count);
    customer(&dev, "gone").persist("GET", AVERAGE, "").expect_error(403, "forbidden");
}

#[test]
fn a_backup_brings_back_a_lost_store_and_authority_unless_it_is_damaged() {
    let mut dev = dev(&[]);
    dev.add_users(&["new"]);
    customer(&dev, "bob").write(0..500, 2.0);
    std::os::unix::fs::symlink(dev.path("store"), dev.standby.path("alias")).unwrap();
    dev.standby.line("store backup alias").fails_with("is a store, not a backup");
    dev.standby.line("store backup saved").ok();
    assert!(dev.standby.line("store backup saved").ok().contains(", 0 new"));
    std::os::unix::fs::symlink("saved", dev.standby.path("twin")).unwrap();
    dev.standby.line("store backup twin --store=saved").fails_with("is marked as a backup");
    customer(&dev, "new").write(0..7, 1.0);
    lose_heads(&mut dev);
    fs::remove_dir_all(dev.path("store/meter/bob")).unwrap();

    let blob = files_under(&dev.standby.path("saved/meter/bob")).pop().unwrap();
    let bytes = fs::read(&blob).unwrap();
    fs::write(&blob, &bytes[1..]).unwrap();
    dev.standby.line("store restore saved --yes").fails_with("the backup is damaged");
    fs::write(&blob, bytes).unwrap();
    dev.standby.line("store restore saved --yes").ok();
    assert_eq!(customer(&dev, "bob").average(), (500, 2.0));
    assert_eq!(customer(&dev, "new").average(), (7, 1.0));
}

#[test]
fn lost_heads_are_recovered_with_every_acknowledged_write() {
    let mut dev = dev(&[]);
    let writer = Writer::start(dev.profile("bob", "meter"));
    writer.progress();
    let first = writer.stop();
    let receipt = customer(&dev, "bob").write(0..1, 1.0)["receipt"].clone();
    lose_heads(&mut dev);
    assert!(dev.server.log().contains("standby store recover"));
    Raw::connect(&dev.profile("bob", "meter")).login(None).expect_error(503, "unavailable");
    dev.add_users(&["busy"]);
    let busy = Writer::start(dev.profile("busy", "meter"));
    dev.standby.line("store start").fails_with("is not empty");
    dev.standby.line("store recover").fails_with("add --yes");
    dev.standby.line("store recover --yes --store=.standby/users").fails_with("holds no commit");
    dev.standby.line("store recover --yes").ok();
    assert_ne!(customer(&dev, "bob").show(&receipt).ok()["restored"], true);
    assert_eq!(customer(&dev, "bob").average().0, first);
    busy.progress();
    let written = busy.stop();
    assert_eq!(customer(&dev, "busy").average().0, written);
}

#[test]
fn a_tie_is_reported_and_the_owner_can_choose_either_side() {
    let rig = Rig::start();
    let mut bob = rig.bob();
    bob.write(0..1, 1.0);
    for power in [2.0, 3.0] {
        bob.average();
        let waiting = rig.trap.set((Call::Swap, Leg::Request));
        std::thread::scope(|scope| {
            scope.spawn(|| bob.attempt("POST", METRICS, &readings(0..1, power).to_string()));
            let _lost = waiting.caught();
            rig.kill_instances();
        });
    }
    let report = rig.cluster.owner(&format!("store recover --yes {STORE}"));
    let blob = regex::Regex::new(r"\d+-\d+-[0-9a-f-]+").unwrap();
    let [_, other] = Vec::from_iter(blob.find_iter(&report.stderr).map(|it| it.as_str()))[..]
    else {
        panic!("{report:?}")
    };
    let taken = bob.average().1;
    rig.cluster.owner(&format!("store recover --yes {STORE} --choose={other}")).ok();
    assert!([(2.0, 3.0), (3.0, 2.0)].contains(&(taken, bob.average().1)));
}

#[test]
fn a_backup_whose_pause_runs_out_or_whose_user_is_erased_meanwhile_reads_the_head_again() {
    let rig = Rig::start();
    let (cluster, mut bob) = (&rig.cluster, rig.bob());
    bob.write(0..3000, 1.0);
    let largest = rig.s3.state().objects.iter().max_by_key(|it| it.1.len()).unwrap().0.clone();
    let (stalled, held) = rig.hold("store backup lapsed --pause=2s", (Call::Get, Leg::Request));
    signal(stalled.id(), Signal::STOP);
    wait_until("the pause to run out", || {
        bob.write(0..3000, 1.0 + fastrand::f64());
        bob.leave();
        !rig.s3.state().objects.contains_key(&largest)
    });
    let latest = bob.average();
    signal(stalled.id(), Signal::CONT);
    held.deliver();
    Outcome::awaited(stalled).ok();
    bob.write(3000..3001, 1.0);
    rig.order("store restore lapsed --yes").ok();
    assert_eq!(bob.average(), latest);

    let (running, held) = rig.hold("store backup saved", (Call::Get, Leg::Request));
    rig.order("user erase bob --yes").ok();
    assert_eq!(rig.files_of_bob(), 0);
    held.deliver();
    Outcome::awaited(running).ok();
    assert!(blobs_under(&cluster.standby.path("saved")).is_empty());
}

#[test]
fn a_blob_that_the_host_hides_fails_a_new_backup_and_stays_in_an_old_one() {
    let dev = dev(&[]);
    let mut bob = customer(&dev, "bob");
    bob.write(0..5000, 1.0);
    dev.standby.line("store backup old").ok();
    bob.write(5000..5001, 1.0);
    bob.leave();
    let blobs = files_under(&dev.path("store/meter/bob"));
    let largest = blobs.iter().max_by_key(|blob| blob.metadata().map_or(0, |blob| blob.len()));
    fs::remove_file(largest.unwrap()).unwrap();

    dev.standby.line("store backup new").fails_with("is missing or altered");
    dev.standby.line("store backup old").ok();
    dev.standby.line("store restore old --yes").ok();
    assert_eq!(dev.standby.line("export --format=jsonl").ok().lines().count(), 5001);
}

#[test]
fn another_deployments_backup_is_neither_restored_nor_overwritten() {
    let (ours, theirs) = (dev(&["--wrappers=1"]), dev(&["--wrappers=1"]));
    customer(&ours, "bob").write(0..3, 1.0);
    customer(&theirs, "bob").write(0..9, 1.0);
    theirs.standby.line("store backup saved").ok();
    let saved = theirs.standby.path("saved");
    let (before, place) = (files_under(&saved), saved.to_str().unwrap());

    ours.standby.run(&["store", "restore", place, "--yes"]).fails_with("another deployment's");
    ours.standby.run(&["store", "backup", place]).fails_with("another deployment's");
    ours.standby.line("store backup .standby/store/inside").fails_with("its own backup");
    assert_eq!((files_under(&saved), customer(&ours, "bob").average().0), (before, 3));
}
