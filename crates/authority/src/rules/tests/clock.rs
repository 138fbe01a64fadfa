//! A clock that is wrong for a moment.

use standby_pki::is_valid_at;

use super::*;

const TWO_DAYS: Duration = Duration::from_secs(2 * DAY);

impl World {
    /// Does `work` while the clock is two days ahead.
    fn ahead<T>(&self, work: impl FnOnce() -> T) -> T {
        self.now.set(self.now.get() + TWO_DAYS);
        let result = work();
        self.now.set(self.now.get() - TWO_DAYS);
        result
    }

    fn leases(&self) -> usize {
        leases::list(&self.authority.at(self.now.get()).context(&[]), None).unwrap().len()
    }
}

#[test]
fn certificates_that_were_issued_ahead_of_time_work_at_once_and_end_when_they_say() {
    let world = World::new();
    let instance = world.launch(CODE);
    let (admitted, client) = world.ahead(|| (world.admit(&instance), world.enrol("ana", "meter")));
    let Ok(Reply::Admitted(admission)) = admitted else { panic!() };
    assert!(is_valid_at(&admission.chain[0], START));
    assert!(!is_valid_at(&admission.chain[0], START + TWO_DAYS + 2 * admission.certificate_life));
    world.login(&instance, &client).unwrap();
}

#[test]
fn a_lease_from_the_future_is_not_renewed_and_does_not_keep_its_place_for_days() {
    let world = World::new();
    let instance = world.ahead(|| world.admitted());
    assert_refused(world.call(&instance, Call::Renew), Reason::NoLease, "gone back");
    world.sweep();
    world.wait(1800);
    world.sweep();
    assert_eq!(world.leases(), 0);
}

#[test]
fn a_sweep_ends_no_lease_before_its_instance_would_have_asked() {
    let world = World::new();
    let spare = world.admitted();
    world.sweep();
    world.ahead(|| {
        world.wait(100);
        world.sweep();
    });
    world.call(&spare, Call::Renew).unwrap();

    world.sweep();
    world.wait(299);
    world.sweep();
    assert_eq!(world.leases(), 1);
    world.wait(1);
    world.sweep();
    assert_eq!(world.leases(), 0);
}
