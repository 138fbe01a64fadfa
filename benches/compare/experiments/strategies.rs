//! `trivial`, `on-demand` and `standby` under the same customers.

use std::{thread, time::Duration};

use standby_load::{Latencies, Operation, Sample, Visit, Work, Workload};

use crate::{
    bench::{Bench, Length, mean},
    plot::Plot,
    report::Report,
    site::{ENCLAVE_MB, Site, Start, side_by_side},
};

pub(super) const STRATEGIES: [&str; 3] = ["trivial", "on-demand", "standby"];
/// A session's length before time is compressed.
const SESSION: Duration = Duration::from_secs(600);
/// The percentage of writes, and the seconds between requests before time is compressed.
const MIXES: [(usize, usize); 6] = [(50, 10), (0, 60), (10, 10), (50, 60), (0, 10), (10, 60)];

/// What one strategy did at one active ratio.
#[derive(Default)]
struct Outcome {
    /// Each with its index in `MIXES`.
    samples: Vec<(usize, Sample)>,
    memory: Vec<[f64; 3]>,
    cpu: f64,
    seconds: f64,
}

#[derive(Default)]
struct Tables {
    latency: Vec<Vec<String>>,
    by_mix: Vec<Vec<String>>,
    resources: Vec<Vec<String>>,
}

pub(super) fn run(bench: &Bench, report: &mut Report) {
    let (users, session) = (bench.pick(4, 105, 105), bench.seconds(1.0, 4.0, 30.0));
    report.section(
        "The three strategies",
        &format!(
            "{users} customers, with 50%, 10% or 0% writes and a request every 10 s or 60 s, in \
             600 s sessions. **Time is compressed {:.0} times**, but a start is not, so `standby` \
             keeps more spares than it would in real time. `on-demand` stands for serverless. \
             SGX's memory is computed, as instances × {ENCLAVE_MB} MB with spares included. \
             `strategies-by-mix.csv` has each write ratio and frequency apart.",
            SESSION.div_duration_f64(session)
        ),
    );
    let mut tables = Tables::default();
    for start in Start::compared(bench) {
        let ratios: &[usize] = bench.pick(&[50], &[5, 50], &[5, 25, 50]);
        let sites = contenders(bench, (&STRATEGIES, start), users, users, 2);
        let title = |what| format!("{what}, {} start", start.name());
        let mut plots = [
            ("login", Plot::bars(&title("LOGIN p95"), "ms")),
            ("sgx-memory", Plot::bars(&title("Memory that SGX would commit (computed)"), "MB")),
            ("memory", Plot::bars(&title("Measured memory of the instances"), "PSS, MB")),
        ];
        // Upwards, since a pool remembers its busiest moment.
        for &percent in ratios {
            let work = work(0, session);
            let (active, duration) = (percent as f64 / 100.0, session.mul_f64(1.5));
            let workload = Workload { users, active, ramp: session, duration, turn: session, work };
            let outcomes = side_by_side(sites.iter().enumerate(), |(index, site)| {
                // Staggered, or three logins would always come at the same moment.
                thread::sleep(session.div_f64(users as f64 * active * 3.0) * index as u32);
                measure(bench, site, workload)
            });
            let always_on = mean(outcomes[0].memory.iter().map(|memory| memory[0]));
            for (strategy, outcome) in STRATEGIES.into_iter().zip(outcomes) {
                let heights =
                    tables.add(row![start.name(), percent, strategy], &outcome, always_on);
                for ((_, plot), height) in plots.iter_mut().zip(heights) {
                    plot.bar(strategy, &format!("{percent}% active"), height);
                }
            }
        }
        side_by_side(sites, |site| site.verify());
        let launcher = start.name().split(' ').next().unwrap();
        for (name, plot) in &plots {
            report.plot(&format!("strategies-{name}-{launcher}"), plot);
        }
    }
    let (key, times) = ("Start|Active %|Strategy", "Operation|Count|p50 ms|p95 ms|p99 ms|Retries");
    let resources =
        "Instances|Instances' PSS MB|Servers' PSS MB|SGX MB|SGX saved %|CPU % of a core";
    report.table("strategies-resources", &format!("{key}|{resources}"), &tables.resources);
    report.table("strategies-latency", &format!("{key}|{times}"), &tables.latency);
    report.csv("strategies-by-mix", &format!("{key}|Writes %|Every s|{times}"), &tables.by_mix);
}

