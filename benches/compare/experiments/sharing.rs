//! What sharing adds to a push, and how many households one service takes in.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use standby_testkit::{Cluster, Raw, StandIn, Standby, wait_until};

use crate::{
    bench::{Bench, median},
    estimate::Estimate,
    process,
    report::{Report, Target},
    site::{Site, Start, side_by_side},
};

/// 2024-01-28T00:00Z, so that the month which is billed is nearly whole.
const BEGINNING: i64 = 1_706_400_000;
const HOUR: i64 = 3600;
const HISTORY_HOURS: i64 = 27 * 24;
/// A little more than a pool waits before it replaces a spare.
const REPLACEMENT_DELAY: Duration = Duration::from_millis(30);
const TARIFF: &str =
    "timezone = 'Europe/Paris'\nprice = 0.27\n[[rates]]\nfrom = '22:00'\nto = '06:00'\nprice = 0.2";
const CONTENDERS: [(&str, &[&str]); 4] = [
    ("nothing", &[]),
    ("nothing, as a control", &[]),
    ("billing", &["billing"]),
    ("all three", &["billing", "totals", "alarms"]),
];

pub(super) fn run(bench: &Bench, report: &mut Report) {
    report.section(
        "Sharing",
        "Meters take turns to log in, push an hour of 15-second readings and log out, near the end of \
         a month with two prices a day. A delivery follows the logout, and the next meter waits for it.",
    );
    let starts = Start::available().into_iter().filter(|start| *start != Start::Modelled);
    let rows = Vec::from_iter(starts.flat_map(|start| pushes(bench, report, start)));
    report.table(
        "sharing",
        "Start|Shares|Pushes|Session p50 ms|Its write p50 ms|CPU ms, with the delivery",
        &rows,
    );
    intake(bench, report);
}

fn pushes(bench: &Bench, report: &mut Report, start: Start) -> Vec<Vec<String>> {
    // A month has room for only so many more hours.
    let runs = Vec::from_iter((0..bench.pick(1, 1, 4)).map(|_| measure(bench, start)));
    let times = [0, 1, 2, 3].map(|at| Vec::from_iter(runs.iter().flat_map(|run| run[at].clone())));
    let rounds = times[0].len();
    let of = |household: usize, figure: usize| median(times[household].iter().map(|it| it[figure]));
    let sessions = [0, 1, 2, 3].map(|household| of(household, 0));
    for (name, household) in [("billing", 2), ("all three services", 3)] {
        let ratio = Estimate::of(&Vec::from_iter(0..rounds), |drawn| {
            let session = |of: usize| median(drawn.iter().map(|round| times[of][**round][0]));
            session(household) / session(0)
        });
        let what =
            format!("A push that shares with {name} against one that does not, {}", start.name());
        report.target(&what, ratio, Target::AtMost(1.1));
    }
    let row =
        |(at, (name, _))| row![start.name(), name, rounds, sessions[at], of(at, 1), of(at, 2)];
    CONTENDERS.into_iter().enumerate().map(row).collect()
}

/// For each household and round, the milliseconds of the session, of its write, and of CPU.
fn measure(bench: &Bench, start: Start) -> [Vec<[f64; 3]>; 4] {
    let (site, rounds) =
        (Site::start(bench, start, CONTENDERS.len(), "--standby=2"), bench.pick(2, 60, 90));
    let run = |line: String| site.dev.standby.line(&line);
    let kinds = CONTENDERS[3].1;
    kinds.iter().for_each(|kind| drop(run(format!("service add {kind} --kind={kind}")).ok()));
    // A service with many households never leaves.
    let _utilities =
        Vec::from_iter(kinds.iter().map(|kind| Raw::logged_in(&site.dev.profile(kind, "utility"))));
    std::fs::write(site.dev.standby.path("tariff.toml"), TARIFF).unwrap();
    run("tariff set tariff.toml --profile=.standby/users/billing/utility".into()).ok();
    let is_resting =
        |it: &Value| it["state"] == "ready" || kinds.iter().any(|kind| it["user"] == *kind);
    let push = |household, readings: &Value| {
        let (profile, body) =
            (site.dev.profile(&Site::user(household), "meter"), readings.to_string());
        let (cpu, began) = (site.cpu(), Instant::now());
        let mut meter = Raw::logged_in(&profile);
        let logged_in = began.elapsed();
        meter.request("POST", "/v1/metrics", body.as_bytes()).unwrap().ok();
        let written = began.elapsed();
        meter.logout();
        let took = began.elapsed();
        // The delivery, and the start of the spare that takes this one's place.
        sleep(REPLACEMENT_DELAY);
        wait_until("the pool to rest", || site.dev.instances().iter().all(is_resting));
        [took.as_secs_f64(), (written - logged_in).as_secs_f64(), site.cpu() - cpu]
            .map(|it| it * 1e3)
    };
    for (household, (_, services)) in CONTENDERS.into_iter().enumerate() {
        push(household, &readings(BEGINNING - HISTORY_HOURS * HOUR, HISTORY_HOURS, 900));
        let profile = format!("--profile=.standby/users/{}/customer", Site::user(household));
        run(format!("alarm add power above 5 {profile}")).ok();
        services.iter().for_each(|service| {
            drop(run(format!("share add {service} --from=2024 {profile}")).ok())
        });
    }
    let mut times = CONTENDERS.map(|_| Vec::new());
    for round in 0..rounds {
        for household in (0..times.len()).map(|turn| (turn + round as usize) % CONTENDERS.len()) {
            times[household].push(push(household, &readings(BEGINNING + round * HOUR, 1, 15)));
        }
    }
    let billed =
        run("service report --json --profile=.standby/users/billing/utility".into()).json();
    let is_right = |row: &Value| {
        row["energy"] == (HISTORY_HOURS + rounds) as f64 * 2.0 && row["cost"].is_f64()
    };
    assert_eq!(
        billed["rows"].as_array().unwrap().iter().filter(|row| is_right(row)).count(),
        2,
        "{billed}"
    );
    times
}

