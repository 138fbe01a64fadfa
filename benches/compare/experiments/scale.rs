//! Many users, many sessions at once and many sessions a second, each also at a tenth of the size.

use std::time::{Duration, Instant};

use standby_load::{Latencies, Operation, Visit, Work};

use crate::{
    bench::Bench,
    plot::Plot,
    report::{Cell, Report, Target},
    site::{ENCLAVE_MB, Site, Start, clean, times},
};

/// Latency has broken once LOGIN's p99 is over this.
const BROKEN_MS: f64 = 250.0;
const RATE_STEP: f64 = 1.4;
/// The users who log in and out, one at a time, to time a LOGIN beside all the others.
const PROBES: usize = 5;
const PROBE_RATE: f64 = 25.0;

pub(super) fn run(bench: &Bench, report: &mut Report) {
    report.section("Scale", "The `standby` strategy with native starts, at two sizes.");
    let (mut enrolled, mut at_once, mut rates, mut limits) = (vec![], vec![], vec![], vec![]);
    let mut plot =
        Plot::lines("LOGIN p99 as sessions come faster, native start", "sessions a second", "ms");
    let sizes = bench.pick([10, 40], [1_000, 10_000], [1_000, 10_000]).map(|users| {
        let max = bench.pick(users / 5, users / 100, users / 100);
        let visitors = bench.pick(users / 2, users / 10, users);
        let mut site = Site::start(bench, Start::Native, users, &format!("--max={max}"));
        enrolled.push([row![users, max], pass_through(bench, &site, visitors, max)].concat());
        site.restart(max);
        (site, users, max, visitors)
    });
    let mut probed = [Vec::new(), Vec::new()];
    for _ in 0..bench.pick(1, 10, 100) {
        for ((site, ..), logins) in sizes.iter().zip(&mut probed) {
            let visits = arrivals(PROBES, PROBES, PROBE_RATE, Duration::ZERO);
            logins.extend(site.run(&visits).of(Operation::Login).map(|login| login.latency));
            site.settle();
        }
    }
    let by_enrolled = probed.map(|logins| Latencies::from_iter(logins).millis(50));
    enrolled.iter_mut().zip(by_enrolled).for_each(|(row, p50)| row.push(p50.text()));

    let mut by_sessions = [f64::NAN; 2];
    for ((mut site, users, max, visitors), p50) in sizes.into_iter().zip(&mut by_sessions) {
        let sessions = users / 10;
        if bench.may_open(sessions * 8) {
            site.restart(sessions * 2 + PROBES);
            let row;
            (row, *p50) = hold(bench, &site, sessions);
            at_once.push(row);
        } else {
            report.skipped(&format!("{sessions} sessions at once"), "`ulimit -Hn` is too low");
        }

        site.restart(max);
        let (mut rate, mut held) = (bench.pick(10.0, 70.0, 25.0), f64::NAN);
        for _ in 0..bench.pick(1, 20, 20) {
            let span = bench.seconds(0.5, 1.0, 10.0).as_secs_f64();
            let visits = arrivals((rate * span) as usize, visitors, rate, Duration::ZERO);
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
    report.say("Sessions stay open together, and each sends a request every 5 s. The logins are those of others, once all are open.");
    let header = "Sessions|Seen open at once|LOGIN p50 ms|LOGIN p99 ms|QUERY_AVG p50 ms|QUERY_AVG p99 ms|Instances\
                  |PSS MB an instance|Servers' PSS MB|SGX MB (computed)";
    report.table("scale-at-once", header, &at_once);
    report.say(&format!(
        "Sessions of LOGIN and LOGOUT come faster until LOGIN's p99 is over {BROKEN_MS} ms. The \
         most a second that stayed under it: {}.",
        limits.join(", and ")
    ));
    let header = "Enrolled|Instances|Sessions a second|LOGIN p50 ms|LOGIN p99 ms";
    report.table("scale-rate", header, &rates);
    report.plot("scale-rate", &plot);
    for (what, [few, many]) in [("enrolled users", by_enrolled), ("sessions at once", by_sessions)]
    {
        let what = format!("Ten times the {what}: LOGIN p50, times as long");
        report.target(&what, many / few, Target::AtMost(1.2));
    }
}

fn pass_through(bench: &Bench, site: &Site, visitors: usize, at_once: usize) -> Vec<String> {
    let (began, cpu) = (Instant::now(), site.cpu());
    clean(bench.runtime.block_on(site.load.prepare(0..visitors, at_once)));
    clean(bench.runtime.block_on(site.load.verify(at_once)));
    let (sessions, seconds) = (visitors as f64 * 2.0, began.elapsed().as_secs_f64());
    row![visitors, sessions / seconds, (site.cpu() - cpu) * 1e3 / sessions, site.memory()[2]]
}

/// A row, and LOGIN's p50. The sessions leave one by one, so that no burst of logouts delays the
/// last requests.
fn hold(bench: &Bench, site: &Site, sessions: usize) -> (Vec<String>, f64) {
    clean(bench.runtime.block_on(site.load.prepare(sessions..sessions + PROBES, 1)));
    let rate = bench.pick(20.0, 125.0, 50.0);
    let ramp = Duration::from_secs_f64(sessions as f64 / rate);
    let level = bench.seconds(0.5, 4.0, 30.0);
    let stay = ramp + level;
    let mut visits = arrivals(sessions, sessions, rate, stay);
    visits.iter_mut().for_each(|visit| visit.stay -= visit.at.mul_f64(0.75));
    // The probes end before the look, which takes a core for a while.
    let count = (level.as_secs_f64() * PROBE_RATE * 0.6) as usize;
    let probes = arrivals(count, PROBES, PROBE_RATE, Duration::ZERO).into_iter();
    visits.extend(probes.map(|it| Visit {
        user: it.user + sessions,
        at: it.at + ramp + level / 8,
        ..it
    }));
    let mut seen = None;
    let (outcome, _) = site.watch(&visits, level / 16, |now| {
        if now > stay - level / 4 {
            seen.get_or_insert_with(|| (site.dev.pids("state", "active").len(), site.memory()));
        }
        None::<()>
    });
    let (open, [instances, theirs, servers]) = seen.unwrap_or((0, [f64::NAN; 3]));
    let logins: Latencies =
        outcome.of(Operation::Login).filter(|it| it.visit >= sessions).collect();
    let queries = times(&outcome, Operation::QueryAvg);
    let row = row![
        sessions,
        open,
        logins.millis(50),
        logins.millis(99),
        queries.millis(50),
        queries.millis(99),
        instances,
        theirs / instances,
        servers,
        instances * ENCLAVE_MB
    ];
    (row, logins.millis(50))
}

fn arrivals(count: usize, users: usize, rate: f64, stay: Duration) -> Vec<Visit> {
    let work = Work::Customer { interval: Duration::from_secs(5), write_ratio: 0.1 };
    let at = |index| Duration::from_secs_f64(index as f64 / rate);
    (0..count).map(|index| Visit { user: index % users, at: at(index), stay, work }).collect()
}
