//! A backup or a restore that is given the wrong place, or a damaged one, says so and loses nothing.

use std::{fs, path::Path};

use standby_testkit::{files_under, wait_until};

use super::{
    SMALL, blobs_under, contents, customer,
    rig::{Rig, STORE},
    rot,
    visitor::Visitor,
};
use crate::{dev, standby};

fn is_empty(dir: &Path) -> bool {
    fs::read_dir(dir).unwrap().next().is_none()
}

#[test]
fn a_restore_into_a_missing_or_unmarked_directory_is_refused_unless_the_store_is_lost() {
    let dev = dev(&SMALL);
    dev.add_users(&["new"]);
    customer(&dev, "bob").write(0..3, 1.0);
    dev.standby.line("store backup saved").ok();
    customer(&dev, "new").write(0..7, 1.0);
    fs::create_dir(dev.standby.path("mount")).unwrap();
    for store in ["stroe", "mount"] {
        let restore = format!("store restore saved --yes --store={store}");
        dev.standby.line(&restore).fails_with("--store-lost");
    }
    assert!(!dev.standby.path("stroe").exists() && is_empty(&dev.standby.path("mount")));
    assert_eq!(customer(&dev, "new").average().0, 7);

    fs::rename(dev.path("store"), dev.path("lost")).unwrap();
    let report = dev.standby.line("store restore saved --yes --store-lost");
    assert!(report.ok().contains("Empty: 1."));
    assert_eq!((customer(&dev, "bob").average().0, customer(&dev, "new").average().0), (3, 0));
}

#[test]
fn a_restore_into_a_bucket_that_lacks_live_commits_is_refused_and_writes_nothing() {
    let rig = Rig::start();
    let cluster = &rig.cluster;
    rig.bob().write(0..3, 1.0);
    cluster.owner(&format!("store backup saved {STORE}")).ok();
    let live = rig.s3.state().objects.clone().into_iter();
    rig.s3.state().objects.extend(live.map(|(name, it)| (name.replace("live/", "stale/"), it)));
    let refused = |store, cause| {
        let before = rig.s3.state().objects.len();
        let restore = format!("store restore saved --yes --store=s3://bucket/{store}");
        cluster.owner(&restore).fails_with(cause);
        assert_eq!(rig.s3.state().objects.len(), before);
    };
    refused("liev", "--store-lost");

    cluster.add_users(&["new"]);
    let mut new = Visitor::new(cluster.profile("new", "customer"));
    new.write(0..7, 1.0);
    refused("stale", "meter/new");

    // Nor is it enough that the backup has every account.
    cluster.owner(&format!("store backup saved {STORE}")).ok();
    refused("stale", "meter/new");
    assert_eq!(new.average().0, 7);
}

#[test]
fn a_rotted_copy_is_never_restored_and_the_next_backup_copies_it_again_or_names_it() {
    let dev = dev(&SMALL);
    let mut bob = customer(&dev, "bob");
    bob.write(0..5000, 1.0);
    bob.write(5000..5001, 1.0);
    bob.leave();
    wait_until("the instance to leave", || dev.pids("user", "bob").is_empty());
    dev.standby.line("store backup saved").ok();
    let blobs = blobs_under(&dev.standby.path("saved"));
    assert!(blobs.len() > 1);
    let name = |blob: &Path| blob.file_name().unwrap().to_str().unwrap().to_owned();
    for blob in [blobs.last().unwrap(), &blobs[0]] {
        let whole = fs::read(blob).unwrap();
        rot(blob, 20);
        let store = contents(&dev.path("store"));
        dev.standby.line("store restore saved --yes").fails_with(&name(blob));
        assert!(contents(&dev.path("store")) == store);
        dev.standby.line("store restore saved --dry-run").fails_with(&name(blob));
        dev.standby.line("store verify saved").fails_with(&name(blob));
        let update = dev.standby.line("store backup saved");
        assert!(update.stderr.contains("was damaged"), "{update:?}");
        update.ok();
        assert!(fs::read(blob).unwrap() == whole);
        dev.standby.line("store restore saved --dry-run").ok();
    }

    rot(&blobs[0], 20);
    rot(&dev.path("store/meter/bob").join(name(&blobs[0])), 20);
    dev.standby.line("store backup saved").fails_with(&name(&blobs[0]));
}

