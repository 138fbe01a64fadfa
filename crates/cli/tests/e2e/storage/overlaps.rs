//! A restore or a recovery that another overtakes fails, and undoes nothing of the other's.

use std::process::Stdio;

use super::{
    rig::{Rig, STORE},
    steps::{Call, Leg, Step, Trap},
};

/// Runs all of `fast` while `slow` is held at `step`, for each time that it comes there. Each order
/// is paired with the power that it leaves.
fn overtake(slow: (&str, f64), step: Step, fast: (&str, f64)) {
    let (rig, trap) = (Rig::start(), Trap::default());
    let endpoint = format!("http://{}", rig.s3.beside(trap.clone()).address);
    let authority = rig.cluster.authority.address.to_string();
    let order = |line: &str| rig.cluster.owner(&format!("store {line} {STORE}")).ok();
    let mut bob = rig.bob();
    let mut refusals = 0;
    for spared in 0.. {
        // The first commit of an epoch outlives the next, and Monday's must not.
        bob.write(0..1, 0.0);
        for (power, day) in [(1.0, "monday"), (2.0, "tuesday"), (3.0, "wednesday")] {
            bob.write(0..1, power);
            order(&format!("backup {day}"));
        }
        let waiting = trap.set_after(spared, step);
        let mut command = rig.cluster.standby.command(&["store", STORE, "--dir=keys"]);
        command.args(slow.0.split(' ')).args(["--authority", &authority]);
        command.env("AWS_ENDPOINT_URL_S3", &endpoint).stdout(Stdio::null()).stderr(Stdio::piped());
        let mut running = command.spawn().unwrap();
        let held = waiting.caught_unless(|| running.try_wait().unwrap().is_some());
        let was_held = held.is_some();
        if let Some(held) = held {
            order(fast.0);
            held.deliver();
        }
        let output = running.wait_with_output().unwrap();
        let complaint = String::from_utf8(output.stderr).unwrap();
        if !was_held {
            assert!(output.status.success() && refusals > 0, "{complaint}");
            return;
        }
        let last_word = if output.status.success() { slow } else { fast };
        assert_eq!(bob.average().1, last_word.1, "held after {spared}: {complaint}");
        assert!(output.status.success() || complaint.contains("ran meanwhile"), "{complaint}");
        refusals += usize::from(!output.status.success());
    }
}

#[test]
fn a_recovery_takes_no_commit_that_a_restore_has_deleted_meanwhile() {
    overtake(("recover --yes", 3.0), (Call::Get, Leg::Reply), ("restore monday --yes", 1.0));
}

#[test]
fn a_restore_deletes_no_commit_that_another_has_put_back_meanwhile() {
    overtake(
        ("restore monday --yes", 1.0),
        (Call::List, Leg::Request),
        ("restore tuesday --yes", 2.0),
    );
}
