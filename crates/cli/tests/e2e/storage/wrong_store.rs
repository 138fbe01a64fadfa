//! An owner's command that is given the wrong store, or one that is behind, loses nobody's data.

use std::fs;

use standby_testkit::{Dev, copy_tree, files_under};

use super::visitor::Visitor;
use crate::dev;

const SMALL: [&str; 2] = ["--wrappers=1", "--standby=1"];

fn customer(dev: &Dev, user: &str) -> Visitor {
    Visitor::new(dev.profile(user, "customer"))
}

#[test]
fn no_command_takes_another_deployments_store_although_its_users_have_the_same_names() {
    let (theirs, ours) = (dev(&SMALL), dev(&SMALL));
    customer(&theirs, "bob").write(0..5, 1.0);
    customer(&ours, "bob").write(0..3, 1.0);
    ours.standby.line("store backup saved").ok();
    let store = ours.standby.path("theirs");
    copy_tree(&theirs.path("store"), &store);
    let before = files_under(&store);
    for command in [
        "store restore saved --yes",
        "store restore saved --yes --store-lost",
        "store recover --yes",
        "user erase bob --yes",
    ] {
        ours.standby.line(&format!("{command} --store=theirs")).fails_with("another deployment's");
    }
    assert_eq!((files_under(&store), customer(&ours, "bob").average().0), (before, 3));
}

#[test]
fn an_empty_mount_point_fails_an_erasure_and_an_update_that_has_nothing_to_copy() {
    let dev = dev(&SMALL);
    customer(&dev, "bob").write(0..3, 1.0);
    dev.standby.line("store backup saved").ok();
    fs::create_dir(dev.standby.path("mount")).unwrap();
    for command in ["store backup saved", "user erase bob --yes"] {
        dev.standby.line(&format!("{command} --store=mount")).fails_with("mounted");
    }
    assert_eq!(customer(&dev, "bob").average().0, 3);

    // As when it is run again for the blobs that a backup kept.
    dev.standby.line("user erase bob --yes").ok();
    dev.standby.line("user erase bob --yes --store=mount").fails_with("mounted");
}

#[test]
fn an_account_that_a_mistyped_store_empties_is_named_before_and_can_be_had_back() {
    let dev = dev(&SMALL);
    dev.add_users(&["new"]);
    customer(&dev, "bob").write(0..3, 1.0);
    dev.standby.line("store backup saved").ok();
    customer(&dev, "new").write(0..7, 1.0);
    let mistake = "store restore saved --store=stroe --store-lost";
    let trial = dev.standby.line(mistake).stderr;
    assert!(trial.contains("meter/new would lose data") && !trial.contains("meter/bob"), "{trial}");
    dev.standby.line(&format!("{mistake} --yes")).ok();

    let again = dev.standby.line("store restore saved --yes");
    let (_, remedy) = again.stderr.split_once("logs in: standby ").expect("a remedy");
    dev.standby.line(remedy.trim()).ok();
    assert_eq!((customer(&dev, "bob").average().0, customer(&dev, "new").average().0), (3, 7));
}

#[test]
fn an_account_that_the_backup_lacks_keeps_the_last_whole_commit_of_a_store_that_is_behind() {
    let dev = dev(&SMALL);
    dev.add_users(&["new"]);
    customer(&dev, "bob").write(0..3, 1.0);
    dev.standby.line("store backup saved").ok();
    customer(&dev, "new").write(0..7, 1.0);
    dev.standby.line("store backup earlier").ok();
    customer(&dev, "new").write(7..9, 1.0);
    let home = dev.path("store/meter/new");
    fs::rename(&home, dev.path("lost")).unwrap();
    copy_tree(&dev.standby.path("earlier/meter/new"), &home);

    dev.standby.line("store restore saved --yes").fails_with("--store-lost");
    let report = dev.standby.line("store restore saved --yes --store-lost");
    assert!(report.stderr.contains("meter/new: the store lacks"), "{report:?}");
    assert_eq!(customer(&dev, "new").average().0, 7);
}

#[test]
fn a_newer_backup_restores_an_account_that_too_old_a_backup_left_empty() {
    let dev = dev(&SMALL);
    dev.add_users(&["new"]);
    customer(&dev, "bob").write(0..3, 1.0);
    dev.standby.line("store backup monday").ok();
    customer(&dev, "new").write(0..7, 1.0);
    dev.standby.line("store backup tuesday").ok();
    customer(&dev, "new").write(7..9, 1.0);
    fs::rename(dev.path("store/meter"), dev.path("lost")).unwrap();
    assert!(dev.standby.line("store restore monday --yes --store-lost").ok().contains("Empty: 1."));
    dev.standby.line("store restore tuesday --yes").ok();
    assert_eq!(customer(&dev, "new").average().0, 7);

    dev.standby.line("user erase new --yes").ok();
    dev.standby.line("user reopen new").ok();
    let report = dev.standby.line("store restore tuesday --yes");
    assert!(report.stderr.contains("meter/new is in the backup, but stays empty"), "{report:?}");
    assert_eq!(customer(&dev, "new").average().0, 0);
}

#[test]
fn a_store_that_is_behind_does_not_bring_back_what_the_backup_knows_to_be_erased() {
    let dev = dev(&SMALL);
    customer(&dev, "bob").write(0..3, 1.0);
    dev.standby.line("store backup sunday").ok();
    dev.standby.line("user erase bob --yes").ok();
    dev.standby.line("store backup tuesday").ok();
    dev.standby.line("user reopen bob").ok();
    customer(&dev, "bob").write(0..7, 1.0);
    fs::rename(dev.path("store/meter"), dev.path("lost")).unwrap();
    copy_tree(&dev.standby.path("sunday/meter"), &dev.path("store/meter"));
    dev.standby.line("store restore tuesday --yes --store-lost").ok();
    assert_eq!(customer(&dev, "bob").average().0, 0);
}
