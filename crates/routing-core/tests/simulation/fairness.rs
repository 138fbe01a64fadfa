//! Overload, and strangers who try to hold the pool.

use std::net::IpAddr;

use standby_routing_core::{
    dispatch::{Limits, Refusal, Source},
    pool::Size,
};

use crate::world::{Outcome, SETUP, Setup, Visit, World, ms, secs};

const SMALL: Setup = Setup { size: Size { standby: 2, max: 8 }, ..SETUP };

fn logs_in_within_a_second(world: &mut World, visit: Visit) {
    let client = world.visit(visit);
    world.run(secs(1));
    assert!(world.clients[client].is_served(), "{:?}", world.clients[client].outcome);
}

#[test]
fn stalled_hellos_from_a_few_addresses_delay_a_user_by_under_a_second() {
    for (hosts, head_start) in [(1, ms(0)), (1, secs(3)), (5, secs(3))] {
        let mut world = World::new(SMALL);
        (0..500).for_each(|n| _ = world.visit(Visit::by_stranger(n, (n % hosts) as u8)));
        world.run(head_start);
        logs_in_within_a_second(&mut world, Visit::by("real"));
    }
}

#[test]
fn strangers_cannot_hold_the_pool_through_other_routers() {
    // Each name through two routers, so that neither can release an instance by itself.
    let mut world = World::new(Setup { routers: 3, ..SMALL });
    (0..500).for_each(|n| _ = world.visit(Visit { router: n % 2, ..Visit::by_stranger(n / 2, 1) }));
    world.run(secs(3));
    for router in 0..3 {
        let visit = Visit { router, session: secs(60), ..Visit::by(format!("real{router}")) };
        logs_in_within_a_second(&mut world, visit);
    }
}

#[test]
fn a_stranger_who_names_a_user_does_not_get_the_users_handshake_evicted() {
    let mut world = World::new(SMALL);
    world.visit(Visit::by_stranger("slow", 1));
    let slow = world.visit(Visit { handshake: Some(secs(5)), ..Visit::by("slow") });
    (0..100).for_each(|n| _ = world.visit(Visit::by_stranger(n, 1)));
    world.run(secs(1));
    for n in 0..15 {
        let source = IpAddr::from([203, 0, 113, n]);
        world.visit(Visit { source, session: secs(60), ..Visit::by(format!("other{n}")) });
    }
    world.run(secs(5));
    assert!(world.clients[slow].is_served());
    assert!(world.clients[slow + 101..].iter().all(|client| client.is_served()));
}

#[test]
fn strangers_who_name_an_active_user_do_not_lock_the_user_out() {
    for routers in [1, 4] {
        let mut world = World::new(Setup { routers, ..SMALL });
        logs_in_within_a_second(&mut world, Visit { session: secs(60), ..Visit::by("real") });
        for n in 0..1000 {
            world.visit(Visit { router: n % routers, ..Visit::by_stranger("real", (n % 3) as u8) });
        }
        world.run(secs(1));
        logs_in_within_a_second(&mut world, Visit::by("real"));
    }
}

#[test]
fn a_thousand_slow_meters_behind_one_or_two_addresses_are_served() {
    for (hosts, most_evicted) in [(1, 0), (2, 10)] {
        let mut world = World::new(SETUP);
        for n in 0..1000 {
            let source = IpAddr::from([203, 0, 113, (n % 3 % hosts) as u8]);
            world.visit(Visit {
                source,
                handshake: Some(secs(1)),
                session: ms(200),
                ..Visit::by(n)
            });
        }
        world.run(secs(25));
        let unserved = world.clients.iter().filter(|client| !client.is_served()).count();
        assert!(unserved <= most_evicted, "{unserved} of those behind {hosts} were not");
    }
}

#[test]
fn a_burst_of_ten_times_the_cap_waits_its_turn() {
    let mut world = World::new(Setup { routers: 2, ..SMALL });
    for n in 0..160u8 {
        let source = IpAddr::from([203, 0, 113, n]);
        world.visit(Visit { source, router: usize::from(n % 2), ..Visit::by(n) });
    }
    world.run(secs(20));
    assert!(world.clients.iter().all(|client| client.is_served()));
    let waits: Vec<_> = world.clients.iter().step_by(2).map(|client| client.took).collect();
    assert!(waits.iter().zip(&waits[16..]).all(|(earlier, later)| earlier < later), "{waits:?}");
}

#[test]
fn past_the_queues_limit_refusal_is_immediate_and_at_its_deadline_it_is_prompt() {
    let limits = Limits { queue: 10, ..SETUP.limits };
    let mut world =
        World::new(Setup { wrappers: 1, size: Size { standby: 1, max: 1 }, limits, ..SETUP });
    logs_in_within_a_second(&mut world, Visit { session: secs(60), ..Visit::by("holder") });
    (0..11).for_each(|n| _ = world.visit(Visit::by_stranger(n, 1)));
    let light = world.visit(Visit::by("light"));
    world.run(secs(21));
    let ending = |c: usize| (world.clients[c].outcome.unwrap(), world.clients[c].took);
    assert_eq!(ending(11), (Outcome::Refused(Refusal::QueueFull), ms(0)));
    assert_eq!(ending(1), (Outcome::Refused(Refusal::Evicted), ms(0)));
    assert_eq!(ending(light), (Outcome::Refused(Refusal::QueueDeadline), secs(20)));
}

#[test]
fn a_source_is_an_ipv4_address_or_an_ipv6_network() {
    let source = |text: &str| Source::from(text.parse::<IpAddr>().unwrap());
    assert_eq!(source("2001:db8:0:1::1"), source("2001:db8:0:1:ffff::2"));
    assert_ne!(source("2001:db8:0:1::1"), source("2001:db8:0:2::1"));
    assert_eq!(source("::ffff:192.0.2.1"), source("192.0.2.1"));
    assert_ne!(source("::ffff:192.0.2.1"), source("::ffff:192.0.2.2"));
}
