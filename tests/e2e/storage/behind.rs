//! A store, an authority or a backup that is behind the others costs no more data than it must.

use std::fs;

use standby_testkit::{Dev, Signal, copy_tree, wait_until};

use super::{SMALL, choices::remedy, customer, put_back_by_hand};
use crate::dev;

#[test]
fn an_account_that_the_backup_lacks_keeps_the_last_whole_commit_of_a_store_that_is_behind() {
    let dev = dev(&SMALL);
    dev.add_users(&["new"]);
    customer(&dev, "bob").write(0..3, 1.0);
    dev.standby.line("store backup saved").ok();
    customer(&dev, "new").write(0..7, 1.0);
    dev.standby.line("store backup earlier").ok();
    customer(&dev, "new").write(7..9, 1.0);
    wait_for_deletes(&dev);
    put_back_by_hand(&dev.standby.path("earlier/meter/new"), &dev.path("store/meter/new"));

    dev.standby.line("store restore saved --yes").fails_with("--store-lost");
    let report = dev.standby.line("store restore saved --yes --store-lost");
    assert!(report.stderr.contains("meter/new: took"), "{report:?}");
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
    dev.standby.line("store backup tuesday").fails_with("newer data of meter/new");
    dev.standby.line("store restore tuesday --yes").ok();
    assert_eq!(customer(&dev, "new").average().0, 7);

    dev.standby.line("user erase new --yes").ok();
    dev.standby.line("user reopen new").ok();
    let report = dev.standby.line("store restore tuesday --yes");
    assert!(
        report.stderr.contains("meter/new is in the backup, but is not put back"),
        "{report:?}"
    );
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
    put_back_by_hand(&dev.standby.path("sunday/meter/bob"), &dev.path("store/meter/bob"));
    dev.standby.line("store restore tuesday --yes --store-lost").ok();
    assert_eq!(customer(&dev, "bob").average().0, 0);
}

/// Or a commit's late delete would take a blob that the test has put back.
fn wait_for_deletes(dev: &Dev) {
    wait_until("the garbage to go", || {
        dev.standby.line("store collect --grace=0s").stderr.contains("delete 0 files")
    });
}

/// Replaces the authority's directory while `dev` is stopped. Returns with it running again.
fn copy_authority(mut dev: Dev, from: &str, to: &str) -> Dev {
    dev.server.stop(Signal::TERM);
    _ = fs::remove_dir_all(dev.path(to));
    copy_tree(&dev.path(from), &dev.path(to));
    Dev::start(dev.standby, &[&["--no-demo"], &SMALL[..]].concat())
}

#[test]
fn an_authority_that_is_behind_updates_no_backup_and_a_restore_finds_the_later_commit() {
    let dev = dev(&SMALL);
    dev.add_users(&["new"]);
    customer(&dev, "bob").write(0..3, 1.0);
    dev.standby.line("store backup monday").ok();
    let dev = copy_authority(dev, "authority", "without-new");
    customer(&dev, "new").write(0..5000, 1.0);
    let dev = copy_authority(dev, "authority", "one-write-behind");
    customer(&dev, "new").write(5000..5001, 1.0);
    dev.standby.line("store backup tuesday").ok();

    let manifest = |dev: &Dev| fs::read(dev.standby.path("tuesday/manifest.json")).unwrap();
    let (saved, mut dev) = (manifest(&dev), dev);
    for state in ["without-new", "one-write-behind"] {
        dev = copy_authority(dev, state, "authority");
        dev.standby.line("store backup tuesday").fails_with("newer data of meter/new");
        assert!(manifest(&dev) == saved);
    }
    let report = dev.standby.line("store restore monday --yes");
    assert!(report.stderr.contains("meter/new has a later commit"), "{report:?}");
    let dev = copy_authority(dev, "one-write-behind", "authority");
    dev.standby.line("store restore monday --yes --store-lost").ok();
    assert_eq!(customer(&dev, "new").average().0, 5001);
    dev.standby.line("store backup tuesday").ok();
}

#[test]
fn a_recovery_names_an_account_whose_latest_commit_the_store_lacks_and_the_way_on() {
    let dev = dev(&SMALL);
    customer(&dev, "bob").write(0..3, 1.0);
    dev.standby.line("store backup earlier").ok();
    customer(&dev, "bob").write(3..5, 1.0);
    wait_for_deletes(&dev);
    put_back_by_hand(&dev.standby.path("earlier/meter/bob"), &dev.path("store/meter/bob"));
    dev.standby.line(&remedy(&dev, "give it up")).ok();
    assert_eq!(customer(&dev, "bob").average().0, 3);
}

#[test]
fn an_authority_that_has_caught_up_along_another_history_updates_no_backup() {
    let dev = dev(&SMALL);
    customer(&dev, "bob").write(0..5000, 1.0);
    let dev = copy_authority(dev, "authority", "earlier");
    customer(&dev, "bob").write(5000..5001, 1.0);
    dev.standby.line("store backup saved").ok();
    let dev = copy_authority(dev, "earlier", "authority");
    customer(&dev, "bob").write(6000..6001, 1.0);
    dev.standby.line("store backup saved").fails_with("newer data of meter/bob");
}

#[test]
fn a_database_that_outlived_a_forgotten_erasure_stops_backups_until_that_is_repeated() {
    let dev = dev(&SMALL);
    customer(&dev, "bob").write(0..5000, 1.0);
    dev.standby.line("store backup saved").ok();
    let dev = copy_authority(dev, "authority", "earlier");
    copy_tree(&dev.path("store"), &dev.path("unerased"));
    dev.standby.line("user erase bob --yes").ok();
    dev.standby.line("store backup saved").ok();

    copy_tree(&dev.path("unerased"), &dev.path("store"));
    let dev = copy_authority(dev, "earlier", "authority");
    dev.standby.line("store recover --yes").ok();
    customer(&dev, "bob").write(5000..5001, 1.0);
    dev.standby.line("store backup saved").fails_with("repeat a lost erasure");
    dev.standby.line("user erase bob --yes").ok();
    dev.standby.line("store backup saved").ok();
    dev.standby.line("store verify saved").ok();
}
