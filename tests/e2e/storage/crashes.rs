//! Whoever dies and whatever is lost, an acknowledged write is there and no batch is half there.

use std::thread;

use standby_testkit::{Call, Held, Leg, Raw, Response, Step, steps_of, wait_until};

use super::{
    rig::Rig,
    visitor::{METRICS, Visitor},
};
use crate::{AVERAGE, readings};

const READINGS: i64 = 3000;

#[test]
fn killing_the_instance_at_any_step_loses_nothing() {
    at_every_step(1, |rig| rig.kill_instances(), |_| {});
}

#[test]
fn killing_the_wrapper_at_any_step_loses_nothing() {
    // A new router does not back off from a wrapper that keeps dying.
    at_every_step(2, |rig| rig.cluster.wrappers[0].restart(), |rig| rig.cluster.router.restart());
}

#[test]
fn killing_the_authority_at_any_step_loses_nothing() {
    at_every_step(3, |rig| rig.cluster.authority.restart(), |_| {});
}

/// The seed chooses each batch's size, and whether the message in flight still arrives.
fn at_every_step(seed: u64, kill: fn(&mut Rig), afterwards: fn(&mut Rig)) {
    let (mut rig, mut random) = (Rig::start(), fastrand::Rng::with_seed(seed));
    // With a fraction, so that a change is too large for a patch.
    let (mut bob, mut power) = (rig.bob(), 0.1);
    for compacts in [false, true] {
        let calls = [Call::Get, Call::Put, Call::Swap, Call::Delete];
        for step in steps_of(&calls[usize::from(!compacts)..]) {
            // Replacing most of a blob's readings makes compaction fetch and move the rest.
            let (total, changed) = match compacts {
                true => (READINGS, READINGS * 4 / 5 + random.i64(0..100)),
                false => (50, random.i64(2..50)),
            };
            for _ in 0..if compacts { 1 } else { 2 } {
                power += 2.0;
                bob.write(0..total, power);
            }
            let answer =
                write_until(&mut rig, &mut bob, (changed, power + 1.0), step, |rig, held| {
                    kill(rig);
                    if random.bool() {
                        held.deliver();
                    }
                });
            afterwards(&mut rig);
            let (count, mean) = bob.average();
            let found = ((mean - power) * total as f64).round() as i64;
            let is_owed = answer.is_some_and(|answer| answer.status == 200)
                || step >= (Call::Swap, Leg::Reply);
            assert!(
                count == total && (found == changed || (found == 0 && !is_owed)),
                "at {step:?}, {found} of {changed} readings changed, and {count} of {total} are left"
            );
        }
    }
}

/// Makes one attempt at a write, and calls `fault` while `step` is held.
fn write_until(
    rig: &mut Rig,
    visitor: &mut Visitor,
    (count, power): (i64, f64),
    step: Step,
    fault: impl FnOnce(&mut Rig, Held),
) -> Option<Response> {
    let waiting = rig.trap.set(step);
    thread::scope(|scope| {
        let batch = readings(0..count, power).to_string();
        let writer = scope.spawn(move || visitor.attempt("POST", METRICS, &batch));
        fault(rig, waiting.caught());
        writer.join().unwrap()
    })
}

#[test]
fn a_dropped_swap_or_reply_is_sent_again_and_commits_once() {
    let mut rig = Rig::start();
    let mut bob = rig.bob();
    let version = |reply: serde_json::Value| -> i64 {
        reply["receipt"].as_str().unwrap().split('.').nth(1).unwrap().parse().unwrap()
    };
    let first = version(bob.write(0..1, 1.0));
    for (count, step) in (2..).zip(steps_of(&[Call::Swap])) {
        let answer = write_until(&mut rig, &mut bob, (count, 1.0), step, |_, held| drop(held));
        assert_eq!(version(answer.unwrap().ok()), first + count - 1);
        assert_eq!(bob.average(), (count, 1.0));
    }
}

#[test]
fn a_swap_or_reply_delayed_past_its_resend_and_a_later_write_undoes_nothing() {
    let rig = Rig::start();
    let mut bob = rig.bob();
    bob.write(0..5, 0.0);
    let mut delayed = Vec::new();
    for (power, step) in (1..).zip(steps_of(&[Call::Swap])) {
        let waiting = rig.trap.set(step);
        let batch = readings(0..5, power.into()).to_string();
        bob.attempt("POST", METRICS, &batch).unwrap().ok();
        delayed.push(waiting.caught());
    }
    bob.write(0..5, 9.0);
    delayed.into_iter().for_each(Held::deliver);
    rig.kill_instances();
    assert_eq!(bob.average(), (5, 9.0));
}

#[test]
fn a_suspended_lease_makes_a_write_unavailable_and_the_instance_lives_on() {
    let rig = Rig::start();
    rig.bob().write(0..1, 1.0);
    let mut bob = Raw::logged_in(&rig.cluster.profile("bob", "customer"));
    rig.cluster.owner("lease suspend --user=bob").ok();
    bob.post(METRICS, &readings(1..3, 1.0)).expect_error(503, "unavailable");
    rig.cluster.owner("lease resume --user=bob").ok();
    assert_eq!(bob.get(AVERAGE).ok()["count"], 1);
    bob.post(METRICS, &readings(1..3, 1.0)).ok();
    rig.kill_instances();
    wait_until("the wrapper to notice", || rig.instances().is_empty());
    assert_eq!(rig.bob().average().0, 3);
}
