//! What admitting an instance costs the authority.

use std::time::Instant;

use standby_testkit::{Cluster, Standby, wait_until};

use crate::{
    bench::Bench,
    process,
    report::{Report, Target},
};

pub(super) fn run(bench: &Bench, report: &mut Report) {
    report.section(
        "Admissions",
        "A wrapper starts real instances against an authority in a process of its own. Each \
         admission is a TLS handshake, a simulated quote through the real verifier, a certificate \
         and a lease. The rate of one core is admissions over the authority's CPU time. \
         The rate by the clock also pays for starting the instances on the same machine.",
    );
    let count = bench.pick(8, 400, 1_000);
    let program = format!("--app-command={}", bench.build.slim.display());
    let cluster = Cluster::start(Standby::new(&bench.build.standby), &[&[&program, "--standby=0"]]);
    let (authority, began) = (cluster.authority.pid(), Instant::now());
    let before = process::cpu(authority);
    let size = [format!("--standby={count}"), format!("--max={count}")];
    let wrapper = cluster.start_wrapper(&[&program, &size[0], &size[1]]);
    let router = cluster.start_router(&[wrapper.address]);
    wait_until("every admission", || router.page("/v1/status")["wrappers"][0]["ready"] == count);
    let each = (process::cpu(authority) - before) / count as f64;
    let by_the_clock = count as f64 / began.elapsed().as_secs_f64();
    let header = "Admissions|Authority's CPU ms each|A second on one core|A second by the clock";
    report.table("admissions", header, &[row![count, each * 1e3, 1.0 / each, by_the_clock]]);
    report.target("Admissions a second of the authority's CPU", 1.0 / each, Target::AtLeast(200.0));
}