/// A site for each strategy, whose first `prepared` users have some readings.
pub(super) fn contenders<'a>(
    bench: &'a Bench,
    (strategies, start): (&[&str], Start),
    users: usize,
    prepared: usize,
    floor: usize,
) -> Vec<Site<'a>> {
    side_by_side(strategies, |&strategy| {
        let max = users + 32;
        let options = format!("--strategy={strategy} --max={max} --standby={floor}");
        let mut site = Site::start(bench, start, users, &options);
        site.prepare(prepared);
        if strategy == "standby" {
            site.restart(max);
        }
        site.settle();
        site
    })
}

fn work(mix: usize, session: Duration) -> Work {
    let (writes, every) = MIXES[mix];
    let interval = session.mul_f64(every as f64 / SESSION.as_secs_f64());
    Work::Customer { interval, write_ratio: writes as f64 / 100.0 }
}

/// At full length each mix has a run of its own. Otherwise the sessions of one run take them in turn.
fn measure(bench: &Bench, site: &Site, workload: Workload) -> Outcome {
    let (mut outcome, is_full) = (Outcome::default(), bench.length == Length::Full);
    for run in 0..if is_full { MIXES.len() } else { 1 } {
        let mix = |visit: usize| if is_full { run } else { visit % MIXES.len() };
        let visits = workload.visits().unwrap().into_iter().enumerate();
        let mixed = |(index, visit)| Visit { work: work(mix(index), workload.turn), ..visit };
        let visits: Vec<_> = visits.map(mixed).collect();
        let (steady, cpu) = (workload.ramp..workload.duration, site.cpu());
        let look = |now| steady.contains(&now).then(|| site.memory());
        let (report, memory) = site.watch(&visits, workload.turn / 16, look);
        outcome.cpu += site.cpu() - cpu;
        outcome.seconds += (workload.ramp + workload.duration).as_secs_f64();
        outcome.memory.extend(memory);
        // The first half of the ramp is a warm-up, for every strategy.
        let counted = report.samples.iter().filter(|it| visits[it.visit].at >= workload.ramp / 2);
        outcome.samples.extend(counted.map(|sample| (mix(sample.visit), *sample)));
    }
    outcome
}

impl Tables {
    /// Returns what is plotted: LOGIN's p95, SGX's memory and measured memory.
    fn add(&mut self, key: Vec<String>, outcome: &Outcome, always_on: f64) -> [f64; 3] {
        let of = |operation, only: Option<usize>| {
            let chosen = outcome.samples.iter().filter(|(mix, _)| only.is_none_or(|it| it == *mix));
            chosen.map(|(_, it)| it).filter(|it| it.operation == operation).collect::<Vec<_>>()
        };
        for &operation in Operation::ALL {
            self.latency.extend(latency_row(&key, &of(operation, None)));
            for (mix, (writes, every)) in MIXES.into_iter().enumerate() {
                let key = [key.clone(), row![writes, every]].concat();
                self.by_mix.extend(latency_row(&key, &of(operation, Some(mix))));
            }
        }
        let [instances, theirs, servers] =
            [0, 1, 2].map(|index| mean(outcome.memory.iter().map(|memory| memory[index])));
        let (sgx, saved) = (instances * ENCLAVE_MB, 100.0 * (1.0 - instances / always_on));
        let cpu = 100.0 * outcome.cpu / outcome.seconds;
        self.resources.push([key, row![instances, theirs, servers, sgx, saved, cpu]].concat());
        [Latencies::from_iter(of(Operation::Login, None)).millis(95), sgx, theirs]
    }
}

/// `key`, then the operation, its count, three percentiles and its retries.
pub(super) fn latency_row(key: &[String], samples: &[&Sample]) -> Option<Vec<String>> {
    let (operation, times) = (samples.first()?.operation, Latencies::from_iter(samples.to_vec()));
    let [p50, p95, p99] = [50, 95, 99].map(|percent| times.millis(percent));
    let retries: usize = samples.iter().map(|sample| sample.retries as usize).sum();
    Some(
        [key.to_vec(), row![operation.to_string(), times.count(), p50, p95, p99, retries]].concat(),
    )
}
