//! What post-quantum key exchange adds to a login.

use std::time::Instant;

use rustls::NamedGroup;
use standby_testkit::Raw;

use crate::{
    bench::{Bench, median},
    report::Report,
    site::{Site, Start},
};

const GROUPS: [NamedGroup; 2] = [NamedGroup::X25519, NamedGroup::X25519MLKEM768];

pub(super) fn run(bench: &Bench, report: &mut Report) {
    let rounds = bench.pick(2, 100, 1000);
    report.section(
        "Key exchange",
        &format!(
            "A client that offers one group logs in to a ready instance, {rounds} times with each \
             in turn. The time is from before its hello until the reply."
        ),
    );
    let site = Site::start(bench, Start::Native, 1, "--standby=2");
    site.prepare(1);
    let profile = site.dev.profile(&Site::user(0), "meter");
    let mut times = GROUPS.map(|_| Vec::new());
    for _ in 0..rounds {
        for (group, times) in GROUPS.into_iter().zip(&mut times) {
            site.settle();
            let config = Raw::offering(&profile, group);
            let began = Instant::now();
            let mut session = Raw::connect_with(&profile, Raw::tls_with(&profile, config));
            session.login(None).ok();
            times.push(began.elapsed().as_secs_f64() * 1e3);
            session.logout();
        }
    }
    let rows = GROUPS.into_iter().zip(times).map(|(group, times)| {
        let mut hello = Vec::new();
        Raw::tls_with(&profile, Raw::offering(&profile, group)).write_tls(&mut hello).unwrap();
        row![format!("{group:?}"), hello.len(), median(times)]
    });
    report.table("key-exchange", "Group|Hello bytes|LOGIN p50 ms", &rows.collect::<Vec<_>>());
}
