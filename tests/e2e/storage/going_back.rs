//! Choosing a backup and its users, and undoing a restore.

use serde_json::Value;
use standby_testkit::{Call, Dev, Leg, Trap};

use super::{SMALL, contents, customer, lose_heads, rig::Rig, visitor::Visitor};
use crate::dev;

/// Ana and bob have 1 reading in the first backup, 2 in the second, and 3 now.
fn three_days() -> (Dev, Vec<Value>) {
    let dev = dev(&SMALL);
    dev.add_users(&["ana"]);
    for day in 1..=3 {
        for user in ["ana", "bob"] {
            let mut user = customer(&dev, user);
            user.write(0..day, 1.0);
            user.leave();
        }
        if day < 3 {
            dev.standby.line("store backup saved").ok();
        }
    }
    let listed = dev.standby.line("store list saved --json").json();
    (dev, listed["backups"].as_array().unwrap().clone())
}

fn counts(dev: &Dev) -> [i64; 2] {
    ["ana", "bob"].map(|user| customer(dev, user).average().0)
}

#[test]
fn one_user_goes_back_and_the_others_keep_their_data_and_their_sessions() {
    let (dev, _) = three_days();
    let mut session = crate::bob(&dev, "customer");
    let report = dev.standby.line("store restore saved --user=ana --dry-run").ok();
    assert!(report.contains("1 database") && counts(&dev) == [3, 3], "{report}");
    dev.standby.line("store restore saved --user=ana --yes").ok();
    assert_eq!(session.get(crate::AVERAGE).ok()["count"], 3);
    assert_eq!(counts(&dev), [2, 3]);

    dev.add_users(&["new"]);
    dev.standby.line("store restore saved --user=bob --user=new --yes").fails_with("no database");
    dev.standby.line("store restore saved --user=bbo --yes").fails_with("never enrolled");
    assert_eq!(counts(&dev), [2, 3]);
}

#[test]
fn a_backup_is_chosen_by_its_id_or_by_a_time() {
    let (dev, backups) = three_days();
    let [first, second] = &backups[..] else { panic!("{backups:?}") };
    let restore = |option: &str, value: &Value| {
        dev.standby.run(&["store", "restore", "saved", "--yes", option, value.as_str().unwrap()])
    };
    for (option, value, count) in
        [("--backup", &first["id"], 1), ("--at", &second["time"], 2), ("--at", &first["time"], 1)]
    {
        restore(option, value).ok();
        assert_eq!(counts(&dev), [count; 2]);
    }
    restore("--at", &"2001-01-01".into()).fails_with("no such backup");
    restore("--backup", &"20010101T000000.000Z-00000000".into()).fails_with("no such backup");
}

#[test]
fn an_undo_puts_back_what_a_restore_replaced_until_that_is_collected() {
    let (dev, _) = three_days();
    dev.standby.line("store undo --yes").fails_with("nothing to undo");
    dev.standby.line("store restore saved --yes").ok();
    customer(&dev, "ana").write(0..9, 1.0);
    dev.standby.line("store collect --yes").ok();
    dev.standby.line("store undo").fails_with("2 accounts");
    dev.standby.line("store undo --yes").ok();
    assert_eq!(counts(&dev), [3, 3]);
    dev.standby.line("store undo --user=ana --yes").ok();
    assert_eq!(counts(&dev), [9, 3]);

    dev.standby.line("store collect --grace=0s --yes").ok();
    dev.standby.line("store undo --yes").fails_with("nothing to undo");
    assert_eq!(counts(&dev), [9, 3]);
}

#[test]
fn heads_that_are_lost_after_a_restore_come_back_as_restored_and_nothing_is_deleted() {
    let (mut dev, _) = three_days();
    dev.standby.line("store restore saved --user=ana --yes").ok();
    lose_heads(&mut dev);
    let before = contents(&dev.path("store"));
    let report = dev.standby.line("store recover --yes");
    assert!(before.iter().all(|file| contents(&dev.path("store")).contains(file)));
    assert_eq!(counts(&dev), [2, 3]);
    dev.standby.line(&report.advice()).ok();
    assert_eq!(counts(&dev), [3, 3]);
}

#[test]
fn a_killed_restore_is_finished_by_the_next_which_keeps_what_was_written_in_between() {
    let rig = Rig::start();
    rig.cluster.add_users(&["ana"]);
    let mut users = [Visitor::new(rig.cluster.profile("ana", "customer")), rig.bob()];
    let mut write = |count| users.each_mut().map(|user| user.write(0..count, 1.0));
    write(1);
    rig.order("store backup saved").ok();
    write(2);
    // The first put is of one user's blob, so the other's restore goes on without it.
    let trap = Trap::default();
    let (waiting, mut killed) =
        (trap.set((Call::Put, Leg::Request)), rig.begin("store restore saved --yes", &trap));
    let _lost = waiting.caught();
    let done = standby_testkit::wait_for("one user to be restored", || {
        users.iter_mut().position(|user| user.average().0 == 1)
    });
    killed.kill().and(killed.wait()).unwrap();

    users[done].write(0..5, 1.0);
    rig.order("store backup later").ok();
    let other = rig.order("store restore later --dry-run");
    assert!(other.stderr.contains("has not finished"), "{other:?}");
    rig.order("store restore saved --yes").ok();
    assert_eq!((users[done].average().0, users[1 - done].average().0), (5, 1));
    rig.order("store undo --yes").ok();
    assert!(users.iter_mut().all(|user| user.average().0 == 2));
}

#[test]
fn a_blob_that_a_restored_user_lacks_is_named_with_its_folder() {
    let dev = dev(&SMALL);
    let mut bob = customer(&dev, "bob");
    bob.write(0..3, 1.0);
    bob.leave();
    dev.standby.line("store backup saved").ok();
    dev.standby.line("store restore saved --user=bob --yes").ok();
    let mut files = standby_testkit::files_under(&dev.path("store/meter/bob"));
    files.retain(|file| !file.ends_with("live") && !file.parent().unwrap().ends_with("bob"));
    let lost = files.iter().max().unwrap();
    std::fs::remove_file(lost).unwrap();
    let folder = lost.parent().unwrap().strip_prefix(dev.path("store")).unwrap();
    let report = dev.standby.line("store check");
    assert!(report.stderr.contains(&format!("{}/\n", folder.display())), "{report:?}");
}
