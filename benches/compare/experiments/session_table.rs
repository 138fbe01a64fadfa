//! The routing core with a million sessions, in this process.

use std::time::{Duration, Instant};

use standby_proto::{
    UserName,
    pool::{Capacity, InstanceId, PoolEvent, Session, Snapshot},
};
use standby_routing_core::dispatch::{Dispatcher, Limits};

use crate::{
    bench::{Bench, median},
    process,
    report::{Report, Target},
};

pub(super) fn run(bench: &Bench, report: &mut Report) {
    report.section(
        "The routing core",
        "The core alone, told of made-up sessions and asked for them in a random order.",
    );
    let sessions: usize = bench.pick(10_000, 1_000_000, 1_000_000);
    let name = |index| format!("household-{index:07}").parse::<UserName>().unwrap();
    let wanted = std::iter::repeat_with(|| fastrand::usize(..sessions)).take(sessions);
    let wanted: Vec<_> = wanted.map(|index| (name(index), InstanceId(index as u64))).collect();

    let (now, before) = (Instant::now(), process::anonymous(std::process::id()));
    let limits =
        Limits { queue: 1, queue_deadline: Duration::from_secs(1), connections_per_user: 1 };
    let mut core = Dispatcher::new(now, limits);
    let wrapper = core.add_wrapper(now, ([127, 0, 0, 1], 1).into());
    let (sessions_so_far, capacity) = (Vec::new(), Capacity::default());
    let snapshot = Snapshot { name: "only".into(), run: 1, sessions: sessions_so_far, capacity };
    core.wrapper_event(now, wrapper, PoolEvent::Snapshot(snapshot));
    for index in 0..sessions {
        let (user, instance) = (name(index), InstanceId(index as u64));
        let session = Session { user, instance, port: 1, active: true };
        core.wrapper_event(now, wrapper, PoolEvent::Session(session));
    }
    let bytes = (process::anonymous(std::process::id()) - before) / sessions as f64;

    let look_up = || {
        for (user, instance) in &wanted {
            assert_eq!(core.lookup(user).map(|route| route.instance), Some(*instance));
        }
    };
    let nanos = median((0..5).map(|_| process::thread_cpu(look_up) * 1e9 / sessions as f64));
    report.table("core", "Sessions|ns a lookup|Bytes a session", &[row![sessions, nanos, bytes]]);
    report.target("Core: ns a lookup", nanos, Target::AtMost(300.0));
    report.target("Core: bytes a session", bytes, Target::AtMost(160.0));
}
