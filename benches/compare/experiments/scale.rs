//! Many users and many sessions a second, each also at a tenth of the size.

use std::time::{Duration, Instant};

use standby_load::{Latencies, Operation, Visit, Work};

use crate::{
    bench::Bench,
    cell::Cell,
    plot::Plot,
    report::{Report, Target},
    site::{Site, Start, clean, times},
};

/// Latency has broken once LOGIN's p99 is over this.
const BROKEN_MS: f64 = 250.0;
const RATE_STEP: f64 = 1.4;
/// The users who log in and out, one at a time, to time a LOGIN beside all the others.
const PROBES: usize = 5;
const PROBE_RATE: f64 = 25.0;

pub(super) fn run(bench: &Bench, report: &mut Report) {
    report.section("Scale", "The `standby` strategy with native starts, at two sizes.");
    let (mut enrolled, mut rates, mut limits) = (vec![], vec![], vec![]);
    let mut plot =
        Plot::lines("LOGIN p99 as sessions come faster, native start", "sessions a second", "ms");
    let sizes = bench.pick([10, 40], [400, 4_000], [1_000, 10_000]).map(|users| {
        let max = bench.pick(users / 5, users / 40, users / 100);
        let visitors = bench.pick(users / 2, users / 25, users);
        let mut site = Site::start(bench, Start::Native, users, &format!("--max={max}"));
        enrolled.push([row![users, max], pass_through(bench, &site, visitors, max)].concat());
        site.restart(max);
        (site, users, max, visitors)
    });
    let mut probed = [Vec::new(), Vec::new()];
    for _ in 0..bench.pick(1, 10, 100) {
        for ((site, ..), logins) in sizes.iter().zip(&mut probed) {
            let visits = arrivals(PROBES, PROBES, PROBE_RATE);
            logins.extend(site.run(&visits).of(Operation::Login).map(|login| login.latency));
            site.settle();
        }
    }
    let by_enrolled = probed.map(|logins| Latencies::from_iter(logins).millis(50));
    enrolled.iter_mut().zip(by_enrolled).for_each(|(row, p50)| row.push(p50.text()));

    for (site, users, max, visitors) in sizes {
        let (mut rate, mut held) = (bench.pick(10.0, 140.0, 25.0), f64::NAN);
        for _ in 0..bench.pick(1, 20, 20) {
            let span = bench.seconds(0.5, 1.0, 10.0).as_secs_f64();
            let visits = arrivals((rate * span) as usize, visitors, rate);
            let logins = times(&site.run(&visits), Operation::Login);
            rates.push(row![users, max, rate, logins.millis(50), logins.millis(99)]);
            plot.point(&format!("{max} instances"), rate, logins.millis(99));
            if logins.millis(99) > BROKEN_MS {
                break;
            }
            (held, rate) = (rate, (rate * RATE_STEP).round());
            site.settle();
        }
        limits.push(format!("{} with {max} instances", held.text()));
    }
    report.say(
        "Enrolled users pass through a capped pool, as many at a time as it has instances. Each \
         visitor has two sessions: one that creates a database and writes, and one that reads back.",
    );
    let header = "Enrolled|Instances|Visitors|Sessions a second|CPU ms a session|Servers' PSS MB|LOGIN p50 ms";
    report.table("scale-enrolled", header, &enrolled);
    report.say(&format!(
        "Sessions of LOGIN and LOGOUT come faster until LOGIN's p99 is over {BROKEN_MS} ms. The \
         most a second that stayed under it: {}.",
        limits.join(", and ")
    ));
    let header = "Enrolled|Instances|Sessions a second|LOGIN p50 ms|LOGIN p99 ms";
    report.table("scale-rate", header, &rates);
    report.plot("scale-rate", &plot);
    let what = "Ten times the enrolled users: LOGIN p50, times as long";
    report.target(what, by_enrolled[1] / by_enrolled[0], Target::AtMost(1.2));
}

fn pass_through(bench: &Bench, site: &Site, visitors: usize, at_once: usize) -> Vec<String> {
    let (began, cpu) = (Instant::now(), site.cpu());
    clean(bench.runtime.block_on(site.load.prepare(0..visitors, at_once)));
    clean(bench.runtime.block_on(site.load.verify(at_once)));
    let (sessions, seconds) = (visitors as f64 * 2.0, began.elapsed().as_secs_f64());
    row![visitors, sessions / seconds, (site.cpu() - cpu) * 1e3 / sessions, site.memory()[2]]
}

fn arrivals(count: usize, users: usize, rate: f64) -> Vec<Visit> {
    let work = Work::Customer { interval: Duration::ZERO, write_ratio: 0.0 };
    let stay = Duration::ZERO;
    let at = |index| Duration::from_secs_f64(index as f64 / rate);
    (0..count).map(|index| Visit { user: index % users, at: at(index), stay, work }).collect()
}
