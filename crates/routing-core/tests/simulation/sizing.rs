//! How well a pool sizes itself, with a start of 380 ms. Run with `--nocapture` for the figures.

use std::time::Duration;

use standby_routing_core::pool::Size;

use crate::world::{SETUP, Setup, Visit, World, ms, secs};

/// One stretch of a load.
#[derive(Clone, Copy)]
struct Stretch {
    lasts: Duration,
    /// Random logins a second.
    rate: f64,
    /// The pool has had time to adapt.
    counts: bool,
}

#[derive(Debug)]
struct Result {
    warm_percent: f64,
    mean_spares: f64,
}

#[test]
fn on_a_stepped_load_logins_are_warm_with_fewer_spares_than_a_fixed_pool_needs() {
    let step = |rate| {
        let adapting = Stretch { lasts: secs(10), rate, counts: false };
        [adapting, Stretch { lasts: secs(110), rate, counts: true }]
    };
    let (adaptive, peak) = compare("stepped", &[2.0, 10.0, 50.0, 10.0, 2.0].map(step).concat());
    assert!(adaptive.mean_spares < peak.mean_spares * 0.75);
}

#[test]
fn on_a_bursty_load_logins_are_warm_with_fewer_spares_than_a_fixed_pool_needs() {
    let cycle = |counts| {
        let burst = Stretch { lasts: ms(500), rate: 100.0, counts };
        [burst, Stretch { lasts: ms(9500), rate: 1.0, counts }]
    };
    let mut load: Vec<_> = (0..30).flat_map(|n| cycle(n >= 2)).collect();
    load.push(Stretch { lasts: secs(300), rate: 1.0, counts: true });
    let (adaptive, peak) = compare("bursty", &load);
    assert!(adaptive.mean_spares < peak.mean_spares * 0.85);
}

#[test]
fn when_demand_ends_the_pool_returns_to_its_floor() {
    for standby in [0, 3] {
        let mut world = World::new(Setup { wrappers: 1, size: Size { standby, max: 64 }, ..SETUP });
        (0..40).for_each(|n| _ = world.visit(Visit::by(n)));
        world.run(secs(10));
        assert!(world.total(|it| it.ready) > 30);
        world.run(secs(25));
        assert_eq!(world.wrappers[0].instances.len(), standby as usize);
    }
}

#[test]
fn a_quicker_start_needs_fewer_spares() {
    let load = [Stretch { lasts: secs(30), rate: 30.0, counts: true }];
    let spares = |start| measure(Setup { start, ..setup(0) }, &load).mean_spares;
    assert!(spares(ms(20)) * 3.0 < spares(ms(380)));
}

fn setup(standby: u32) -> Setup {
    Setup { wrappers: 1, size: Size { standby, max: 256 }, ..SETUP }
}

/// Runs the adaptive pool, and works out what a fixed one would have done with the same arrivals.
fn compare(name: &str, load: &[Stretch]) -> (Result, Result) {
    let adaptive = measure(setup(0), load);
    let as_large = fixed(adaptive.mean_spares.ceil() as usize, load);
    let enough =
        (1..).map(|size| fixed(size, load)).find(|it| it.warm_percent >= adaptive.warm_percent);
    let enough = enough.unwrap();
    println!(
        "{name}\n  adaptive {adaptive:.2?}\n  fixed    {as_large:.2?}\n  fixed    {enough:.2?}"
    );
    assert!(adaptive.warm_percent >= 99.0);
    assert!(as_large.warm_percent < 99.0);
    (adaptive, enough)
}

fn measure(setup: Setup, load: &[Stretch]) -> Result {
    let mut world = World::new(setup);
    let began = world.now;
    let mut counted = Vec::new();
    for (n, (at, counts)) in arrivals(load).into_iter().enumerate() {
        world.run(began + at - world.now);
        let client = world.visit(Visit { handshake: Some(ms(0)), ..Visit::by(n) });
        counted.extend(counts.then_some(client));
    }
    world.run(secs(1));
    // A claim and a hello take under 2 ms on the modelled network, and 4 if the hello is replayed.
    let is_warm = |c: &&usize| world.clients[**c].is_served() && world.clients[**c].took < ms(5);
    Result {
        warm_percent: 100.0 * counted.iter().filter(is_warm).count() as f64 / counted.len() as f64,
        mean_spares: world.spare_seconds / (world.now - began).as_secs_f64(),
    }
}

/// A pool that replaces each instance as it is taken: a login is warm if the one that was `size`
/// logins before it came at least a start earlier.
fn fixed(size: usize, load: &[Stretch]) -> Result {
    let arrivals = arrivals(load);
    let counted = || (0..arrivals.len()).filter(|n| arrivals[*n].1);
    let is_warm = |n: &usize| *n < size || arrivals[n - size].0 + SETUP.start <= arrivals[*n].0;
    let warm_percent = 100.0 * counted().filter(is_warm).count() as f64 / counted().count() as f64;
    Result { warm_percent, mean_spares: size as f64 }
}

fn arrivals(load: &[Stretch]) -> Vec<(Duration, bool)> {
    let mut rng = fastrand::Rng::with_seed(1);
    let (mut arrivals, mut began) = (Vec::new(), Duration::ZERO);
    for Stretch { lasts, rate, counts } in load {
        let mut at = began;
        began += *lasts;
        loop {
            at += Duration::from_secs_f64(-(1.0 - rng.f64()).ln() / rate);
            if at >= began {
                break;
            }
            arrivals.push((at, *counts));
        }
    }
    arrivals
}
