//! The enclave memory that a pool saves at the published numbers of sessions, and what that costs.

use std::time::Duration;

use standby_load::{Latencies, Operation, Visit, Work};

use crate::{
    bench::{Bench, mean},
    report::{Report, Target},
    site::{ENCLAVE_MB, Site, Start, side_by_side, times},
};

/// `trivial` keeps an instance for each.
const ENROLLED: usize = 105;
/// The sessions that are open, and the percentage that was published as saved.
const PUBLISHED: [(usize, f64); 2] = [(56, 44.8), (7, 91.7)];
const SESSION_SECONDS: f64 = 600.0;
/// Just over a start, so that the pool is as small as in real time, when logins are 11 s apart or more.
const PACE: Duration = Duration::from_millis(450);

pub(super) fn run(bench: &Bench, report: &mut Report) {
    report.section(
        "Memory saved",
        &format!(
            "`standby` with a floor of one spare and the modelled start, against `trivial`'s \
             {ENROLLED} instances. A session ends and another begins every {PACE:?}. SGX's memory \
             is computed, as instances in any state × {ENCLAVE_MB} MB. The price of one spare is \
             that a login which comes within a start of another waits. Its share is **modelled**, \
             for random arrivals and {SESSION_SECONDS} s sessions."
        ),
    );
    let outcomes = side_by_side(PUBLISHED, |(open, _)| measure(bench, bench.pick(2, open, open)));
    let mut rows = Vec::new();
    for ((open, published), (instances, alone, second)) in PUBLISHED.into_iter().zip(outcomes) {
        let saved = 100.0 * (1.0 - instances / ENROLLED as f64);
        let waiting = 100.0 * (1.0 - (-(open as f64) / SESSION_SECONDS * second / 1e3).exp());
        let (p50, slowest) = (alone.millis(50), alone.millis(100));
        rows.push(row![
            open,
            instances,
            instances * ENCLAVE_MB,
            saved,
            p50,
            slowest,
            second,
            waiting
        ]);
        let what = format!("SGX memory saved at {open} sessions, % (computed)");
        report.target(&what, saved, Target::AtLeast(published));
    }
    let header = "Sessions|Instances|SGX MB|Saved %|LOGIN p50 ms|LOGIN max ms\
                  |The second of two at once, ms|Logins that wait, % (modelled)";
    report.table("savings", header, &rows);
}

/// The mean instances while `open` sessions are, their logins, and the slower of two at once in ms.
fn measure(bench: &Bench, open: usize) -> (f64, Latencies, f64) {
    let turns = bench.pick(2, 6, 100);
    let (users, options) = (open + 2, format!("--standby=1 --max={ENROLLED}"));
    let mut site = Site::start(bench, Start::Modelled, users, &options);
    site.prepare(users);
    site.restart(ENROLLED);
    site.settle();

    let work = Work::Customer { interval: Duration::from_secs(10), write_ratio: 0.1 };
    let (full, end) = (PACE * open as u32, PACE * (open + turns) as u32);
    let visit = |index: usize| {
        let at = PACE * index as u32;
        Visit { user: index % users, at, stay: full.min(end - at), work }
    };
    let visits: Vec<_> = (0..open + turns).map(visit).collect();
    let look = |now| (full..end - PACE).contains(&now).then(|| site.instances().len() as f64);
    let (steady, instances) = site.watch(&visits, PACE / 7, look);

    site.restart(ENROLLED);
    site.settle();
    let pair = [0, 1].map(|user| Visit { user, at: Duration::ZERO, stay: Duration::ZERO, work });
    let second = times(&site.run(&pair), Operation::Login).millis(100);
    (mean(instances), times(&steady, Operation::Login), second)
}
