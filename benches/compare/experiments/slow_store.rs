//! A store that answers as slowly as S3 does, under this build and the first release.

use std::{
    fs::File,
    io::{self, BufRead, BufReader},
    thread,
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use standby_client::Session;
use standby_meter_client::{MAX_BATCH, MeterSession, Reading};
use standby_testkit::{Call, Cluster, FakeS3, Raw, Served, Standby, Trap, wait_until};

use crate::{
    bench::{Bench, Length, mean, median},
    binaries::Build,
    report::{Report, Target},
};

const LATENCY: Duration = Duration::from_millis(20);
const PUSH: usize = 60;
const FIGURES: [&str; 11] = [
    "Indexed read of 1,000 rows, s",
    "Its gets",
    "Export, s",
    "Download, s",
    "Login and push: median round trips in sequence",
    "Login and push: most round trips in sequence",
    "Push: mean kB stored, compaction included",
    "Push alone: median ms",
    "Push alone: slowest ms",
    "Push during a download: median ms",
    "Push during a download: slowest ms",
];

pub(super) fn run(bench: &Bench, report: &mut Report) {
    let (readings, rows, pushes) =
        bench.pick((5_000, 5_000, 3), (2_000_000, 500_000, 100), (2_000_000, 500_000, 500));
    report.section(
        "A slow store, beside the first release",
        &format!(
            "The store is a model of S3, in memory, that takes 20 ms over each request. The meter \
             has {readings} readings, and pushes {PUSH} more at a time. The SQL table has {rows} \
             rows. Each read is the first on a new instance. A read that was refused has no time, and the release has all its figures only with `--full`."
        ),
    );
    let measure = |build: &Build, is_whole: bool| {
        let read = if is_whole { indexed_read(build, rows) } else { [f64::NAN; 2] };
        let mut meter = Meter::filled(bench, build, readings);
        let mut figures = [read, meter.reads()].concat();
        figures.extend(is_whole.then(|| meter.pushes(pushes)).into_iter().flatten());
        figures.resize(FIGURES.len(), f64::NAN);
        figures
    };
    let ours = measure(&bench.build, true);
    // The targets rest only on the release's export and download, and its other figures take long.
    let theirs = Build::baseline().map(|build| measure(&build, bench.length == Length::Full));
    let theirs = theirs.unwrap_or_else(|| {
        report.skipped("the release", "STANDBY_BASELINE is not set");
        vec![f64::NAN; FIGURES.len()]
    });
    let rows = (0..FIGURES.len()).map(|at| row![FIGURES[at], ours[at], theirs[at]]);
    report.table("slow-store", "Figure|This build|The release", &Vec::from_iter(rows));

    assert!(!ours[0].is_nan(), "the indexed read was refused");
    for (what, measured, target) in [
        ("seconds to read 1,000 rows by an index", ours[0], Target::AtMost(3.0)),
        ("export, times as fast as the release", theirs[2] / ours[2], Target::AtLeast(4.0)),
        ("download, times as fast as the release", theirs[3] / ours[3], Target::AtLeast(4.0)),
        ("most round trips of a login and a push", ours[5], Target::AtMost(6.0)),
        ("kB that a push stores", ours[6], Target::AtMost(24.0)),
        ("a push during a download, times one alone", ours[9] / ours[7], Target::AtMost(1.5)),
    ] {
        report.target(&format!("Slow store: {what}"), measured, target);
    }
}

/// A deployment with one user, bob.
struct Deployment {
    cluster: Cluster,
    s3: FakeS3,
}

impl Deployment {
    fn start(build: &Build, app: &str) -> Self {
        let s3 = FakeS3::start(Trap::default());
        let options = ["--store=s3://bucket/live", &format!("--app={app}"), "--standby=2"];
        let cluster =
            Cluster::start_as(app, s3.serve_to(Standby::new(&build.standby)), &[&options]);
        cluster.add_users(&["bob"]);
        Self { cluster, s3 }
    }

    /// Waits until bob has no instance, and then times `work` on the slow store. It returns the
    /// seconds, and the requests that were answered meanwhile.
    fn time<T>(&self, work: impl FnOnce() -> T) -> (f64, Vec<Served>, T) {
        wait_until("the pool to settle", || {
            let pool = self.cluster.wrappers[0].page("/v1/pool");
            pool["instances"].as_array().unwrap().iter().all(|it| it["state"] == "ready")
        });
        self.s3.state().latency = LATENCY;
        let (began, result) = (Instant::now(), work());
        let (seconds, mut served) =
            (began.elapsed().as_secs_f64(), std::mem::take(&mut self.s3.state().served));
        served.retain(|request| request.began >= began);
        (seconds, served, result)
    }
}

/// Its seconds, and its gets.
fn indexed_read(build: &Build, rows: usize) -> [f64; 2] {
    let site = Deployment::start(build, "sql");
    let log_in = || Raw::logged_in(&site.cluster.profile("bob", "customer"));
    let run = |session: &mut Raw, sql: &str| {
        session.post("/v1/sql", &json!({ "statements": [{ "sql": sql }] }))
    };
    let mut session = log_in();
    run(&mut session, "CREATE TABLE t(id INTEGER PRIMARY KEY, k, v)").ok();
    for first in (0..rows).step_by(50_000) {
        let last = rows.min(first + 50_000) - 1;
        let fill = format!(
            "WITH RECURSIVE n(i) AS (VALUES ({first}) UNION ALL SELECT i + 1 FROM n WHERE i < {last})
             INSERT INTO t SELECT i, i * i % 1000003 * 7919 % 1000003, randomblob(90) FROM n"
        );
        run(&mut session, &fill).ok();
    }
    run(&mut session, "CREATE INDEX by_k ON t(k)").ok();
    let read = "SELECT id, v FROM t WHERE k > 500000 ORDER BY k LIMIT 1000";
    let rows_of = |reply: &Value| reply["results"][0]["rows"].as_array().cloned();
    let expected = rows_of(&run(&mut session, read).ok());
    session.logout();

    let (seconds, served, reply) = site.time(|| run(&mut log_in(), read));
    let found = rows_of(&reply.json);
    assert!(expected.as_ref().is_some_and(|rows| rows.len() == 1000));
    assert!(found.is_none() || found == expected, "the read was wrong");
    [found.map_or(f64::NAN, |_| seconds), served.len() as f64]
}

struct Meter<'a> {
    bench: &'a Bench,
    site: Deployment,
    readings: usize,
}

