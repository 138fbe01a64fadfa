//! One session at a time under each strategy, so that a difference is the strategy's alone.

use std::{ops::Range, time::Duration};

use standby_load::{Latencies, Operation, Sample, Visit, Work};

use super::strategies::{STRATEGIES, contenders, latency_row};
use crate::{
    bench::Bench,
    report::{Report, Target},
    site::{Site, Start},
};

const USERS: usize = 10;
/// From one login to the next, within a round. An even pace would make each spare's admission fall
/// on the same step of a later session, or on none.
const PACE_MS: Range<u64> = 65..115;
/// The last is a control, which differs from the first by chance alone.
const TURNS: [&str; 4] = [STRATEGIES[0], STRATEGIES[1], STRATEGIES[2], STRATEGIES[0]];
const OTHERS: [Operation; 3] = [Operation::QueryAvg, Operation::Write, Operation::LongWrite];

pub(super) fn run(bench: &Bench, report: &mut Report) {
    report.section(
        "A login by itself",
        "The strategies take turns, and each has the machine to itself. A customer stays 60 ms \
         and asks every 10 ms. Every other session is a meter's. LOGIN includes its handshake.",
    );
    let (mut rows, mut speedups, mut controls) = (Vec::new(), Vec::new(), Vec::new());
    for start in [Start::Modelled, Start::Gramine] {
        let is_modelled = start == Start::Modelled;
        let samples = match Start::available().contains(&start) {
            true => measure(bench, start),
            false => Default::default(),
        };
        let of = |strategy: usize, operation| -> Vec<&Sample> {
            samples[strategy].iter().filter(|it| it.operation == operation).collect()
        };
        for (index, strategy) in STRATEGIES.into_iter().enumerate() {
            let key = row![start.name(), strategy];
            rows.extend(Operation::ALL.iter().filter_map(|&it| latency_row(&key, &of(index, it))));
        }
        let times = |operation, percent| {
            [0, 1, 2, 3]
                .map(|strategy| Latencies::from_iter(of(strategy, operation)).millis(percent))
        };
        let against_trivial = |[trivial, _, standby, _]: [f64; 4]| standby / trivial;
        if is_modelled {
            for (percent, most) in [(50, 1.05), (99, 1.3)] {
                let ratio = against_trivial(times(Operation::Login, percent));
                let what = format!("LOGIN p{percent}, times trivial's");
                report.target(&what, ratio, Target::AtMost(most));
            }
            for operation in OTHERS {
                let (what, p50) =
                    (format!("{operation} p50, times trivial's"), times(operation, 50));
                report.target(&what, against_trivial(p50), Target::AtMost(1.05));
            }
            controls.extend([Operation::Login].into_iter().chain(OTHERS).map(|operation| {
                let [trivial, _, standby, control] = times(operation, 50);
                row![operation.to_string(), standby / trivial, control / trivial]
            }));
        }
        let [trivial, on_demand, standby, _] = times(Operation::Login, 50);
        let what = format!("LOGIN p50, times faster than on-demand, {}", start.name());
        report.target(&what, on_demand / standby, Target::AtLeast(50.0));
        speedups.push(row![start.name(), on_demand / standby, on_demand / trivial]);
    }
    report.table("login", "Start|Strategy|Operation|Count|p50 ms|p95 ms|p99 ms|Retries", &rows);
    report.say(
        "`trivial` claims and starts nothing, so its gain is the most that a pool could have.",
    );
    let header = "Start|standby's LOGIN p50, times faster than on-demand|trivial's";
    report.table("login-gain", header, &speedups);
    report.say(
        "A second `trivial` takes a turn too, with the modelled start. Its distance from the first \
         is one sample of the noise in such a ratio.",
    );
    let header = "Operation|standby's p50, times trivial's|The second trivial's";
    report.table("login-control", header, &controls);
}

/// The samples of each turn.
fn measure(bench: &Bench, start: Start) -> [Vec<Sample>; 4] {
    let turns = if start == Start::Modelled { &TURNS[..] } else { &STRATEGIES };
    // A start under Gramine takes a core for longer than the pace, so it gets one session a round.
    let (rounds, sessions) = match start {
        Start::Gramine => (bench.pick(2, 30, 200), 1),
        _ => (bench.pick(1, 20, 100), bench.pick(2, USERS, USERS)),
    };
    let users = bench.pick(2, USERS, USERS);
    let sites = contenders(bench, (turns, start), users, users, sessions.max(2));
    let mut samples = [const { Vec::new() }; 4];
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..rounds {
        let mut at = Duration::ZERO;
        let visits = Vec::from_iter((0..sessions).map(|index| {
            let visit = visit((round * sessions + index) % users, at);
            at += Duration::from_millis(random.u64(PACE_MS));
            visit
        }));
        for ((strategy, site), samples) in turns.iter().zip(&sites).zip(&mut samples) {
            // The modelled start is a sleep, whose length a few sessions show.
            let count = match (*strategy, start) {
                ("on-demand", Start::Modelled) => usize::from(round % 4 == 0),
                _ => sessions,
            };
            samples.extend(site.run(&visits[..count]).samples);
            site.settle();
        }
    }
    sites.iter().for_each(Site::verify);
    samples
}

fn visit(user: usize, at: Duration) -> Visit {
    let work = match user % 2 {
        0 => Work::Customer { interval: Duration::from_millis(10), write_ratio: 0.5 },
        _ => Work::Meter { hours: 1 },
    };
    Visit { user, at, stay: Duration::from_millis(60), work }
}
