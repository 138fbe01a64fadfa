//! What spares cost while nobody comes.

use std::{thread, time::Instant};

use crate::{
    bench::Bench,
    process,
    report::{Report, Target},
    site::{Site, Start},
};

pub(super) fn run(bench: &Bench, report: &mut Report) {
    report.section(
        "Idle spares",
        "Two wrappers keep the slim binary ready. The CPU is that of the instances, the wrappers, \
         the authority and the router, which renew leases, ping and send heartbeats.",
    );
    let ([few, many], span) =
        (bench.pick([2, 4], [100, 1_000], [100, 1_000]), bench.seconds(0.2, 6.0, 240.0));
    let start = |count: usize| {
        let options = format!("--wrappers=2 --standby={0} --max={0}", count / 2);
        let site = Site::start(bench, Start::Native, 1, &options);
        site.settle();
        assert_eq!(site.instances().len(), count);
        site
    };
    let each = start(few).memory()[1] / few as f64;
    let mut cpu = [f64::NAN; 2];
    if bench.may_open(many * 8) {
        let site = start(many);
        let (instances, servers) = (site.instances(), site.dev.server.pid());
        let spent = || {
            [process::total(&instances, process::live_threads_cpu), process::ticked_cpu(servers)]
        };
        let (before, began) = (spent(), Instant::now());
        thread::sleep(span);
        let (after, seconds) = (spent(), began.elapsed().as_secs_f64());
        cpu = [0, 1].map(|part| 100.0 * (after[part] - before[part]) / seconds);
    } else {
        report.skipped(&format!("{many} spares"), "`ulimit -Hn` is too low");
    }
    let header = format!(
        "PSS MB of one among {few}|CPU % of a core, {many} instances|CPU % of a core, their servers"
    );
    report.table("idle", &header, &[row![each, cpu[0], cpu[1]]]);
    report.target("Idle: PSS MB of a ready instance, among 100", each, Target::AtMost(2.0));
    let what = "Idle: CPU % of a core, 1,000 ready instances and the servers";
    report.target(what, cpu[0] + cpu[1], Target::AtMost(2.0));
}
