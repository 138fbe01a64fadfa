//! A login beside many open sessions, apart from the requests that they send and with them.

use std::{sync::Arc, time::Duration};

use futures_util::{StreamExt, future::try_join_all, stream};
use serde_json::{Value, json};
use standby_client::Session;
use standby_load::{Latencies, Operation, Visit, Work};
use standby_meter_client::{MeterSession, Selection};
use standby_testkit::wait_until;
use tokio::{
    sync::Mutex,
    time::{Instant, sleep_until},
};

use crate::{
    bench::Bench,
    report::{Report, Target},
    site::{ENCLAVE_MB, Site, Start},
};

/// Between a session's requests: the busier of the workload's two paces.
const INTERVAL_SECONDS: f64 = 10.0;
const WRITE_RATIO: f64 = 0.1;
/// The users who log in and out, one at a time, to time a LOGIN beside all the others.
const PROBES: usize = 5;
const PROBE_PACE: Duration = Duration::from_millis(40);
const AT_ONCE: usize = 8;

struct Crowd<'a> {
    site: Site<'a>,
    members: Vec<Arc<Mutex<Member>>>,
}

struct Member {
    session: Session,
    written: u64,
}

/// One crowd at one rate of requests.
struct Case<'a> {
    crowd: &'a Crowd<'a>,
    rate: f64,
    logins: Vec<Duration>,
    queries: Vec<Duration>,
}

pub(super) fn run(bench: &Bench, report: &mut Report) {
    report.section(
        "Many sessions at once",
        "Sessions stay open, and each sends a request every 10 s. The logins are those of others. \
         Each size also runs at the other's rate of requests, which tells the cost of open \
         sessions from that of sharing the cores with their work. Starts are native.",
    );
    let sizes = bench.pick([2, 6], [100, 1_000], [100, 1_000]);
    let mut p50 = [f64::NAN; 4];
    if bench.may_open(sizes[1] * 8) {
        let crowds = sizes.map(|size| Crowd::gather(bench, size));
        let rates =
            sizes.map(|size| size as f64 / bench.pick(0.1, INTERVAL_SECONDS, INTERVAL_SECONDS));
        let mut cases = [(0, 0), (0, 1), (1, 0), (1, 1)].map(|(crowd, rate)| Case {
            crowd: &crowds[crowd],
            rate: rates[rate],
            logins: Vec::new(),
            queries: Vec::new(),
        });
        for _ in 0..bench.pick(1, 4, 50) {
            cases.iter_mut().for_each(|case| case.take_a_turn(bench));
        }
        let rows = cases.each_ref().map(Case::row);
        let header = "Sessions|Requests a second|Logins|LOGIN p50 ms|LOGIN p99 ms|QUERY_AVG p50 ms|QUERY_AVG p99 ms";
        report.table("crowd", header, &rows);
        p50 = cases.map(|case| Latencies::from_iter(case.logins).millis(50));
        let header = "Sessions|Instances|PSS MB an instance|Servers' PSS MB|SGX MB (computed)";
        report.table("crowd-memory", header, &crowds.map(|crowd| crowd.dismiss(bench)));
    } else {
        report.skipped(&format!("{} sessions at once", sizes[1]), "`ulimit -Hn` is too low");
    }
    let what = "Ten times the sessions at once: LOGIN p50, times as long";
    report.target(what, p50[3] / p50[0], Target::AtMost(1.2));
}

impl<'a> Crowd<'a> {
    fn gather(bench: &'a Bench, size: usize) -> Self {
        // Requests go to members at random, so in a long run some get none for minutes.
        let options = format!("--max={} --idle-timeout=30m", size * 2 + PROBES);
        let site = Site::start(bench, Start::Native, PROBES + size, &options);
        site.prepare(PROBES);
        let join = async |index| {
            let client = site.dev.client(&Site::user(PROBES + index), "customer");
            let session = client.without_saving_receipts().login().await.unwrap();
            let mut member = Member { session, written: 0 };
            member.write().await;
            Arc::new(Mutex::new(member))
        };
        let members = stream::iter(0..size).map(join).buffered(AT_ONCE).collect();
        let members = bench.runtime.block_on(members);
        Self { site, members }
    }

    /// Returns a row of its memory, and checks every member's writes.
    fn dismiss(self, bench: &Bench) -> Vec<String> {
        let size = self.members.len();
        assert!(self.site.dev.pids("state", "active").len() >= size, "a session has ended");
        let [instances, theirs, servers] = self.site.memory();
        bench.runtime.block_on(stream::iter(self.members).for_each_concurrent(
            AT_ONCE,
            async |member| {
                let mut member = Arc::into_inner(member).expect("no request is left").into_inner();
                member.query().await;
                member.session.logout().await.unwrap();
            },
        ));
        row![size, instances, theirs / instances, servers, instances * ENCLAVE_MB]
    }
}

impl Case<'_> {
    fn take_a_turn(&mut self, bench: &Bench) {
        let (count, Crowd { site, members }) = (bench.pick(2, 15, 50), self.crowd);
        let work = Work::Customer { interval: PROBE_PACE, write_ratio: 0.0 };
        let probe = |index| Visit {
            user: index % PROBES,
            at: PROBE_PACE * index as u32,
            stay: Duration::ZERO,
            work,
        };
        let (probes, span) = (Vec::from_iter((0..count).map(probe)), PROBE_PACE * count as u32);
        let began = Instant::now();
        let requests = (0..(self.rate * span.as_secs_f64()).round() as usize).map(|_| {
            let member = members[fastrand::usize(..members.len())].clone();
            let due = began + span.mul_f64(fastrand::f64());
            bench.runtime.spawn(async move {
                sleep_until(due).await;
                let mut member = member.lock().await;
                if fastrand::f64() < WRITE_RATIO {
                    member.write().await;
                    return None;
                }
                Some(member.query().await)
            })
        });
        let requests = try_join_all(requests.collect::<Vec<_>>());
        self.logins.extend(site.run(&probes).of(Operation::Login).map(|login| login.latency));
        self.queries.extend(bench.runtime.block_on(requests).unwrap().into_iter().flatten());
        wait_until("the probes' instances to be replaced", || {
            site.dev.instances().iter().all(|it| it["state"] == "ready" || it["state"] == "active")
        });
    }

    fn row(&self) -> Vec<String> {
        let [logins, queries] =
            [&self.logins, &self.queries].map(|times| Latencies::from_iter(times.iter().copied()));
        row![
            self.crowd.members.len(),
            self.rate,
            logins.count(),
            logins.millis(50),
            logins.millis(99),
            queries.millis(50),
            queries.millis(99)
        ]
    }
}

impl Member {
    async fn write(&mut self) {
        let reading = json!([{ "timestamp": self.written, "power": 1.0 }]);
        self.session.post::<Value>("/v1/metrics", &reading).await.unwrap();
        self.written += 1;
    }

    async fn query(&mut self) -> Duration {
        let began = Instant::now();
        let average = self.session.average(&Selection::default()).await.unwrap();
        assert_eq!(average.count, self.written, "an acknowledged write is missing");
        began.elapsed()
    }
}
