//! A put or a delete that arrives after an order has finished.

use std::thread;

use standby_testkit::{Call, Leg, Outcome, wait_until};

use super::{rig::Rig, visitor::METRICS};
use crate::readings;

#[test]
fn a_delete_that_arrives_after_a_restore_takes_nothing_that_was_restored() {
    let rig = Rig::start();
    let mut bob = rig.bob();
    bob.write(0..3000, 1.5);
    rig.order("store backup saved").ok();
    let saved = rig.s3.state().objects.iter().max_by_key(|it| it.1.len()).unwrap().0.clone();
    let waiting = rig.trap.set((Call::Delete, Leg::Request));
    bob.write(0..3000, 2.1);
    let late = waiting.caught();
    rig.order("store restore saved --yes").ok();
    late.deliver();
    wait_until("the delete to land", || !rig.s3.state().objects.contains_key(&saved));
    assert_eq!(bob.average(), (3000, 1.5));
    rig.order("store check").ok();
}

#[test]
fn a_put_that_arrives_after_an_erasure_is_collected_and_the_reopened_account_is_not() {
    let rig = Rig::start();
    let mut bob = rig.bob();
    bob.write(0..3, 1.0);
    let waiting = rig.trap.set((Call::Put, Leg::Request));
    thread::scope(|scope| {
        scope.spawn(|| bob.attempt("POST", METRICS, &readings(3..6, 1.0).to_string()));
        let late = waiting.caught();
        rig.order("user erase bob --yes").ok();
        rig.kill_instances();
        late.deliver();
    });
    wait_until("the put to land", || rig.files_of_bob() == 1);
    let stray = rig.s3.state().objects.keys().find(|it| it.contains("/bob/")).unwrap().clone();
    rig.cluster.owner("user reopen bob").ok();
    bob.write(0..7, 1.0);
    // What is erased has no grace.
    rig.order("store collect --yes").ok();
    assert!(!rig.s3.state().objects.contains_key(&stray));
    assert_eq!(bob.average(), (7, 1.0));
}

#[test]
fn a_failing_write_that_a_recovery_takes_is_not_deleted_by_its_writer() {
    let rig = Rig::start();
    let mut bob = rig.bob();
    bob.write(0..3, 1.0);
    let waiting = rig.trap.set((Call::Put, Leg::Reply));
    thread::scope(|scope| {
        let writer = scope.spawn(|| bob.attempt("POST", METRICS, &readings(3..6, 1.0).to_string()));
        let unanswered = waiting.caught();
        rig.order("store recover --yes").ok();
        rig.s3.state().is_full = true;
        drop(unanswered);
        writer.join().unwrap().unwrap().expect_error(503, "unavailable");
    });
    rig.s3.state().is_full = false;
    assert_eq!(bob.average(), (6, 1.0));
    rig.order("store check").ok();
}

#[test]
fn a_recovery_takes_nothing_that_an_erasure_is_about_to_delete() {
    let mut rig = Rig::start();
    rig.bob().write(0..3, 1.0);
    let (erasure, late) = rig.hold("user erase bob --yes", (Call::Delete, Leg::Request));
    rig.lose_heads();
    rig.order("store recover --yes").ok();
    late.deliver();
    Outcome::awaited(erasure).ok();
    assert!(rig.order("user list").ok().contains("erased"));
    rig.cluster.owner("user reopen bob").ok();
    rig.bob().write(0..7, 1.0);
    rig.order("store check").ok();
    assert_eq!(rig.bob().average(), (7, 1.0));
    assert!(rig.s3.state().objects.keys().all(|it| !it.contains("bob") || it.contains("/meter/")));
}

#[test]
fn an_erasure_that_the_authority_forgot_before_the_store_knew_of_it_deletes_nothing() {
    let mut rig = Rig::start();
    rig.bob().write(0..3, 1.0);
    let (erasure, late) = rig.hold("user erase bob --yes", (Call::Put, Leg::Request));
    rig.lose_heads();
    rig.order("store recover --yes").ok();
    rig.bob().write(3..7, 1.0);
    late.deliver();
    Outcome::awaited(erasure).fails_with("run this again");
    rig.order("store check").ok();
    assert_eq!(rig.bob().average(), (7, 1.0));
}

#[test]
fn a_restore_warns_of_an_erasure_that_only_the_store_remembers() {
    let mut rig = Rig::start();
    rig.bob().write(0..3, 1.0);
    rig.order("store backup backups").ok();
    let preview = |rig: &Rig| rig.order("store restore backups --store-lost --dry-run").stderr;
    assert!(!preview(&rig).contains("was erased"));
    rig.order("user erase bob --yes").ok();
    rig.lose_heads();
    assert!(preview(&rig).contains("repeat the erasure"), "{}", preview(&rig));
}
