//! The router beside HAProxy and nginx, one worker each, in front of the same stand-in instances.

mod backend;
mod bare;
mod contenders;
mod manager;
mod traffic;

pub(crate) use self::bare::relay as bare_relay;
use self::{backend::Backend, contenders::*};
use crate::{
    bench::{Bench, median},
    cell::Cell,
    estimate::Estimate,
    plot::Plot,
    process,
    report::{Report, Target},
};

pub(super) fn run(bench: &Bench, report: &mut Report) {
    report.section(
        "The router beside HAProxy and nginx",
        "One worker each. Clients send real ClientHellos and then plain bytes, which **stand-ins** \
         for the instances and their wrapper answer. The CPU is the proxy's own, so it leaves out \
         the manager that the Lua action asks. The bare relay is the floor: it passes bytes on, \
         and parses, routes and times nothing. Each figure is the median of interleaved rounds.",
    );
    // On a thread of its own, so that no wake-up between the runtime's threads is in the way.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let backend = bench.runtime.block_on(Backend::start());
    let idle = bench.pick(100, 5_000, 5_000);
    let idle = if bench.may_open(idle * 2 + 1_000) { idle } else { 0 };
    let (proxies, missing) = Proxy::start_all(bench, &backend, idle);
    let hellos: Vec<_> = backend::residents().map(|user| traffic::hello(&user)).collect();
    let cost = |proxy: &Proxy, work: &dyn Fn()| {
        let before = process::live_threads_cpu(proxy.pid());
        work();
        process::live_threads_cpu(proxy.pid()) - before
    };

    // First, while no proxy has freed memory that it could use again.
    let memory = proxies.iter().map(|proxy| {
        runtime.block_on(traffic::connections(proxy.address, &hellos[..8]));
        let before = process::anonymous(proxy.pid());
        let _open = runtime.block_on(traffic::hold(proxy.address, &hellos, idle));
        (process::anonymous(proxy.pid()) - before) / idle as f64
    });
    let memory: Vec<_> = memory.collect();

    let (count, trips, mebibytes) =
        bench.pick((32, 80, 4), (300, 2_000, 128), (2_000, 20_000, 1_024));
    let (running, hello): (Vec<_>, _) =
        (hellos.iter().cycle().take(count).cloned().collect(), &hellos[0]);
    // The cost in each of `rounds`, in which the proxies take turns in a new order each time.
    let compare = |rounds: usize, work: &dyn Fn(&Proxy) -> f64| {
        let (mut order, mut costs): (Vec<_>, _) =
            ((0..proxies.len()).collect(), vec![Vec::new(); proxies.len()]);
        for _ in 0..rounds {
            fastrand::shuffle(&mut order);
            order.iter().for_each(|&index| costs[index].push(work(&proxies[index])));
        }
        costs
    };
    let connect = |proxy: &Proxy, hellos: &[Vec<u8>]| {
        cost(proxy, &|| runtime.block_on(traffic::connections(proxy.address, hellos))) * 1e6
            / count as f64
    };
    let (rounds, before) = (bench.pick(1, 21, 41), backend.manager.cpu());
    let connection = compare(rounds, &|proxy| connect(proxy, &running));
    let manager = (backend.manager.cpu() - before) * 1e6 / (rounds * count) as f64;
    let trip = compare(bench.pick(1, 13, 41), &|proxy| {
        cost(proxy, &|| runtime.block_on(traffic::round_trips(proxy.address, hello, trips))) * 1e6
            / trips as f64
    });
    let gibibyte = compare(bench.pick(1, 11, 15), &|proxy| match proxy.name {
        BARE => f64::NAN,
        _ => {
            cost(proxy, &|| runtime.block_on(traffic::bulk(proxy.address, hello, mebibytes)))
                * 1e3
                * 1024.0
                / mebibytes as f64
        }
    });
    let claims = (0..bench.pick(1, 5, 15)).map(|round| {
        let hello = |user| traffic::hello(&format!("new-{round}-{user}"));
        connect(&proxies[0], &(0..count).map(hello).collect::<Vec<_>>())
    });
    let claims: Vec<_> = claims.collect();

    let finite = |figure: f64| if figure.is_finite() { figure } else { f64::NAN };
    let costs = [connection, trip, gibibyte];
    let figures = Vec::from_iter((0..proxies.len()).map(|it| {
        let [connection, trip, gibibyte] = costs.each_ref().map(|all| median(all[it].clone()));
        [connection, trip, gibibyte, finite(memory[it])]
    }));
    let mut plot = Plot::bars("CPU of each proxy, one worker", "times the router's");
    let mut rows = Vec::new();
    for (proxy, its) in proxies.iter().zip(&figures) {
        rows.push(row![proxy.name, proxy.version, its[0], its[1], its[2], its[3]]);
        for (index, group) in ["a connection", "a round trip", "a GiB"].into_iter().enumerate() {
            // It would dwarf the others.
            if !its[index].is_nan() && proxy.name != ENCLAVE {
                plot.bar(proxy.name, group, its[index] / figures[0][index]);
            }
        }
    }
    let header = "Proxy|Version|CPU µs a connection|CPU µs a 64-byte round trip|CPU ms a GiB|Bytes an idle connection";
    report.table("proxies", header, &rows);
    let place = |name| proxies.iter().position(|it| it.name == name);
    let of = |name| place(name).map_or(f64::NAN, |it| figures[it][0]);
    report.say(&format!(
        "The Lua action's manager spends another {} µs on a connection. Without it, HAProxy with Lua \
         costs {} times the floor.",
        manager.text(),
        (of(LUA) / of(BARE)).text()
    ));
    report.say("A session's first connection also claims an instance from the wrapper.");
    let header = "Router's CPU µs, first connection with its claim|Later connections";
    report.table("first-connection", header, &[row![median(claims), figures[0][0]]]);
    let router = Proxy::router(bench, &backend, 2);
    let before = process::cpu_by_thread(router.pid());
    runtime.block_on(traffic::connections(router.address, &running));
    runtime.block_on(traffic::round_trips(router.address, &hellos[0], trips));
    let after = process::cpu_by_thread(router.pid());
    let spent: Vec<_> =
        after.iter().map(|(id, now)| now - before.get(id).unwrap_or(&0.0)).collect();
    let busiest = spent.iter().copied().fold(f64::NAN, f64::max) / spent.iter().sum::<f64>();
    report.say("With more threads, one accepts and deals the connections out to all.");
    report.table(
        "router-threads",
        "Threads|Busiest thread's % of the CPU",
        &[row![2, 100.0 * busiest]],
    );
    report.plot("proxies", &plot);
    missing.iter().for_each(|(name, why)| report.skipped(name, why));
    if idle == 0 {
        report.skipped("idle connections", "`ulimit -Hn` is too low");
    }

    // `figure` is given the router's cost and the peer's.
    let against = |name, kind: usize, figure: &dyn Fn(f64, f64) -> f64| {
        Estimate::of(&Vec::from_iter(0..costs[kind][0].len()), |drawn| {
            let cost = |of: usize| median(drawn.iter().map(|round| costs[kind][of][**round]));
            place(name).map_or(f64::NAN, |peer| figure(cost(0), cost(peer)))
        })
    };
    let (less, times) =
        (|ours: f64, theirs: f64| theirs / ours, |ours: f64, theirs: f64| ours / theirs);
    for (what, measured, target) in [
        (
            "CPU a connection, times less than HAProxy with Lua and its manager",
            against(LUA, 0, &|ours, theirs| less(ours, theirs + manager)),
            Target::AtLeast(2.5),
        ),
        ("the same, not counting the manager", against(LUA, 0, &less), Target::AtLeast(2.5)),
        (
            "CPU a connection, times less than HAProxy with a map",
            against(MAP, 0, &less),
            Target::AtLeast(1.3),
        ),
        ("CPU a round trip, times nginx's", against(NGINX, 1, &times), Target::AtMost(1.0)),
        (
            "CPU a GiB, times HAProxy's with splice forced",
            against(SPLICE, 2, &times),
            Target::AtMost(1.15),
        ),
        ("bytes an idle connection, at 5,000", figures[0][3].into(), Target::AtMost(256.0)),
    ] {
        report.target(&format!("Router: {what}"), measured, target);
    }
}
