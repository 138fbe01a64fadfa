//! A store that is full, slow or absent gives `unavailable`, and loses nothing.

use std::{fs, path::PathBuf, time::Duration};

use standby_client::ErrorCode;
use standby_testkit::{Bucket, Dev, Raw, SmallDisk, files_under, is_running, wait_for, wait_until};

use super::{
    rig::{Rig, STORE},
    visitor::{METRICS, Visitor},
};
use crate::{AVERAGE, bob, dev, readings, standby};

#[test]
fn a_full_silent_or_missing_bucket_is_unavailable_until_it_is_mended() {
    let rig = Rig::start();
    let faults: [fn(&mut Bucket) -> &mut bool; 3] =
        [|s3| &mut s3.is_full, |s3| &mut s3.lacks_bucket, |s3| &mut s3.is_silent];
    let mut bob = rig.bob();
    for (count, fault) in (1..).zip(faults) {
        bob.write(0..count, 1.0);
        *fault(&mut rig.s3.state()) = true;
        let refusal = bob.attempt("POST", METRICS, &readings(0..9, 2.0).to_string()).unwrap();
        assert!(refusal.headers.contains_key("retry-after"));
        refusal.expect_error(503, "unavailable");
        *fault(&mut rig.s3.state()) = false;
        assert_eq!(bob.average(), (count, 1.0));
    }
    rig.kill_instances();
    wait_until("the wrapper to notice", || rig.instances().is_empty());
    rig.s3.state().lacks_bucket = true;
    let mut login = Raw::connect(&rig.cluster.profile("bob", "customer"));
    login.login(None).expect_error(503, "unavailable");
    let wrapper = &rig.cluster.wrappers[0];
    let series = format!(r#"standby_store_failures_total{{wrapper="{}"}}"#, wrapper.address);
    assert!(wrapper.metric(&series) >= 4.0);
}

#[test]
fn a_bucket_that_forbids_deletes_is_counted_as_failing_and_an_erasure_says_what_is_left() {
    let rig = Rig::start();
    let wrapper = &rig.cluster.wrappers[0];
    let series = format!(r#"standby_store_failures_total{{wrapper="{}"}}"#, wrapper.address);
    rig.s3.state().forbids_deletes = true;
    let mut bob = Raw::logged_in(&rig.cluster.profile("bob", "customer"));
    wait_until("garbage that cannot be deleted", || {
        bob.post(METRICS, &readings(0..3, fastrand::f64())).ok();
        wrapper.metric(&series) > 0.0
    });

    let mut erase = || bob.request("DELETE", "/v1/account", b"").unwrap();
    let message = erase().expect_error(503, "unavailable");
    assert!(message.contains("is erased, but"), "{message}");
    rig.cluster.owner(&format!("user erase bob --yes {STORE}")).fails_with("is erased, but");
    rig.s3.state().forbids_deletes = false;
    assert_eq!((erase().status, rig.files_of_bob()), (204, 0));
}

#[tokio::test]
async fn a_client_that_retries_its_login_while_the_store_is_away_takes_one_spare() {
    let dev = dev(&["--wrappers=1", "--standby=4"]);
    let spares = wait_for("spares", || Some(dev.pids("state", "ready")).filter(|it| it.len() >= 4));
    fs::rename(dev.path("store"), dev.path("away")).unwrap();
    let client = dev.client("bob", "customer").with_patience(Duration::from_millis(300));
    assert_eq!(client.login().await.err().unwrap().code(), Some(ErrorCode::Unavailable));
    assert!(spares.into_iter().filter(|pid| is_running(*pid)).count() >= 3);
}

#[test]
fn a_vanished_volume_takes_no_write_and_is_not_called_corrupt() {
    let dev = dev(&[]);
    let (store, away) = (dev.path("store"), dev.path("away"));
    let mut session = bob(&dev, "customer");
    session.post(METRICS, &readings(0..3, 1.0)).ok();
    fs::rename(&store, &away).unwrap();
    let refusal = session.post(METRICS, &readings(3..6, 1.0));
    let message = refusal.expect_error(503, "unavailable");
    assert!(message.contains("volume has gone") && !message.contains("Generic"), "{message}");
    // As the mount point that an unmounted volume leaves.
    fs::create_dir(&store).unwrap();
    session.post(METRICS, &readings(3..6, 1.0)).expect_error(503, "unavailable");
    session.logout();
    wait_until("the instance to end", || dev.pids("user", "bob").is_empty());
    let profile = dev.profile("bob", "customer");
    Raw::connect(&profile).login(None).expect_error(503, "unavailable");
    assert_eq!(files_under(&store), [] as [PathBuf; 0]);
    fs::rename(&away, &store).unwrap();
    assert_eq!(Visitor::new(profile).average().0, 3);
}

#[test]
#[ignore = "needs root on Linux, to mount a tmpfs"]
fn a_full_disk_refuses_writes_serves_reads_and_loses_nothing() {
    let standby = standby();
    let disk = SmallDisk::mount(standby.path(".standby/store"), "1m");
    let mut dev = Dev::start(standby.clone(), &["--no-demo"]);
    dev.add_users(&["bob"]);
    let mut session = bob(&dev, "customer");
    session.post(METRICS, &readings(0..3, 1.0)).ok();
    fs::write(disk.0.join("ballast"), vec![1; 1 << 20]).unwrap_err();
    session.post(METRICS, &readings(0..3000, 2.0)).expect_error(503, "unavailable");
    assert_eq!(session.get(AVERAGE).ok()["count"], 3);
    dev.restart();
    let mut bob = Visitor::new(dev.profile("bob", "customer"));
    assert_eq!(bob.average(), (3, 1.0));
    fs::remove_file(disk.0.join("ballast")).unwrap();
    bob.write(0..3000, 2.0);
    assert_eq!(bob.average(), (3000, 2.0));
}