#[test]
fn a_whole_backup_passes_its_check_with_no_key_or_authority_and_an_unfinished_one_fails() {
    let dev = dev(&SMALL);
    customer(&dev, "bob").write(0..3, 1.0);
    let elsewhere = standby();
    dev.standby.run(&["store", "backup", elsewhere.path("saved").to_str().unwrap()]).ok();
    let blobs = files_under(&elsewhere.path("saved/meter/bob")).len();
    let report = elsewhere.line("store verify saved").ok();
    assert!(report.ends_with(&format!("is whole. Blobs checked: {blobs}.\n")), "{report}");
    fs::remove_file(elsewhere.path("saved/manifest.json")).unwrap();
    fs::remove_dir_all(elsewhere.path("saved/_manifests")).unwrap();
    elsewhere.line("store verify saved").fails_with("no complete backup");
}

#[test]
fn an_update_deletes_what_a_killed_backup_left_of_a_user_who_is_erased_since() {
    let dev = dev(&SMALL);
    customer(&dev, "bob").write(0..3, 1.0);
    dev.standby.line("store backup saved").ok();
    let home = dev.standby.path("saved/meter/bob");
    for blob in files_under(&home) {
        fs::rename(&blob, format!("{}#1", blob.display())).unwrap();
    }
    dev.standby.line("user erase bob --yes").ok();
    dev.standby.line("store backup saved").ok();
    assert!(files_under(&home).is_empty());
}

#[test]
fn a_backup_of_an_empty_mount_point_advises_no_erasure() {
    let dev = dev(&SMALL);
    customer(&dev, "bob").write(0..3, 1.0);
    fs::create_dir(dev.standby.path("mount")).unwrap();
    let refusal = dev.standby.line("store backup saved --store=mount");
    assert!(!refusal.stderr.contains("erase"), "{refusal:?}");
    refusal.fails_with("mounted");
}

#[test]
fn no_command_takes_a_backup_for_the_store() {
    let rig = Rig::start();
    let cluster = &rig.cluster;
    rig.bob().write(0..3, 1.0);
    for backup in ["saved", "s3://bucket/saved", "other"] {
        cluster.owner(&format!("store backup {backup} {STORE}")).ok();
    }
    let before = files_under(&cluster.standby.path("saved"));
    for command in [
        "user erase bob --yes",
        "store recover --yes",
        "store restore other --yes --store-lost",
        "store backup other",
        "store start",
    ] {
        for backup in ["saved", "s3://bucket/saved"] {
            cluster.owner(&format!("{command} --store={backup}")).fails_with("marked as a backup");
        }
    }
    let mut wrapper = cluster.wrappers[0].arguments.clone();
    wrapper.retain(|argument| argument != STORE);
    wrapper.push("--store=saved".into());
    let wrapper = Vec::from_iter(wrapper.iter().map(String::as_str));
    cluster.standby.run(&wrapper).fails_with("marked as a backup");
    assert_eq!((files_under(&cluster.standby.path("saved")), rig.bob().average().0), (before, 3));
}

#[test]
fn a_refused_backup_leaves_nothing_behind() {
    let dev = dev(&SMALL);
    let home = dev.standby.path("home");
    fs::create_dir(&home).unwrap();
    fs::write(home.join("manifest.json"), r#"{"name":"a web page"}"#).unwrap();
    let refusal = dev.standby.line("store backup home");
    assert_eq!(fs::read_dir(&home).unwrap().count(), 1);
    refusal.fails_with("name another place");

    // With no blob yet, only the marker shows that the two names are one place.
    std::os::unix::fs::symlink(dev.path("store"), dev.standby.path("alias")).unwrap();
    dev.standby.line("store backup alias").fails_with("is a store");
    assert!(!dev.path("store/standby-backup").exists());
}
