//! Several routers and wrappers, through lost, late and reordered messages, crashes and partitions.
//!
//! The model of an instance checks throughout that it has one user, and that no pool passes its cap.

use std::collections::BTreeSet;

use standby_routing_core::{Strategy, pool::Size};

use crate::world::{SETUP, Setup, Start, Visit, World, ms, secs, user};

const USERS: u32 = 12;

#[test]
fn whatever_fails_each_user_ends_with_one_instance_and_no_waiter_is_forgotten() {
    let seeds = std::env::var("STANDBY_SEEDS").map_or(24, |seeds| seeds.parse().unwrap());
    let runs_with_duplicates = (0..seeds).filter(|seed| run(*seed)).count() as u64;
    assert!(runs_with_duplicates > seeds / 4, "the faults are too mild to test anything");
}

#[test]
fn the_same_seed_gives_the_same_run() {
    let outcomes = || {
        let (world, _) = storm(7);
        world.clients.iter().map(|client| (client.outcome, client.took)).collect::<Vec<_>>()
    };
    assert_eq!(outcomes(), outcomes());
}

/// Returns whether some user had two active instances on the way.
fn run(seed: u64) -> bool {
    let (mut world, saw_duplicates) = storm(seed);
    world.heal();
    world.lateness = 0.0;
    world.wrappers.iter_mut().for_each(|wrapper| wrapper.start = Start::Succeeds);
    world.wrappers.iter_mut().for_each(|wrapper| wrapper.pool.resume(world.now));
    world.run(secs(60));

    assert!(world.clients.iter().all(|it| it.outcome.is_some()), "seed {seed}: a forgotten waiter");
    assert!(!has_duplicates(&world), "seed {seed}: a duplicate has lasted");
    for name in 0..USERS {
        let routes = world.routers.iter().map(|router| router.dispatcher.lookup(&user(name)));
        let routes: Vec<_> = routes.collect();
        assert!(routes.iter().all(|route| *route == routes[0]), "seed {seed}: routers disagree");
    }

    let first = world.clients.len();
    (0..USERS)
        .for_each(|name| _ = world.visit(Visit { router: name as usize % 3, ..Visit::by(name) }));
    world.run(secs(300));
    assert!(world.clients[first..].iter().all(|it| it.is_served()), "seed {seed}: no recovery");
    assert!(world.routers.iter().all(|router| router.dispatcher.queued() == 0), "seed {seed}");
    for wrapper in &world.wrappers {
        let capacity = wrapper.pool.capacity();
        assert!(capacity.spares <= wrapper.pool.size().standby, "seed {seed}: {capacity:?}");
        assert_eq!(capacity.ready, capacity.spares, "seed {seed}: {capacity:?}");
        assert_eq!(wrapper.instances.len(), capacity.ready as usize, "seed {seed}: a leak");
    }
    saw_duplicates
}

fn storm(seed: u64) -> (World, bool) {
    let strategy = [Strategy::Standby, Strategy::OnDemand][seed as usize % 2];
    let size = Size { standby: seed as u32 % 3, max: 5 };
    let mut world = World::new(Setup { seed, routers: 3, wrappers: 3, strategy, size, ..SETUP });
    world.lateness = 0.02;
    let mut saw_duplicates = false;
    for _ in 0..500 {
        disturb(&mut world);
        let pause = ms(world.rng.u64(0..200));
        world.run(pause);
        saw_duplicates |= has_duplicates(&world);
    }
    (world, saw_duplicates)
}

fn disturb(world: &mut World) {
    let (r, w, name) = (world.rng.usize(..3), world.rng.usize(..3), world.rng.u32(..USERS));
    let instance = world.rng.choice(world.wrappers[w].instances.keys()).copied();
    match (world.rng.u32(..200), instance) {
        (0..4, _) => world.partition(r, w),
        (4, _) => world.heal(),
        (5..9, _) => world.reset_link(r, w),
        (9..11, _) => world.restart_router(r),
        (11, _) => world.restart_wrapper(w),
        (12..20, Some(id)) => world.crash(w, id),
        (20..22, Some(id)) => world.wrappers[w].instances.get_mut(&id).unwrap().hung = true,
        (22, _) => world.wrappers[w].start = [Start::Fails, Start::Hangs][r % 2],
        (23, _) => world.wrappers[w].pool.drain(world.now, world.now + secs(r as u64)),
        (24..32, _) => {
            world.wrappers[w].start = Start::Succeeds;
            world.wrappers[w].pool.resume(world.now);
        }
        (32..42, _) if !world.clients.is_empty() => world.cut(world.clients.len() - 1),
        (42..80, _) => {
            let name = world.rng.u32(..USERS * 3);
            world.visit(Visit { router: r, ..Visit::by_stranger(name, w as u8) });
        }
        _ => {
            // Some sessions outlast the checks, so that only retiring can end a duplicate.
            let session =
                if world.rng.u8(..10) == 0 { secs(200) } else { ms(world.rng.u64(..500)) };
            let handshake = Some(ms(world.rng.u64(1..400)));
            world.visit(Visit { router: r, session, handshake, ..Visit::by(name) });
        }
    }
}

fn has_duplicates(world: &World) -> bool {
    let instances = world.wrappers.iter().flat_map(|wrapper| wrapper.instances.values());
    let mut users = BTreeSet::new();
    !instances.filter(|it| it.active).all(|it| users.insert(&it.user))
}
