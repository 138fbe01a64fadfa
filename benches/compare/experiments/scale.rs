//! Many users, many sessions at once and many sessions a second, each also at a tenth of the size.

use std::time::{Duration, Instant};

use standby_load::{Operation, Visit, Work};

use crate::{
    bench::Bench,
    plot::Plot,
    report::{Cell, Report},
    site::{ENCLAVE_MB, Site, Start, clean, times},
};

/// Latency has broken once LOGIN's p99 is over this.
const BROKEN_MS: f64 = 250.0;
const RATE_STEP: f64 = 1.4;

pub(super) fn run(bench: &Bench, report: &mut Report) {
    report.section("Scale", "The `standby` strategy with native starts, at two sizes.");
    let (mut enrolled, mut at_once, mut rates, mut limits) = (vec![], vec![], vec![], vec![]);
    let mut plot =
        Plot::lines("LOGIN p99 as sessions come faster, native start", "sessions a second", "ms");
    for users in bench.pick([10, 40], [1_000, 10_000], [1_000, 10_000]) {
        let (max, sessions) = (bench.pick(users / 5, users / 100, users / 100), users / 10);
        let visitors = bench.pick(users / 2, users / 10, users);
        let mut site = Site::start(bench, Start::Native, users, &format!("--max={max}"));
        enrolled.push([row![users, max], pass_through(bench, &site, visitors, max)].concat());

        if bench.may_open(sessions * 8) {
            site.restart(sessions * 2);
            at_once.push(hold(bench, &site, sessions));
        } else {
            report.skipped(&format!("{sessions} sessions at once"), "`ulimit -Hn` is too low");
        }

        site.restart(max);
        let (mut rate, mut held) = (bench.pick(10.0, 50.0, 25.0), f64::NAN);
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
    let header = "Enrolled|Instances|Visitors|Sessions a second|CPU ms a session|Servers' PSS MB";
    report.table("scale-enrolled", header, &enrolled);
    report.say("Sessions stay open together, and each sends a request every 5 s.");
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
}

fn pass_through(bench: &Bench, site: &Site, visitors: usize, at_once: usize) -> Vec<String> {
    let (began, cpu) = (Instant::now(), site.cpu());
    clean(bench.runtime.block_on(site.load.prepare(0..visitors, at_once)));
    clean(bench.runtime.block_on(site.load.verify(at_once)));
    let (sessions, seconds) = (visitors as f64 * 2.0, began.elapsed().as_secs_f64());
    row![visitors, sessions / seconds, (site.cpu() - cpu) * 1e3 / sessions, site.memory()[2]]
}

/// The sessions leave one by one, so that no burst of logouts delays the last requests.
fn hold(bench: &Bench, site: &Site, sessions: usize) -> Vec<String> {
    let rate = bench.pick(20.0, 125.0, 50.0);
    let ramp = Duration::from_secs_f64(sessions as f64 / rate);
    let stay = ramp + bench.seconds(0.5, 2.0, 30.0);
    let mut visits = arrivals(sessions, sessions, rate, stay);
    visits.iter_mut().for_each(|visit| visit.stay -= visit.at.mul_f64(0.75));
    let look = |now| (ramp..stay).contains(&now).then(|| site.dev.pids("state", "active").len());
    let mut memory = None;
    let (outcome, open) = site.watch(&visits, Duration::from_millis(200), |now| {
        if now > (ramp + stay) / 2 {
            memory.get_or_insert_with(|| site.memory());
        }
        look(now)
    });
    let [instances, theirs, servers] = memory.unwrap_or([f64::NAN; 3]);
    let [logins, queries] = [Operation::Login, Operation::QueryAvg].map(|it| times(&outcome, it));
    row![
        sessions,
        open.into_iter().max().unwrap_or(0),
        logins.millis(50),
        logins.millis(99),
        queries.millis(50),
        queries.millis(99),
        instances,
        theirs / instances,
        servers,
        instances * ENCLAVE_MB
    ]
}

fn arrivals(count: usize, users: usize, rate: f64, stay: Duration) -> Vec<Visit> {
    let work = Work::Customer { interval: Duration::from_secs(5), write_ratio: 0.1 };
    let at = |index| Duration::from_secs_f64(index as f64 / rate);
    (0..count).map(|index| Visit { user: index % users, at: at(index), stay, work }).collect()
}
