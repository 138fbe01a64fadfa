//! Writers and every order at once, in virtual time, with any step delayed, repeated or killed.
//!
//! The vaults, the authority's rules and the orders are the real ones. The store, the network and
//! the wrapper are modelled. `STANDBY_SEEDS=A..B` runs other seeds.

mod oracle;
mod orders;
mod schedule;
mod world;
mod writer;

use std::{sync::Arc, thread};

use schedule::{Role, Schedule};
use world::{USERS, World};

/// Seeds take these in turn. Two orders seldom meet unless the others are left out.
const MIXES: [&str; 4] = [
    "backup backup backup restore restore undo erase reopen collect prune prune recover",
    "erase reopen reopen",
    "collect collect recover",
    "backup restore restore undo collect prune recover",
];

/// An undo seldom succeeds while heads are being lost, but does with 63, 91 and 135. The last four
/// have each found a fault.
fn seeds() -> Vec<u64> {
    let Ok(text) = std::env::var("STANDBY_SEEDS") else {
        return (0..12).chain([63, 91, 135, 45, 94, 109, 516]).collect();
    };
    let (from, to) = text.split_once("..").expect("STANDBY_SEEDS is A..B");
    (from.parse().unwrap()..to.parse().unwrap()).collect()
}

#[test]
fn no_order_loses_a_write_that_it_does_not_name_or_a_blob_that_is_needed() {
    run_all(false);
}

#[test]
fn nor_does_any_while_the_authority_keeps_losing_its_heads() {
    run_all(true);
}

fn run_all(loses_heads: bool) {
    let mut done = std::collections::BTreeMap::new();
    for seed in seeds() {
        println!("seed {seed}");
        run(seed, loses_heads).into_iter().for_each(|what| *done.entry(what).or_insert(0) += 1);
    }
    println!("{done:?}");
    for what in
        ["write", "backup", "restore", "undo", "recover", "erase", "reopen", "collect", "prune"]
    {
        assert!(done.contains_key(what), "no {what} ever succeeded");
    }
}

/// Returns what succeeded.
fn run(seed: u64, loses_heads: bool) -> Vec<&'static str> {
    let (schedule, mix) = (Schedule::new(seed, World::new()), MIXES[seed as usize % MIXES.len()]);
    let mut roles: Vec<Role> = Vec::new();
    for user in USERS {
        roles.push((3000, Box::new(move |actor| writer::visit(actor, user))));
    }
    // A second instance for one user.
    roles.push((3000, Box::new(|actor| writer::visit(actor, USERS[0]))));
    for _ in 0..3 {
        roles.push((500, Box::new(move |actor| orders::give_any(actor, mix, loses_heads))));
    }
    let places = Vec::from_iter(roles.iter().map(|_| schedule.enlist()));
    thread::scope(|scope| {
        for (role, place) in roles.into_iter().zip(places) {
            let schedule = Arc::clone(&schedule);
            scope.spawn(move || schedule.play(place, role));
        }
    });
    orders::settle_and_check(&schedule.calm());
    schedule.with(|world| std::mem::take(&mut world.succeeded))
}
