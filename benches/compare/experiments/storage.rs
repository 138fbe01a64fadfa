//! Importing years of readings, and what they then cost a login, a query and an instance's memory.

use std::{
    fs::File,
    io::{self, BufWriter, Write},
    ops::Range,
    process::Stdio,
    time::{Duration, Instant},
};

use standby_client::Session;
use standby_meter_client::{MAX_BATCH, MeterSession, Reading, Selection};

use crate::{
    bench::{Bench, median},
    estimate::Estimate,
    process::{self, MB},
    report::{Report, Target},
    site::{Site, Start},
};

const EMPTY: usize = 0;
const SMALL: usize = 1;
const LARGE: usize = 2;

pub(super) fn run(bench: &Bench, report: &mut Report) {
    let (small, large) = bench.pick((500, 10_000), (10_000, 2_000_000), (10_000, 2_000_000));
    report.section(
        "Import and storage",
        &format!(
            "`standby import` gives a user {large} readings, a minute apart, from a CSV file."
        ),
    );
    let site = Site::start(bench, Start::Native, 3, "--standby=2");
    site.run_alone(bench, EMPTY, async |_| {});
    import(&site, SMALL, small);
    let mut peaks = Vec::new();
    // The import shares the instance that this session holds, which so outlives it.
    let (seconds, memory) = site.run_alone(bench, LARGE, async |_| {
        let cost = import(&site, LARGE, large);
        peaks.push(("import", site.peak(LARGE)));
        cost
    });
    let rate = large as f64 / seconds;
    let header = "Rows|Seconds|Rows a second|Peak MB of the command";
    report.table("import", header, &[row![large, seconds, rate, memory]]);
    report.target("Import: rows a second", rate, Target::AtLeast(100_000.0));
    report.target("Import: peak MB", memory, Target::AtMost(50.0));

    let rounds = bench.pick(2, 100, 1_000);
    let mut rows = Vec::new();
    let login = compare(&mut rows, "LOGIN, against no readings", logins(bench, &site, rounds));
    report.target("Storage: LOGIN, times that of an empty database", login, Target::AtMost(1.5));
    type Pick = fn(usize) -> Range<usize>;
    let ranges: [(&str, Pick); 3] = [
        ("everything", |len| 0..len),
        ("the last hour", |len| len - 60..len),
        ("a random range", |len| {
            let start = fastrand::usize(..len);
            start..fastrand::usize(start + 1..=len)
        }),
    ];
    let ratios = ranges.map(|(name, pick)| {
        let times = queries(bench, &site, [(SMALL, small), (LARGE, large)], rounds * 3, pick);
        compare(&mut rows, &format!("QUERY_AVG of {name}, against {small}"), times)
    });
    let worst = ratios.into_iter().max_by(|a, b| a.value.total_cmp(&b.value)).unwrap();
    report.target(
        "Storage: slowest QUERY_AVG, times that of 10,000 readings",
        worst,
        Target::AtMost(1.5),
    );
    report.table("storage-latency", "Operation|Baseline p50 ms|Large p50 ms|Ratio", &rows);

    site.run_alone(bench, LARGE, async |session| {
        let batch: Vec<_> =
            (0..large).step_by(large / MAX_BATCH.min(large / 20)).map(between).collect();
        session.write_readings(&batch).await.unwrap();
        let count = session.average(&Selection::default()).await.unwrap().count;
        assert_eq!(count as usize, large + batch.len());
        peaks.push(("the largest batch, scattered", site.peak(LARGE)));
    });
    site.run_alone(bench, LARGE, async |session| {
        assert!(session.download_database(&mut io::sink()).await.unwrap() > large as u64);
        peaks.push(("download", site.peak(LARGE)));
    });
    let rows: Vec<_> = peaks.iter().map(|(name, peak)| row![*name, *peak]).collect();
    report.table("storage-memory", "Operation|Instance's peak MB", &rows);
    let peak = peaks.iter().map(|(_, peak)| *peak).fold(f64::NAN, f64::max);
    report.target("Storage: an instance's peak MB", peak, Target::AtMost(32.0));
}

fn timestamp(index: usize) -> i64 {
    1_500_000_000 + 60 * index as i64
}

fn power(index: usize) -> f64 {
    (index % 1_000) as f64 / 128.0
}

/// A reading that falls between two that were imported.
fn between(index: usize) -> Reading {
    Reading::at(timestamp(index) + 30).with_power(1.5).with_impedance(35.2).with_tension(230.1)
}