fn readings(from: i64, hours: i64, seconds: i64) -> Value {
    let times = (from..from + hours * HOUR).step_by(seconds as usize);
    times.map(|time| json!({ "timestamp": time, "duration": seconds, "power": 2.0, "tension": 230.0 })).collect()
}

fn intake(bench: &Bench, report: &mut Report) {
    let (at_once, each, length) =
        (bench.pick(2, 16, 16), bench.pick(2, 16, 16), bench.seconds(0.2, 2., 30.));
    report.say(&format!(
        "**Stand-ins** for {} households' instances then call one real billing service, {at_once} at a time. \
         Each call gets a certificate from the authority, makes a new connection through the router, \
         and delivers a bill durably.",
        at_once * each
    ));
    let app = format!("--app-command={}", bench.build.slim.display());
    let cluster = Cluster::start(Standby::new(&bench.build.standby), &[&[&app]]);
    let users = Vec::from_iter((0..at_once * each).map(Site::user));
    cluster.add_users(&Vec::from_iter(users.iter().map(String::as_str)));
    StandIn::allow_as_meters(&cluster);
    cluster.add_service("bills", "--kind=billing");
    let service = cluster.profile("bills", "utility");
    let mut utility = Raw::logged_in(&service);
    let groups = side_by_side(users.chunks(each), |users| {
        Vec::from_iter(users.iter().map(|user| StandIn::bound(&cluster, "meter", user)))
    });
    let pool = cluster.wrappers[0].page("/v1/pool");
    let own = pool["instances"]
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["user"] == "bills")
        .unwrap()["pid"]
        .as_u64();
    let cpu = || [own.unwrap() as u32, cluster.authority.pid()].map(process::cpu);

    let (before, began) = (cpu(), Instant::now());
    let calls = side_by_side(groups, |mut households| {
        let mut round = 0;
        while round == 0 || began.elapsed() < length {
            round += 1;
            for household in &mut households {
                let pass = household.pass("bills").unwrap();
                let bill = json!({ "period": "2024-01", "first": BEGINNING, "last": BEGINNING, "drawn": round, "exported": 0 });
                let message = json!({ "from": BEGINNING, "to": BEGINNING + 1, "periods": [bill] });
                let parcel = json!({ "charter": pass.charter.digest(), "stream": [1, 1], "messages": [[round, message]], "cursors": { "tariff": 0 } });
                // As long as a real one, which is padded.
                let parcel = format!("{:20608}", parcel.to_string());
                let answer = household.dial(&pass, &service).request(
                    "POST",
                    "/v1/standby/bus",
                    parcel.as_bytes(),
                );
                assert_eq!(answer.unwrap().ok()["applied"], round);
            }
        }
        round * each
    });
    let (calls, took, after) = (calls.iter().sum::<usize>() as f64, began.elapsed(), cpu());
    let rows = utility.get("/v1/report").ok()["rows"].take();
    assert_eq!(
        rows.as_array().unwrap().iter().map(|row| row["drawn"].as_f64().unwrap()).sum::<f64>(),
        calls
    );
    let (rate, [service, authority]) =
        (calls / took.as_secs_f64(), [0, 1].map(|at| (after[at] - before[at]) * 1e3 / calls));
    report.table(
        "intake",
        "Calls|Households a second|Service's CPU ms|Authority's CPU ms",
        &[row![calls as usize, rate, service, authority]],
    );
    report.target(
        "Households that one service takes in a second, from stand-ins",
        rate,
        Target::AtLeast(300.0),
    );
}
