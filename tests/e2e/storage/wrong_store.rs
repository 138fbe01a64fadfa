//! An owner's command that is given the wrong store loses nobody's data.

use std::fs;

use standby_testkit::{Cluster, Raw, copy_tree, files_under};

use super::{SMALL, customer};
use crate::{dev, standby};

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
    ours.standby.line("store backup saved --store=theirs").fails_with("another deployment's");
}

#[test]
fn an_account_that_strayed_into_a_store_neither_vouches_for_it_nor_is_adopted_unasked() {
    let (theirs, ours) = (dev(&SMALL), dev(&SMALL));
    for (dev, user) in [(&theirs, "eve"), (&ours, "dave")] {
        dev.add_users(&[user]);
        customer(dev, user).write(0..1, 1.0);
        customer(dev, "bob").write(0..3, 1.0);
    }
    ours.standby.line("store backup saved").ok();
    copy_tree(&theirs.path("store"), &ours.standby.path("theirs"));
    copy_tree(&ours.path("store/meter/dave"), &ours.standby.path("theirs/meter/dave"));
    for command in ["store restore saved --store-lost", "store recover", "user erase bob"] {
        let refusal = ours.standby.line(&format!("{command} --yes --store=theirs"));
        refusal.fails_with("another deployment's");
    }

    copy_tree(&theirs.path("store/meter/eve"), &ours.path("store/meter/eve"));
    for (command, count) in [("recover", "Databases: 2."), ("restore saved", "kept: 0.")] {
        let report = ours.standby.line(&format!("store {command} --yes"));
        assert!(report.stderr.contains("meter/eve is left alone"), "{report:?}");
        assert!(report.ok().contains(count));
    }
    let remedy = ours.standby.line("store recover --yes").advice();
    assert!(ours.standby.line(&remedy).ok().contains("Databases: 3."));
}

#[test]
fn an_erasure_in_an_old_copy_of_the_store_says_so_and_a_backup_names_what_is_left() {
    let dev = dev(&SMALL);
    customer(&dev, "bob").write(0..3, 1.0);
    copy_tree(&dev.path("store"), &dev.standby.path("copy"));
    customer(&dev, "bob").write(3..5, 1.0);
    let report = dev.standby.line("user erase bob --yes --store=copy");
    assert!(report.stderr.contains("if it is a copy"), "{report:?}");
    let remedy = dev.standby.line("store backup saved").advice();
    assert_eq!(dev.standby.line(&remedy).stderr, "");
    assert_eq!(dev.standby.line("store backup saved").stderr, "");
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
    assert!(trial.contains("meter/new may lose data") && !trial.contains("meter/bob"), "{trial}");
    let report = dev.standby.line(&format!("{mistake} --yes"));
    dev.standby.line(&report.advice()).ok();
    assert_eq!((customer(&dev, "bob").average().0, customer(&dev, "new").average().0), (3, 7));
}

#[test]
fn a_wrapper_with_another_deployments_store_or_an_empty_one_says_so_and_does_not_start() {
    let [theirs, ours] = [(); 2].map(|()| Cluster::start(standby(), &[&["--standby=1"]]));
    ours.add_users(&["bob"]);
    Raw::logged_in(&ours.profile("bob", "customer"));
    copy_tree(&theirs.standby.path("store"), &ours.standby.path("theirs"));
    let arguments = ours.wrappers[0].arguments.iter().map(String::as_str);
    let common = arguments.take_while(|argument| !argument.starts_with("--store"));
    let common = common.chain(["--listen=127.0.0.1:0", "--admin=127.0.0.1:0"]);
    for (store, cause) in [("theirs", "another deployment's store"), ("stroe", "is empty")] {
        let start = ours.standby.run(&Vec::from_iter(common.clone().chain(["--store", store])));
        assert!(!start.succeeded && start.stderr.contains(cause), "{start:?}");
    }
    assert!(!ours.standby.path("stroe").exists());
}