impl<'a> Meter<'a> {
    fn filled(bench: &'a Bench, build: &Build, readings: usize) -> Self {
        let mut meter = Self { bench, site: Deployment::start(build, "meter"), readings: 0 };
        let mut session = meter.log_in("meter");
        while meter.readings < readings {
            let count = MAX_BATCH.min(readings - meter.readings);
            meter.readings = meter.push(&mut session, meter.readings, count);
        }
        meter.log_out(session);
        meter
    }

    /// The seconds of an export and of a download.
    fn reads(&self) -> [f64; 2] {
        let (standby, profile) = (&self.site.cluster.standby, "--profile=users/bob/customer");
        let (export, ..) = self.site.time(|| standby.run(&["export", "-o=all.csv", profile]).ok());
        let lines = BufReader::new(File::open(standby.path("all.csv")).unwrap()).lines();
        assert_eq!(lines.count(), 1 + self.readings);
        [export, self.site.time(|| self.download()).0]
    }

    /// In the order of [`FIGURES`], from the round trips on.
    fn pushes(&mut self, pushes: usize) -> Vec<f64> {
        let (mut trips, mut stored) = (Vec::new(), Vec::new());
        for _ in 0..pushes {
            let (_, served, session) = self.site.time(|| {
                let mut session = self.log_in("meter");
                self.push(&mut session, self.readings, PUSH);
                session
            });
            self.readings += PUSH;
            self.log_out(session);
            trips.push(in_sequence(&served) as f64);
            let puts = served.iter().filter(|request| request.call == Call::Put);
            stored.push(puts.map(|put| put.bytes as f64 / 1e3).sum::<f64>());
        }

        let (mut session, mut next) = (self.log_in("meter"), self.readings);
        let mut push = || {
            let began = Instant::now();
            next = self.push(&mut session, next, PUSH);
            began.elapsed().as_secs_f64() * 1e3
        };
        push();
        let alone = Vec::from_iter((0..pushes).map(|_| push()));
        let mut beside = Vec::new();
        thread::scope(|scope| {
            let download = scope.spawn(|| self.download());
            while !download.is_finished() {
                beside.push(push());
                // As a meter would, it leaves the instance to others for most of the time.
                thread::sleep(Duration::from_millis(fastrand::u64(50..150)));
            }
        });
        let spread = |all: Vec<f64>| [median(all.clone()), all.into_iter().fold(0.0, f64::max)];
        [&spread(trips)[..], &[mean(stored)], &spread(alone), &spread(beside)].concat()
    }

    fn download(&self) {
        let mut session = self.log_in("customer");
        let bytes = self.bench.runtime.block_on(session.download_database(&mut io::sink()));
        assert!(bytes.unwrap() > self.readings as u64);
        self.log_out(session);
    }

    /// Returns the number of the next reading.
    fn push(&self, session: &mut Session, first: usize, count: usize) -> usize {
        let reading = |index: usize| {
            let at = Reading::at(1_500_000_000 + 60 * index as i64);
            at.with_power((index % 997) as f64 / 100.0).with_tension(225.5 + (index % 10) as f64)
        };
        let batch = Vec::from_iter((first..first + count).map(reading));
        self.bench.runtime.block_on(session.write_readings(&batch)).unwrap();
        first + count
    }

    fn log_in(&self, role: &str) -> Session {
        self.bench.runtime.block_on(self.site.cluster.client("bob", role).login()).unwrap()
    }

    fn log_out(&self, session: Session) {
        self.bench.runtime.block_on(session.logout()).unwrap();
    }
}

/// The longest chain of requests in which each began after the last had been answered. Nobody waits
/// for a delete.
fn in_sequence(served: &[Served]) -> usize {
    let mut ends = Vec::new();
    for request in served.iter().filter(|request| request.call != Call::Delete) {
        if Some(&request.began) >= ends.last() {
            ends.push(request.ended);
        }
    }
    ends.len()
}
