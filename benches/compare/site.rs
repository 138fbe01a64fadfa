//! One contender: a `standby dev` of its own, its users, and a load on them.

use std::{
    fs, thread,
    time::{Duration, Instant},
};

use standby_load::{Latencies, Load, Operation, Report, Visit};
use standby_testkit::{Dev, Signal, Standby, http_get, wait_until};

use crate::{
    bench::Bench,
    binaries::{self, Build},
    process,
};

/// What SGX commits for each instance, whatever the instance uses.
pub(crate) const ENCLAVE_MB: f64 = 64.0;
const AT_ONCE: usize = 16;

pub(crate) struct Site<'a> {
    pub(crate) dev: Dev,
    pub(crate) load: Load,
    bench: &'a Bench,
}

/// How an instance starts.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Start {
    Native,
    Modelled,
    Gramine,
}

impl Start {
    pub(crate) fn available() -> Vec<Self> {
        let gramine = binaries::installed("gramine-direct").map(|_| Self::Gramine);
        [Self::Native, Self::Modelled].into_iter().chain(gramine).collect()
    }

    /// Those that a run of this length compares the strategies under.
    pub(crate) fn compared(bench: &Bench) -> Vec<Self> {
        bench.pick(vec![Self::Native, Self::Modelled], vec![Self::Modelled], Self::available())
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Native => "native",
            Self::Modelled => "modelled 380 ms",
            Self::Gramine => "gramine-direct",
        }
    }

    fn option(self) -> &'static str {
        match self {
            Self::Native => "--start-delay=0s",
            Self::Modelled => "--start-delay=380ms",
            Self::Gramine => "--launcher=gramine-direct",
        }
    }
}

impl<'a> Site<'a> {
    /// `options` are split at their spaces.
    pub(crate) fn start(bench: &'a Bench, start: Start, users: usize, options: &str) -> Self {
        Self::start_with(bench, &bench.build, start, users, options)
    }

    pub(crate) fn start_with(
        bench: &'a Bench,
        build: &Build,
        start: Start,
        users: usize,
        options: &str,
    ) -> Self {
        let standby = Standby::new(&build.standby);
        // A copy, or contenders would share its pages and each would seem smaller.
        fs::copy(&build.slim, standby.path("standby-meter")).unwrap();
        let names: Vec<_> = (0..users).map(Self::user).collect();
        for names in names.chunks(1_000) {
            let names = names.iter().map(String::as_str);
            standby.run(&["user", "add"].into_iter().chain(names).collect::<Vec<_>>()).ok();
        }
        let fixed = ["--no-demo", "--app-command=standby-meter", start.option()];
        let wrappers = (!options.contains("--wrappers")).then_some("--wrappers=1");
        let options: Vec<_> = fixed.into_iter().chain(wrappers).chain(options.split(' ')).collect();
        let dev = Dev::start(standby, &options);
        let profiles: Vec<_> = names.iter().map(|name| dev.path("users").join(name)).collect();
        Self { load: Load::new(&profiles).unwrap(), dev, bench }
    }

    pub(crate) fn user(index: usize) -> String {
        format!("user-{index}")
    }

    pub(crate) fn prepare(&self, users: usize) {
        clean(self.bench.runtime.block_on(self.load.prepare(0..users, AT_ONCE)));
    }

    pub(crate) fn run(&self, visits: &[Visit]) -> Report {
        clean(self.bench.runtime.block_on(self.load.run(visits)))
    }

    pub(crate) fn verify(&self) {
        clean(self.bench.runtime.block_on(self.load.verify(AT_ONCE)));
    }

    /// Plays a timetable, and calls `look` at intervals with the time since it began.
    pub(crate) fn watch<T>(
        &self,
        visits: &[Visit],
        every: Duration,
        mut look: impl FnMut(Duration) -> Option<T>,
    ) -> (Report, Vec<T>) {
        thread::scope(|scope| {
            let (began, mut seen) = (Instant::now(), Vec::new());
            let run = scope.spawn(|| self.run(visits));
            while !run.is_finished() {
                seen.extend(look(began.elapsed()));
                thread::sleep(every);
            }
            (run.join().unwrap(), seen)
        })
    }

    /// Makes the pool forget the arrivals so far, and gives it a new cap.
    pub(crate) fn restart(&mut self, max: usize) {
        self.dev.server.stop(Signal::TERM);
        self.dev.server.arguments.retain(|argument| !argument.starts_with("--max="));
        self.dev.server.arguments.push(format!("--max={max}"));
        self.dev.restart();
    }

    /// Waits until no session is left and no instance is starting. A resident's stays active.
    pub(crate) fn settle(&self) {
        let is_trivial = self.dev.server.arguments.iter().any(|it| it == "--strategy=trivial");
        let resting = if is_trivial { "active" } else { "ready" };
        wait_until("the pool to settle", || {
            self.dev.instances().iter().all(|instance| instance["state"] == resting)
        });
    }

    pub(crate) fn instances(&self) -> Vec<u32> {
        self.dev.instances().iter().map(|it| it["pid"].as_u64().unwrap() as u32).collect()
    }

    /// Seconds of CPU of the servers and of every instance that they have had.
    pub(crate) fn cpu(&self) -> f64 {
        let (servers, instances) = (self.dev.server.pid(), self.instances());
        process::total(&instances, process::cpu)
            + process::reaped_cpu(servers)
            + process::cpu(servers)
    }

    /// The instances in any state, their proportional set size in MB, and that of the servers.
    pub(crate) fn memory(&self) -> [f64; 3] {
        let instances = self.instances();
        let servers = process::proportional_set(self.dev.server.pid());
        let theirs = process::total(&instances, process::proportional_set);
        let theirs = if servers.is_nan() { f64::NAN } else { theirs };
        [instances.len() as f64, theirs / process::MB, servers / process::MB]
    }

    /// For each prefix, the sum of the metrics that begin with it.
    pub(crate) fn metrics<const N: usize>(&self, prefixes: [&str; N]) -> [f64; N] {
        let page = http_get(self.dev.server.admin, "/metrics").expect("metrics are served");
        prefixes.map(|prefix| {
            let lines = page.lines().filter(|line| line.starts_with(prefix));
            let values = lines.map(|line| line.rsplit(' ').next().unwrap().parse().unwrap());
            values.reduce(|a: f64, b| a + b).unwrap_or_else(|| panic!("no metric is {prefix}"))
        })
    }
}

/// Fails the run unless every operation succeeded and every answer was right.
#[track_caller]
pub(crate) fn clean(report: Report) -> Report {
    assert!(report.is_clean(), "the load went wrong: {:#?}", report.causes);
    report
}

pub(crate) fn times(report: &Report, operation: Operation) -> Latencies {
    report.of(operation).collect()
}

/// Runs the contenders at the same time, so that whatever disturbs one disturbs all.
pub(crate) fn side_by_side<C: Send, T: Send>(
    contenders: impl IntoIterator<Item = C>,
    work: impl Fn(C) -> T + Sync,
) -> Vec<T> {
    thread::scope(|scope| {
        let threads: Vec<_> = contenders.into_iter().map(|one| scope.spawn(|| work(one))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}
