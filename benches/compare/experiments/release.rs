//! This build beside an earlier release, under Gramine.

use standby_testkit::{Signal, signal, wait_until};

use super::meters::whole_sessions;
use crate::{
    bench::{Bench, median},
    binaries::{self, Build},
    report::{Report, Target},
    site::{Site, Start},
};

const SPARES: usize = 8;

pub(super) fn run(bench: &Bench, report: &mut Report) {
    report.section(
        "Starts under Gramine, beside the first release",
        "Under `gramine-direct`. A start's CPU is that of the instance, from its launch through its \
         admission to its end, and of the servers. In a session a meter logs in to a new instance, \
         pushes 960 readings and logs out.",
    );
    if binaries::installed("gramine-direct").is_none() {
        return report.skipped("all of it", "gramine-direct is not installed");
    }
    let baseline = Build::baseline();
    let builds = [("this build", &bench.build)].into_iter();
    let builds: Vec<_> =
        builds.chain(baseline.iter().map(|build| ("the release", build))).collect();
    let (rounds, sessions_each) = bench.pick((1, 1), (3, 4), (15, 20));
    let options = format!("--standby={SPARES}");
    let start = |&(_, build)| Site::start_with(bench, build, Start::Gramine, SPARES, &options);
    let sites: Vec<_> = builds.iter().map(start).collect();

    let mut figures = vec![[Vec::new(), Vec::new(), Vec::new()]; sites.len()];
    for _ in 0..rounds {
        sites.iter().zip(&mut figures).for_each(|(site, it)| it[0].push(start_cpu(site)));
    }
    sites.iter().for_each(|site| site.prepare(SPARES));
    for _ in 0..rounds {
        for (site, [_, rates, costs]) in sites.iter().zip(&mut figures) {
            sites.iter().for_each(Site::settle);
            let [_, rate, cost] = whole_sessions(site, SPARES, sessions_each);
            rates.push(rate);
            costs.push(cost);
        }
    }
    sites.iter().for_each(Site::verify);

    let figures: Vec<_> = figures.into_iter().map(|figures| figures.map(median)).collect();
    let rows = builds.iter().zip(&figures).map(|((name, build), [start, rate, cost])| {
        row![*name, build.slim.metadata().unwrap().len() as usize / 1000, *start, *rate, *cost]
    });
    let header = "Build|Program kB|CPU ms a start|Sessions a second|CPU ms a session";
    report.table("release", header, &rows.collect::<Vec<_>>());
    if baseline.is_none() {
        report.skipped("the release", "STANDBY_BASELINE is not set");
    }
    let (ours, theirs) = (figures[0], figures.get(1).unwrap_or(&[f64::NAN; 3]));
    report.target(
        "CPU of a start under Gramine, times less than the release's",
        theirs[0] / ours[0],
        Target::AtLeast(2.5),
    );
    report.target(
        "Meter sessions a second under Gramine, times the release's",
        ours[1] / theirs[1],
        Target::AtLeast(2.0),
    );
}

/// Milliseconds for each spare, when all are killed and replaced.
fn start_cpu(site: &Site) -> f64 {
    site.settle();
    let (old, before) = (site.instances(), site.cpu());
    old.iter().for_each(|&pid| signal(pid, Signal::KILL));
    wait_until("new spares", || {
        let new = site.dev.pids("state", "ready");
        new.len() == old.len() && !new.iter().any(|pid| old.contains(pid))
    });
    (site.cpu() - before) * 1e3 / old.len() as f64
}
