//! Two orders at once. One is held at each of its requests in turn, while the other runs to its end.

use standby_testkit::{Call, Leg, Outcome, Step, Trap};

use super::rig::Rig;

/// Before each round bob's power is 1 in `monday`, 2 in `saved` and 3 in the store. Returns how
/// often `slow` failed.
fn overlap(slow: &str, step: Step, fast: &[&str], judge: impl Fn(&Rig)) -> usize {
    let (rig, trap, mut refusals) = (Rig::start(), Trap::default(), 0);
    let mut bob = rig.bob();
    for spared in 0.. {
        for (power, place) in [(1.0, "monday"), (2.0, "saved")] {
            bob.write(0..500, power + 0.1);
            bob.write(0..500, power);
            rig.order(&format!("store backup {place}")).ok();
        }
        bob.write(0..500, 3.0);
        let waiting = trap.set_after(spared, step);
        let mut running = rig.begin(slow, &trap);
        let Some(held) = waiting.caught_unless(|| running.try_wait().unwrap().is_some()) else {
            Outcome::awaited(running).ok();
            assert!(spared > 0, "{step:?} never came");
            break;
        };
        fast.iter().for_each(|line| _ = rig.order(line).ok());
        held.deliver();
        let Outcome { succeeded, stderr, .. } = Outcome::awaited(running);
        assert!(succeeded || stderr.contains("meanwhile"), "held after {spared}: {stderr}");
        refusals += usize::from(!succeeded);
        rig.order("store check").ok();
        judge(&rig);
    }
    refusals
}

#[test]
fn a_recovery_undoes_no_restore_that_overtakes_it() {
    let fast = ["store restore monday --yes", "store collect --grace=0s --yes"];
    overlap("store recover --yes", (Call::Get, Leg::Reply), &fast, |rig| {
        assert_eq!(rig.bob().average(), (500, 1.0));
    });
}

#[test]
fn a_restore_that_another_overtakes_fails_and_changes_nothing_of_the_others() {
    let fast = ["store restore saved --yes", "store collect --grace=0s --yes"];
    let refusals = overlap("store restore monday --yes", (Call::Put, Leg::Request), &fast, |rig| {
        assert_eq!(rig.bob().average(), (500, 2.0));
    });
    assert!(refusals > 0);
}

#[test]
fn two_backups_and_a_prune_at_once_leave_only_backups_that_restore() {
    let fast = ["store backup saved", "store prune saved --keep=1 --yes"];
    let refusals = overlap("store backup saved", (Call::Get, Leg::Reply), &fast, |rig| {
        rig.order("store verify saved").ok();
        rig.order("store restore saved --yes").ok();
        assert_eq!(rig.bob().average(), (500, 3.0));
    });
    assert_eq!(refusals, 0);
}
