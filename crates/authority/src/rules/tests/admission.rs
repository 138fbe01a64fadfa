use standby_proto::operator::LeaseChange;

use super::*;

const CAP_OF_THREE: (&str, &str) = ("max_leases = 10000", "max_leases = 3");

#[test]
fn code_that_the_policy_does_not_name_gets_nothing() {
    let world = World::new();
    let stranger = world.launch(Digest([9; 32]));
    assert_refused(world.admit(&stranger), Reason::Denied, "add `mrenclave = \"0909");
    assert_refused(world.call(&stranger, Call::Renew), Reason::NoLease, "");
}

#[test]
fn copied_evidence_or_a_copied_lease_is_of_no_use_to_another_key() {
    let world = World::new();
    let thief = Instance { key: Key::generate(), ..world.admitted() };
    assert_refused(world.admit(&thief), Reason::Denied, "different key");
    assert_refused(world.login(&thief, &world.enrol("alice", "meter")), Reason::NoLease, "");
}

#[test]
fn a_hardware_policy_refuses_the_simulated_root_that_the_authority_holds() {
    let world = World::fresh();
    world.upload(&[("\"simulated\"", "\"sgx\"")]).unwrap();
    assert_refused(world.admit(&world.launch(CODE)), Reason::Denied, "simulated platform");
}

#[test]
fn a_lease_ends_by_the_authoritys_clock_unless_it_is_renewed() {
    let world = World::new();
    let ((renewed, _), (idle, _)) = (world.logged_in("alice"), world.logged_in("bob"));
    world.wait(200);
    world.call(&renewed, Call::Renew).unwrap();
    world.wait(200);
    assert!(world.call(&renewed, Call::ReadHead).is_ok());
    assert_refused(world.call(&idle, Call::ReadHead), Reason::NoLease, "expired");
    assert_refused(world.call(&idle, Call::Renew), Reason::NoLease, "expired");
}

#[test]
fn renewals_stop_after_two_hours_without_fresh_evidence() {
    let world = World::new();
    let (fresh, stale) = (world.admitted(), world.admitted());
    for _ in 0..35 {
        world.wait(200);
        world.call(&fresh, Call::Renew).and(world.call(&stale, Call::Renew)).unwrap();
    }
    world.call(&fresh, Call::Reattest { evidence: fresh.evidence.clone() }).unwrap();
    world.wait(200);
    assert!(world.call(&fresh, Call::Renew).is_ok());
    assert_refused(world.call(&stale, Call::Renew), Reason::NoLease, "");
}

#[test]
fn a_lease_can_be_suspended_resumed_and_terminated() {
    let world = World::new();
    let (instance, _) = world.logged_in("alice");
    let change = |change| {
        world
            .operate(OperatorCommand::ChangeLease { lease: instance.token.digest(), change })
            .unwrap();
        world.call(&instance, Call::ReadHead)
    };
    assert_refused(change(LeaseChange::Suspend), Reason::NotNow, "suspended");
    assert!(world.call(&instance, Call::Renew).is_ok());
    assert!(change(LeaseChange::Resume).is_ok());
    assert_refused(change(LeaseChange::Terminate), Reason::NoLease, "ended");
}

#[test]
fn the_cap_holds_when_admissions_race_through_two_replicas() {
    let world = World::new();
    world.upload(&[CAP_OF_THREE]).unwrap();
    let replicas = [&world.authority, &open(&world.deployment)];
    let instances: Vec<_> = (0..24).map(|_| world.launch(CODE)).collect();
    let start = std::sync::Barrier::new(instances.len());
    let admitted = std::thread::scope(|scope| {
        let race = |(instance, replica): (&Instance, &&Authority)| {
            start.wait();
            replica.answer(instance.key.public(), instance.admit(), START).is_ok()
        };
        let entrants = instances.iter().zip(replicas.iter().cycle());
        let threads: Vec<_> = entrants.map(|entrant| scope.spawn(move || race(entrant))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).filter(|won| *won).count()
    });
    assert_eq!(admitted, 3);
}

#[test]
fn a_release_or_an_expiry_frees_a_lease_and_asking_twice_takes_one() {
    let world = World::new();
    world.upload(&[CAP_OF_THREE]).unwrap();
    let first = world.admitted();
    world.admit(&first).unwrap();
    let _others = [world.admitted(), world.admitted()];
    assert_refused(world.admit(&world.launch(CODE)), Reason::NotNow, "max_leases");

    for _ in 0..2 {
        world.authority.answer(b"any key", Request::Release(first.token.clone()), START).unwrap();
    }
    world.admitted();
    assert_refused(world.admit(&world.launch(CODE)), Reason::NotNow, "max_leases");

    world.sweep();
    world.wait(300);
    world.sweep();
    let _again = [world.admitted(), world.admitted(), world.admitted()];
}

#[test]
fn removed_code_finishes_its_session_and_gets_no_new_user() {
    let world = World::new();
    let ((active, _), spare) = (world.logged_in("alice"), world.admitted());
    world.upload(&[(&CODE.to_string(), &Digest([2; 32]).to_string())]).unwrap();

    assert!(world.login(&active, &world.enrol("alice", "meter")).is_ok());
    assert!(matches!(world.call(&spare, Call::Renew), Ok(Reply::Renewed { retiring: true, .. })));
    assert_refused(world.login(&spare, &world.enrol("bob", "meter")), Reason::NoLease, "no longer");
    let reattest = Call::Reattest { evidence: active.evidence.clone() };
    assert_refused(world.call(&active, reattest), Reason::Denied, "mrenclave");
}
