//! One thing goes wrong, or is ordered, at a time.

use standby_routing_core::{Strategy, pool::Size};

use crate::world::{Outcome, SETUP, Setup, Start, Visit, World, ms, secs, user};

const ONE: Setup = Setup { wrappers: 1, ..SETUP };

fn log_in(world: &mut World, visit: Visit) -> Outcome {
    let client = world.visit(visit);
    world.run(secs(1));
    assert!(world.clients[client].is_served(), "{:?}", world.clients[client].outcome);
    world.clients[client].outcome.unwrap()
}

fn long(name: &str) -> Visit {
    Visit { session: secs(100), ..Visit::by(name) }
}

#[test]
fn routers_that_race_for_a_user_claim_the_same_instance() {
    let mut world = World::new(Setup { routers: 3, wrappers: 4, ..SETUP });
    for name in 0..40 {
        let clients = [0, 1, 2].map(|router| world.visit(Visit { router, ..Visit::by(name) }));
        world.run(secs(2));
        let [a, b, c] = clients.map(|client| world.clients[client].outcome);
        assert!(world.clients[clients[0]].is_served() && a == b && b == c, "{a:?} {b:?} {c:?}");
    }
    assert!(world.wrappers.iter().all(|wrapper| wrapper.started > 4), "users are spread");
}

#[test]
fn a_spare_is_replaced_after_its_login_unless_it_was_the_last() {
    for (standby, at_once) in [(1, 1), (2, 0)] {
        let mut world = World::new(Setup { size: Size { standby, max: 8 }, ..ONE });
        world.run(secs(1));
        world.visit(long("alice"));
        while world.total(|it| it.active) == 0 {
            world.run(ms(1) / 10);
        }
        assert_eq!(world.total(|it| it.starting), at_once);
        world.run(ms(20));
        assert_eq!(world.total(|it| it.starting), 1);
    }
}

#[test]
fn a_restarted_router_finds_a_session_before_it_claims() {
    let mut world = World::new(Setup { wrappers: 8, ..SETUP });
    let first = log_in(&mut world, long("alice"));
    for _ in 0..10 {
        world.restart_router(0);
        assert_eq!(log_in(&mut world, Visit::by("alice")), first);
    }
}

#[test]
fn a_login_straight_after_a_logout_is_routed_again() {
    let mut world = World::new(Setup { start: ms(2), ..SETUP });
    for _ in 0..200 {
        let client = world.visit(Visit { session: ms(0), ..Visit::by("alice") });
        while world.clients[client].outcome.is_none() {
            world.run(ms(1) / 10);
        }
    }
    assert!(world.clients.iter().all(|client| client.is_served()));
    assert!(world.routers[0].dispatcher.counts().failed_routes > 0, "no route was stale");
}

#[test]
fn a_claim_whose_reply_is_lost_expires_and_the_user_is_served_elsewhere() {
    let mut world = World::new(SETUP);
    let client = world.visit(Visit::by("alice"));
    while world.total(|it| it.reserved) == 0 {
        world.run(ms(1) / 100);
    }
    let w = world.wrappers.iter().position(|it| it.pool.capacity().reserved == 1).unwrap();
    world.partition(0, w);
    world.run(secs(7));
    let outcome = world.clients[client].outcome;
    assert!(
        matches!(outcome, Some(Outcome::Served { wrapper, .. }) if wrapper != w),
        "{outcome:?}"
    );
    assert_eq!(world.wrappers[w].pool.capacity().reserved, 0);
}

#[test]
fn of_two_instances_the_active_one_stays() {
    // The user's preferred wrapper holds each of the two in turn.
    for active in [0, 1] {
        let mut world = World::new(Setup { routers: 2, ..SETUP });
        world.partition(0, 1 - active);
        world.partition(1, active);
        world.run(secs(7));
        let first = log_in(&mut world, long("alice"));
        world.visit(Visit { router: 1, ..Visit::by_stranger("alice", 1) });
        world.heal();
        world.run(secs(1));
        assert_eq!(world.total(|it| it.reserved), 1, "a duplicate may only be a stale view");
        world.run(secs(3));
        assert_eq!(world.total(|it| it.reserved), 0);
        assert_eq!(log_in(&mut world, Visit { router: 1, ..Visit::by("alice") }), first);
    }
}

#[test]
fn failing_starts_back_off_say_why_and_recover() {
    let mut world = World::new(Setup { start: ms(2), ..ONE });
    world.wrappers[0].start = Start::Fails;
    world.wrappers[0].pool.resize(world.now, Size { standby: 10, max: 64 });
    world.run(secs(60));
    assert!((15..40).contains(&world.wrappers[0].started), "{}", world.wrappers[0].started);
    let (_, link) = world.routers[0].dispatcher.wrappers().next().unwrap();
    assert_eq!(link.unwrap().capacity.failure.as_deref(), Some("no authority"));
    world.wrappers[0].start = Start::Succeeds;
    world.run(secs(6));
    assert_eq!((world.total(|it| it.ready), world.wrappers[0].pool.capacity().failure), (10, None));
}

