//! The three strategies under meters that log in, push their readings and log out.

use std::{
    thread,
    time::{Duration, Instant},
};

use standby_load::{Operation, Visit, Work, Workload};

use super::strategies::{STRATEGIES, contenders, latency_row};
use crate::{
    bench::{Bench, median},
    binaries::Build,
    estimate::Estimate,
    plot::Plot,
    report::{Report, Target},
    site::{Site, Start, side_by_side, times},
};

pub(super) fn run(bench: &Bench, report: &mut Report) {
    let (users, round) = (bench.pick(2, 10, 105), bench.seconds(0.3, 2.0, 30.0));
    report.section(
        "Meters",
        &format!(
            "{users} meters each push once in {round:?}, with readings 15 s apart. The CPU is that \
             of the servers and the instances, for a whole session."
        ),
    );
    let (mut rows, mut costs) = (Vec::new(), Vec::new());
    let mut plot =
        Plot::bars("A meter's LOGIN and LONG_WRITE, modelled 380 ms start", "sum of p50s, ms");
    for start in Start::compared(bench) {
        let sites = contenders(bench, (&STRATEGIES, start), users, users, 2);
        for &hours in bench.pick(&[1, 3, 12][..], &[1, 12], &[1, 3, 12]) {
            let (ramp, duration, turn, work) = (round, round, round, Work::Meter { hours });
            let visits =
                Workload { users, active: 1.0, ramp, duration, turn, work }.visits().unwrap();
            let outcomes = side_by_side(sites.iter().enumerate(), |(index, site)| {
                // Staggered, or three logins would always come at the same moment.
                thread::sleep(round / (3 * users as u32) * index as u32);
                let before = site.cpu();
                (site.run(&visits), site.cpu() - before)
            });
            for (strategy, (outcome, cpu)) in STRATEGIES.into_iter().zip(outcomes) {
                let key = row![start.name(), hours as usize, strategy];
                for &operation in Operation::ALL {
                    rows.extend(latency_row(&key, &outcome.of(operation).collect::<Vec<_>>()));
                }
                let [login, write, logout] =
                    [Operation::Login, Operation::LongWrite, Operation::Logout]
                        .map(|operation| times(&outcome, operation).millis(50));
                costs.push([key, row![login, write, logout, cpu * 1e3 / users as f64]].concat());
                if start == Start::Modelled {
                    plot.bar(strategy, &format!("{hours} h of readings"), login + write);
                }
            }
        }
        side_by_side(sites, |site| site.verify());
    }
    let header = "Start|Hours|Strategy|LOGIN p50 ms|LONG_WRITE p50 ms|LOGOUT p50 ms|CPU ms";
    report.table("meters", header, &costs);
    let header = "Start|Hours|Strategy|Operation|Count|p50 ms|p95 ms|p99 ms|Retries";
    report.csv("meters-latency", header, &rows);
    report.say("`meters-latency.csv` has the other percentiles.");
    report.plot("meters", &plot);
    throughput(bench, report);
}

fn throughput(bench: &Bench, report: &mut Report) {
    let (at_once, each) = bench.pick((2, 2), (8, 40), (8, 400));
    let site = Site::start(bench, Start::Native, at_once, "--standby=2");
    site.prepare(at_once);
    site.settle();
    let [sessions, rate, cost] = whole_sessions(&site, at_once, each);
    site.verify();
    report.say(&format!(
        "{at_once} meters push 960 readings again and again, each time to a new process with a \
         native start. The load shares the machine."
    ));
    report.table(
        "meters-rate",
        "Sessions|A second|CPU ms each",
        &[row![sessions as usize, rate, cost]],
    );
    report.target("Whole meter sessions a second", rate, Target::AtLeast(60.0));
    let gain = match Build::baseline() {
        Some(release) => gain_over(&release, bench, &site, at_once),
        None => f64::NAN.into(),
    };
    report.target("Whole meter sessions a second, times the release's", gain, Target::AtLeast(2.0));
}

/// The median of rounds in which the two take turns.
fn gain_over(release: &Build, bench: &Bench, ours: &Site, at_once: usize) -> Estimate {
    let (rounds, each) = bench.pick((1, 2), (5, 12), (15, 100));
    let theirs = Site::start_with(bench, release, Start::Native, at_once, "--standby=2");
    theirs.prepare(at_once);
    theirs.settle();
    let rate = |site| whole_sessions(site, at_once, each)[1];
    let gains: Vec<_> = (0..rounds).map(|_| rate(ours) / rate(&theirs)).collect();
    theirs.verify();
    Estimate::of(&gains, |drawn| median(drawn.iter().map(|gain| **gain)))
}

/// `at_once` meters each push 960 readings `each` times, from a settled pool until it is full again.
/// Gives the sessions, those in a second, and the milliseconds of CPU for each.
pub(super) fn whole_sessions(site: &Site, at_once: usize, each: usize) -> [f64; 3] {
    let (at, stay, work) = (Duration::ZERO, Duration::ZERO, Work::Meter { hours: 4 });
    let visits = (0..at_once * each).map(|index| Visit { user: index % at_once, at, stay, work });
    // A login straight after a logout can find the old instance still there, and must not count.
    let claims = || site.metrics(["standby_claims_total"])[0];
    let (before, cpu, began) = (claims(), site.cpu(), Instant::now());
    site.run(&visits.collect::<Vec<_>>());
    site.settle();
    let (seconds, sessions) = (began.elapsed().as_secs_f64(), claims() - before);
    [sessions, sessions / seconds, (site.cpu() - cpu) * 1e3 / sessions]
}
