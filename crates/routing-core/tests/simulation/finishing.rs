//! An instance that has a user's data to save as it leaves.

use std::time::Instant;

use standby_proto::{instance::Report, pool::InstanceId};
use standby_routing_core::{
    Strategy,
    pool::{Action, Pool, Size},
};

use crate::world::secs;

/// The second at which an instance that left with these reports is killed.
fn killed_at(reports: &[Report]) -> u64 {
    let (start, id) = (Instant::now(), InstanceId(1));
    let mut pool = Pool::new(start, "w".into(), 1, Strategy::Standby, Size { standby: 1, max: 1 });
    for report in [Report::Ready { port: 1 }, Report::Leaving].iter().chain(reports) {
        pool.report(start, id, report.clone());
    }
    let is_killed = |second: &u64| {
        pool.tick(start + secs(*second));
        std::iter::from_fn(|| pool.poll_action()).any(|action| action == Action::Kill(id))
    };
    (0..10_000).find(is_killed).expect("a kill")
}

#[test]
fn an_instance_gets_the_time_that_it_asks_for_up_to_an_hour() {
    assert_eq!(killed_at(&[]), 15);
    assert_eq!(killed_at(&[Report::Finishing(secs(90))]), 105);
    assert_eq!(killed_at(&[Report::Finishing(secs(u64::MAX))]), 3615);
}