#[test]
fn a_wrapper_whose_starts_fail_or_hang_strands_no_login() {
    for start in [Start::Fails, Start::Hangs] {
        let mut world = World::new(Setup { strategy: Strategy::OnDemand, ..SETUP });
        world.wrappers[1].start = start;
        (0..10).for_each(|n| _ = world.visit(Visit { session: secs(60), ..Visit::by(n) }));
        world.run(secs(15));
        assert!(world.clients.iter().all(|client| client.is_served()));
    }
}

#[test]
fn an_instance_that_hangs_in_any_state_is_killed() {
    let mut world = World::new(ONE);
    world.wrappers[0].start = Start::Hangs;
    log_in(&mut world, long("alice"));
    world.wrappers[0].start = Start::Succeeds;
    world.wrappers[0].instances.values_mut().for_each(|instance| instance.hung = true);
    assert_eq!(world.total(|it| it.starting * 100 + it.ready * 10 + it.active), 111);
    world.run(secs(135));
    assert!(world.wrappers[0].instances.values().all(|instance| !instance.hung));
    let figures = world.wrappers[0].pool.figures();
    assert_eq!((figures.failed_starts, figures.hangs, world.total(|it| it.ready)), (1, 2, 2));
}

#[test]
fn starts_that_are_slower_than_the_first_deadline_get_more_time() {
    let mut world = World::new(Setup { start: secs(30), ..ONE });
    world.run(secs(120));
    assert_eq!(world.total(|it| it.ready), 2);
}

#[test]
fn a_login_that_gets_a_hung_spare_is_served_by_another() {
    let mut world = World::new(ONE);
    world.wrappers[0].instances.values_mut().next().unwrap().hung = true;
    let client = world.visit(Visit::by("alice"));
    world.run(secs(17));
    assert!(world.clients[client].is_served());
}

#[test]
fn a_dying_instance_is_replaced_at_once_but_still_counts_against_the_cap() {
    let mut world = World::new(Setup { size: Size { standby: 2, max: 3 }, ..ONE });
    world.wrappers[0].instances.values_mut().for_each(|instance| instance.hung = true);
    world.wrappers[0].pool.drain(world.now, world.now);
    world.wrappers[0].pool.resume(world.now);
    world.run(secs(1));
    assert_eq!((world.total(|it| it.leaving), world.total(|it| it.ready)), (2, 1));
    world.run(secs(15));
    assert_eq!((world.total(|it| it.leaving), world.total(|it| it.ready)), (0, 2));
}

#[test]
fn a_draining_wrapper_keeps_its_sessions_until_the_deadline_and_takes_no_more() {
    let mut world = World::new(SETUP);
    let first = log_in(&mut world, long("alice"));
    let Outcome::Served { wrapper: w, .. } = first else { unreachable!() };
    let elsewhere = |outcome| matches!(outcome, Outcome::Served { wrapper, .. } if wrapper != w);
    world.wrappers[w].pool.drain(world.now, world.now + secs(20));
    assert!((0..10).all(|name| elsewhere(log_in(&mut world, Visit::by(name)))));
    assert_eq!(log_in(&mut world, Visit::by("alice")), first);
    assert_eq!(world.wrappers[w].instances.len(), 1);
    world.run(secs(10));
    assert!(world.wrappers[w].instances.is_empty());
    assert!(elsewhere(log_in(&mut world, Visit::by("alice"))));
}

#[test]
fn on_demand_starts_exactly_one_instance_for_each_user() {
    let mut world = World::new(Setup { strategy: Strategy::OnDemand, wrappers: 3, ..SETUP });
    for n in 0..60 {
        world.visit(Visit::by(n / 2));
        world.run(ms(20));
    }
    world.run(secs(5));
    assert!(world.clients.iter().all(|client| client.is_served()));
    assert_eq!(world.wrappers.iter().map(|wrapper| wrapper.started).sum::<usize>(), 30);
    let counts = world.routers[0].dispatcher.counts();
    assert_eq!((counts.warm, counts.cold), (0, 30));
}

#[test]
fn trivial_keeps_an_instance_for_each_resident_and_starts_none_for_others() {
    let mut world = World::new(Setup { strategy: Strategy::Trivial, ..ONE });
    let other = world.visit(Visit::by("other"));
    world.wrappers[0].pool.set_residents(world.now, vec![user("a"), user("b")]);
    assert!(!world.wrappers[0].pool.is_serving());
    world.run(secs(2));
    assert!(world.wrappers[0].pool.is_serving());
    let first = log_in(&mut world, Visit { session: ms(1), ..Visit::by("a") });
    assert_eq!(log_in(&mut world, Visit::by("a")), first);

    let id =
        *world.wrappers[0].instances.iter().find(|(_, it)| it.user == Some(user("a"))).unwrap().0;
    world.crash(0, id);
    assert_ne!(log_in(&mut world, Visit::by("a")), first);
    world.wrappers[0].pool.set_residents(world.now, vec![user("a")]);
    world.run(secs(20));
    assert_eq!((world.wrappers[0].instances.len(), world.wrappers[0].started), (1, 3));
    assert!(matches!(world.clients[other].outcome, Some(Outcome::Refused(_))));
}
