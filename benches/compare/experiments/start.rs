//! How long an instance takes to start, under each launcher.

use std::time::Duration;

use standby_load::{Latencies, Operation, Visit, Work};
use standby_testkit::wait_for;

use crate::{
    bench::Bench,
    plot::Plot,
    report::Report,
    site::{Site, Start},
};

pub(super) fn run(bench: &Bench, report: &mut Report) {
    report.section(
        "Starting an instance",
        "A start runs from the launch until the instance is admitted and ready. A cold LOGIN \
         waits for one. The modelled start is a native one with 380 ms of sleep added.",
    );
    let (starts, rounds) = (Start::available(), bench.pick(2, 10, 100));
    let sites: Vec<_> =
        starts.iter().map(|&start| Site::start(bench, start, 1, "--strategy=on-demand")).collect();
    let work = Work::Customer { interval: Duration::from_secs(1), write_ratio: 0.0 };
    let visit = [Visit { user: 0, at: Duration::ZERO, stay: Duration::ZERO, work }];
    sites.iter().for_each(|site| site.prepare(1));
    let mut logins = vec![Vec::new(); sites.len()];
    for _ in 0..rounds {
        for (site, logins) in sites.iter().zip(&mut logins) {
            site.settle();
            logins.extend(site.run(&visit).of(Operation::Login).map(|login| login.latency));
        }
    }

    let (mut rows, mut plot) = (Vec::new(), Plot::bars("Starting an instance, with no SGX", "ms"));
    for ((start, site), logins) in starts.iter().zip(&sites).zip(logins) {
        let [seconds, count] = wait_for("the wrapper's figures", || {
            let totals = site.metrics(["standby_start_seconds_sum", "standby_start_seconds_count"]);
            (totals[1] > f64::from(rounds)).then_some(totals)
        });
        let (mean, logins) = (seconds * 1e3 / count, Latencies::from_iter(logins));
        rows.push(row![start.name(), count as usize, mean, logins.millis(50), logins.millis(100)]);
        plot.bar("mean start", start.name(), mean);
        plot.bar("cold LOGIN, p50", start.name(), logins.millis(50));
    }
    let header = "Launcher|Starts|Mean start ms|Cold LOGIN p50 ms|Cold LOGIN max ms";
    report.table("start", header, &rows);
    report.plot("start", &plot);
    if !starts.contains(&Start::Gramine) {
        report.skipped("gramine-direct", "it is not installed");
    }
    report.skipped("gramine-sgx", "the benchmark's deployments are all simulated");
}
