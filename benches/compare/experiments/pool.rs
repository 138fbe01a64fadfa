//! A pool that sizes itself, beside one that is fixed at the size of the peak.

use std::{ops::Range, time::Duration};

use standby_load::{Visit, Work};

use crate::{
    bench::{Bench, mean},
    plot::Plot,
    report::{Report, Target},
    site::{ENCLAVE_MB, Site, Start, side_by_side},
};

/// The modelled start, and a margin for the real one.
const START_SECONDS: f64 = 0.45;

/// When logins arrive, and the spans in which the pool is still adapting. In seconds.
struct Shape {
    name: &'static str,
    arrivals: Vec<f64>,
    adapting: Vec<Range<f64>>,
}

/// The pool at one moment. The logins are those so far.
struct Moment {
    at: f64,
    warm: f64,
    cold: f64,
    spares: f64,
}

pub(super) fn run(bench: &Bench, report: &mut Report) {
    report.section(
        "The pool's size",
        "Logins arrive in steps or in bursts, with a **modelled** start of 380 ms. The adaptive \
         pool has a floor of zero, and the fixed one a floor that covers the peak. A login is warm \
         if it finds a ready instance. Those in the first moments of a rising step, or before the \
         first burst has passed, count only under \"All\". Spares are ready or starting instances, \
         and their memory is computed. A pool remembers a peak for 30 s, so only `--full` shows it \
         shrink.",
    );
    let shapes = [stepped(bench), bursty(bench)];
    let contenders = || shapes.iter().flat_map(|shape| [(shape, 0), (shape, shape.peak())]);
    let users = bench.pick(8, 60, 60);
    let sites = side_by_side(contenders(), |(_, floor)| {
        Site::start(bench, Start::Modelled, users, &format!("--standby={floor} --max=200"))
    });
    let watched = side_by_side(sites.iter().zip(contenders()), |(site, (shape, _))| {
        watch(site, &shape.visits(users))
    });

    let mut rows = Vec::new();
    for (shape, pair) in shapes.iter().zip(watched.chunks(2)) {
        let title = format!("Spares under a {} load, modelled 380 ms start", shape.name);
        let mut plot = Plot::lines(&title, "seconds", "instances, or logins a second");
        for (pool, moments) in ["adaptive", "fixed"].into_iter().zip(pair) {
            let adapted = |at: f64| !shape.adapting.iter().any(|span| span.contains(&at));
            let [(logins, all), (counted, warm)] =
                [warm_share(moments, |_| true), warm_share(moments, adapted)];
            let spares = mean(moments.iter().map(|moment| moment.spares));
            rows.push(row![
                shape.name,
                pool,
                logins,
                all,
                counted,
                warm,
                spares,
                spares * ENCLAVE_MB
            ]);
            moments.iter().for_each(|moment| plot.point(pool, moment.at, moment.spares));
            if pool == "adaptive" {
                let what = format!("Pool: % of logins warm once adapted, {} load", shape.name);
                report.target(&what, warm, Target::AtLeast(99.0));
            }
        }
        for second in (0..=pair[0].last().unwrap().at as u32).map(f64::from) {
            let logins = shape.within(second..second + 1.0) as f64;
            [second, second + 1.0]
                .into_iter()
                .for_each(|at| plot.point("logins a second", at, logins));
        }
        report.plot(&format!("pool-{}", shape.name), &plot);
    }
    let header = "Load|Pool|All logins|Warm % of all|Once adapted|Warm % of those|Mean spares|Spares' SGX MB";
    report.table("pool", header, &rows);
}

fn stepped(bench: &Bench) -> Shape {
    let (step, grace) = (bench.pick(1.0, 5.0, 60.0), bench.pick(0.5, 2.0, 10.0));
    let rates: &[f64] =
        bench.pick(&[3.0, 6.0], &[2.0, 8.0, 24.0, 2.0], &[2.0, 8.0, 24.0, 8.0, 2.0]);
    let mut shape = Shape { name: "stepped", arrivals: Vec::new(), adapting: Vec::new() };
    let mut random = fastrand::Rng::with_seed(1);
    for (index, &rate) in rates.iter().enumerate() {
        let begin = step * index as f64;
        shape.arrivals.extend((0..(rate * step) as u32).map(|_| begin + random.f64() * step));
        if index == 0 || rate > rates[index - 1] {
            shape.adapting.push(begin..begin + grace);
        }
    }
    shape
}

fn bursty(bench: &Bench) -> Shape {
    let (bursts, size, period) = bench.pick((2, 3, 1.0), (5, 15, 4.0), (30, 25, 10.0));
    let mut random = fastrand::Rng::with_seed(2);
    let mut arrivals = Vec::new();
    for begin in (0..bursts).map(|burst| period * f64::from(burst)) {
        arrivals.extend((0..size).map(|_| begin + period / 4.0 + random.f64() * 0.1));
        arrivals.extend((0..period as u32).map(|_| begin + random.f64() * period));
    }
    Shape { name: "bursty", arrivals, adapting: std::iter::once(0.0..period).collect() }
}

impl Shape {
    fn visits(&self, users: usize) -> Vec<Visit> {
        let mut times: Vec<_> =
            self.arrivals.iter().map(|&at| Duration::from_secs_f64(at)).collect();
        times.sort();
        let work = Work::Customer { interval: Duration::from_secs(1), write_ratio: 0.0 };
        let visit = |(index, at)| Visit { user: index % users, at, stay: Duration::ZERO, work };
        times.into_iter().enumerate().map(visit).collect()
    }

    /// The most logins within one start, with the headroom that an adaptive pool would add. With
    /// this floor, a pool has no reason to grow.
    fn peak(&self) -> usize {
        let most =
            self.arrivals.iter().map(|&at| self.within(at..at + START_SECONDS)).max().unwrap();
        most + most.isqrt()
    }

    fn within(&self, span: Range<f64>) -> usize {
        self.arrivals.iter().filter(|at| span.contains(at)).count()
    }
}

fn watch(site: &Site, visits: &[Visit]) -> Vec<Moment> {
    let look = |at: Duration| {
        let [warm, cold, ready, starting] = site.metrics([
            r#"standby_claims_total{start="warm"}"#,
            r#"standby_claims_total{start="cold"}"#,
            r#"standby_instances{wrapper="wrapper-1",state="ready"}"#,
            r#"standby_instances{wrapper="wrapper-1",state="starting"}"#,
        ]);
        Some(Moment { at: at.as_secs_f64(), warm, cold, spares: ready + starting })
    };
    let (_, mut moments) = site.watch(visits, Duration::from_millis(100), look);
    let end = moments.last().map_or(0.0, |last| last.at) + 0.1;
    moments.extend(look(Duration::from_secs_f64(end)));
    moments
}

/// How many logins came at the moments that are `counted`, and the percentage that were warm.
fn warm_share(moments: &[Moment], counted: impl Fn(f64) -> bool) -> (usize, f64) {
    let (mut warm, mut cold) = (0.0, 0.0);
    for pair in moments.windows(2).filter(|pair| counted(pair[1].at)) {
        warm += pair[1].warm - pair[0].warm;
        cold += pair[1].cold - pair[0].cold;
    }
    ((warm + cold) as usize, 100.0 * warm / (warm + cold))
}