/// The seconds that the command took, and its peak memory in MB.
fn import(site: &Site, user: usize, rows: usize) -> (f64, f64) {
    let mut file = BufWriter::new(File::create(site.dev.standby.path("readings.csv")).unwrap());
    writeln!(file, "time,power (kW),voltage (V)").unwrap();
    for index in 0..rows {
        let time = jiff::Timestamp::from_second(timestamp(index)).unwrap();
        writeln!(file, "{time},{},{}.5", power(index), 225 + index % 10).unwrap();
    }
    file.flush().unwrap();
    let profile = format!("--profile=.standby/users/{}/customer", Site::user(user));
    let mut command = site.dev.standby.command(&["import", "readings.csv", &profile]);
    let (began, mut peak) = (Instant::now(), f64::NAN);
    let mut child = command.stdout(Stdio::null()).spawn().unwrap();
    while child.try_wait().unwrap().is_none() {
        peak = peak.max(process::peak(child.id()));
        std::thread::sleep(Duration::from_millis(5));
    }
    assert!(child.wait().unwrap().success(), "the import failed");
    (began.elapsed().as_secs_f64(), peak / MB)
}

/// Milliseconds for the empty user and the large one in turn, each on a ready instance.
fn logins(bench: &Bench, site: &Site, rounds: usize) -> Vec<[f64; 2]> {
    let clients = [EMPTY, LARGE].map(|user| site.dev.client(&Site::user(user), "customer"));
    let round = |_| {
        clients.each_ref().map(|client| {
            site.settle();
            let began = Instant::now();
            let session = bench.runtime.block_on(client.login()).unwrap();
            let took = began.elapsed();
            bench.runtime.block_on(session.logout()).unwrap();
            took.as_secs_f64() * 1e3
        })
    };
    (0..rounds).map(round).collect()
}

/// Milliseconds for two users in turn, who each have so many readings.
fn queries(
    bench: &Bench,
    site: &Site,
    users: [(usize, usize); 2],
    rounds: usize,
    pick: fn(usize) -> Range<usize>,
) -> Vec<[f64; 2]> {
    let sum_below = |end: usize| {
        (end / 1_000) as f64 * (0..1_000).map(power).sum::<f64>()
            + (0..end % 1_000).map(power).sum::<f64>()
    };
    let mut sessions = users.map(|(user, len)| (site.login(bench, user), len));
    let round = |_| {
        sessions.each_mut().map(|(session, len)| {
            let range = pick(*len);
            let [from, to] = [range.start, range.end].map(|index| Some(timestamp(index)));
            let (selection, began) = (Selection::between(from, to), Instant::now());
            let average = bench.runtime.block_on(session.average(&selection)).unwrap();
            let took = began.elapsed();
            let mean = (sum_below(range.end) - sum_below(range.start)) / range.len() as f64;
            assert_eq!(average.count as usize, range.len());
            assert!((average.power.unwrap() - mean).abs() < 1e-9, "a wrong mean of {range:?}");
            took.as_secs_f64() * 1e3
        })
    };
    let times = (0..rounds).map(round).collect();
    for (session, _) in sessions {
        bench.runtime.block_on(session.logout()).unwrap();
    }
    times
}

/// Adds a row of the two medians, and returns their ratio.
pub(super) fn compare(rows: &mut Vec<Vec<String>>, what: &str, pairs: Vec<[f64; 2]>) -> Estimate {
    let [baseline, ours] = [0, 1].map(|side| median(pairs.iter().map(|pair| pair[side])));
    rows.push(row![what, baseline, ours, ours / baseline]);
    let time = |drawn: &[&[f64; 2]], side: usize| median(drawn.iter().map(|pair| pair[side]));
    Estimate::of(&pairs, |drawn| time(drawn, 1) / time(drawn, 0))
}

impl Site<'_> {
    fn login(&self, bench: &Bench, user: usize) -> Session {
        bench.runtime.block_on(self.dev.client(&Site::user(user), "customer").login()).unwrap()
    }

    /// Runs `work` in a session on a fresh instance.
    fn run_alone<T>(
        &self,
        bench: &Bench,
        user: usize,
        work: impl AsyncFnOnce(&mut Session) -> T,
    ) -> T {
        self.settle();
        let mut session = self.login(bench, user);
        let result = bench.runtime.block_on(work(&mut session));
        bench.runtime.block_on(session.logout()).unwrap();
        result
    }

    /// In MB, of the instance that a user has now.
    fn peak(&self, user: usize) -> f64 {
        process::peak(self.dev.pids("user", &Site::user(user))[0]) / MB
    }
}
