//! `standby load` while every part is killed at random, and the owner gives every order.
//! `STANDBY_SOAK` sets the length in seconds.
//!
//! The meters share with a billing service, which is restored from a backup as they go.
//!
//! A process that is restarted hides its leaks. So one router and one wrapper are never killed, and
//! the authority only in the first third.

mod counters;

use std::{
    fs, thread,
    time::{Duration, Instant},
};

use standby_testkit::{
    Cluster, Server, Signal, Standby, copy_tree, files_under, signal, wait_for, wait_until,
};

use crate::{background::Background, standby, storage::owner_at_work::Owner};

const TUNABLES: &str = "GLIBC_TUNABLES";
const USERS: usize = 24;
const MAX_PAUSE_MS: u64 = 4_000;
/// Below this many seconds the servers are still warming up, and their memory says nothing.
const LONG_ENOUGH: u64 = 600;
const LEVELS: [&str; 9] = [
    "router's kB",
    "wrapper's kB",
    "authority's kB",
    "router's descriptors",
    "wrapper's descriptors",
    "authority's descriptors",
    "leases",
    "stored kB of a customer",
    "stored kB of a meter, for each minute so far",
];

#[test]
#[ignore = "needs Linux, and a minute or more"]
fn random_kills_lose_no_acknowledged_write_and_leak_nothing() {
    let seconds = seconds();
    let tunables = std::env::var(TUNABLES).unwrap_or_else(|_| the_charts_tunables());
    let mut cluster = Cluster::start(standby().with_env(TUNABLES, &tunables), &[&[], &[]]);
    // So that the leases of a killed wrapper's instances are gone within the run.
    cluster.edit_policy("platform =", "lease_seconds = 20\nplatform =");
    let addresses: Vec<_> = cluster.wrappers.iter().map(|wrapper| wrapper.address).collect();
    let spared_router = cluster.start_router(&addresses);
    let loads = [
        // Their alarms come round again after eight minutes, and their data then stops growing.
        ("customers", "--session=6s --interval=200ms --write-ratio=0.9"),
        ("meters", "--interval=5s --share=bills"),
    ];
    loads.iter().for_each(|(role, _)| enrol(&cluster, role, &spared_router));
    cluster.add_service("bills", "--kind=billing");
    let mut loads = loads.map(|(role, options)| {
        let line = format!("load {role} --as={role} --duration={seconds}s {options}");
        Background::start(&cluster.standby, &line)
    });
    loads.iter().for_each(|load| drop(load.says("Running")));

    let mut owner = Owner::new(&cluster, &spared_router);
    let (length, began) = (Duration::from_secs(seconds), Instant::now());
    let owner = thread::spawn(move || {
        (0..).take_while(|_| began.elapsed() < length).map(|_| owner.round()).count()
    });
    let households = cluster.standby.clone();
    let confirming = thread::spawn(move || {
        for index in (0..USERS).cycle().take_while(|_| began.elapsed() < length) {
            confirm_share(&households, &format!("meters-{index}"));
        }
    });
    let (mut random, mut kills, mut levels) = (fastrand::Rng::with_seed(1), [0; 4], Vec::new());
    while began.elapsed() < length {
        thread::sleep(Duration::from_millis(random.u64(..MAX_PAUSE_MS)));
        levels.push(measure(&cluster, &spared_router, began.elapsed()));
        let parts = if began.elapsed() < length / 3 { 4 } else { 3 };
        // Each part at least once, however short the run.
        let part = (0..4).rev().find(|part| kills[*part] == 0).unwrap_or(random.usize(..parts));
        match part {
            0 => kill_an_instance(&cluster.wrappers[random.usize(..2)], &mut random),
            1 => cluster.router.restart(),
            2 => cluster.wrappers[1].restart(),
            _ => cluster.authority.restart(),
        }
        kills[part] += 1;
    }
    println!("Kills of instances, the router, the wrapper and the authority: {kills:?}");
    println!("Rounds of the owner's orders: {}", owner.join().unwrap());
    confirming.join().unwrap();
    for load in &mut loads {
        // Removing the alarms of a long run takes longer than any one wait may.
        while load.is_running() {
            thread::sleep(Duration::from_millis(100));
        }
        assert!(load.finish());
        println!("{}", load.says("every acknowledged write was read back"));
    }
    check_bills(&cluster);
    wait_until("every lease to be an instance's", || {
        leases(&cluster) == cluster.wrappers.iter().flat_map(instances).count()
    });

    let sixths: Vec<_> = levels.chunks(levels.len().div_ceil(6)).collect();
    let mut rose = Vec::new();
    for (index, name) in LEVELS.into_iter().enumerate() {
        let median = |part: &&[[u64; LEVELS.len()]]| {
            let mut values: Vec<_> = part.iter().map(|level| level[index]).collect();
            values.sort_unstable();
            values[values.len() / 2]
        };
        let medians: Vec<_> = sixths.iter().map(median).collect();
        println!("{name}, the median of each sixth: {medians:?}");
        if seconds >= LONG_ENOUGH && medians[5] as f64 > 1.25 * medians[3] as f64 {
            rose.push(name);
        }
    }
    assert!(rose.is_empty(), "these rose: {rose:?}");
}

fn seconds() -> u64 {
    std::env::var("STANDBY_SOAK").map_or(40, |text| text.parse().unwrap())
}

/// Each of the owner's recoveries pauses it. The router may be down, and the next turn then does it.
fn confirm_share(standby: &Standby, user: &str) {
    let run = |line| standby.line(&format!("{line} --profile=users/{user}/customer"));
    if run("share list").stdout.contains("unconfirmed") {
        run("share add bills");
    }
}

/// After one more login, each meter's bills add up to what its own instance says.
fn check_bills(cluster: &Cluster) {
    let energy = |rows: Vec<&serde_json::Value>| {
        rows.iter().filter_map(|row| row["energy"].as_f64()).sum::<f64>()
    };
    for user in (0..USERS).map(|index| format!("meters-{index}")) {
        confirm_share(&cluster.standby, &user);
        let run = |line| {
            cluster.standby.line(&format!("{line} --json --profile=users/{user}/customer")).json()
        };
        assert_eq!(run("share list")["shares"][0]["waiting"], 0);
        let own = energy(run("average --by=month").as_array().unwrap().iter().collect());
        let report =
            cluster.standby.line("service report --json --profile=users/bills/utility").json();
        let billed = energy(
            report["rows"].as_array().unwrap().iter().filter(|row| row["user"] == *user).collect(),
        );
        assert!(own > 0.0 && (billed / own - 1.0).abs() < 1e-9, "{user}: {billed} against {own}");
    }
}

fn the_charts_tunables() -> String {
    let chart = fs::read_to_string("../../manifests/standby/templates/_pod.tpl").unwrap();
    chart.split_once(TUNABLES).unwrap().1.split('"').nth(1).unwrap().to_owned()
}

/// Puts users in the directory `group`. Every other one uses `router` and not the cluster's.
fn enrol(cluster: &Cluster, group: &str, router: &Server) {
    let names: Vec<_> = (0..USERS).map(|index| format!("{group}-{index}")).collect();
    cluster.add_users(&names.iter().map(String::as_str).collect::<Vec<_>>());
    for (index, name) in names.iter().enumerate() {
        let home = cluster.standby.path(group).join(name);
        copy_tree(&cluster.standby.path("users").join(name), &home);
        for role in ["customer", "meter"].into_iter().filter(|_| index % 2 == 0) {
            let file = home.join(role).join("profile.toml");
            let [old, new] = [cluster.router.address, router.address].map(|it| it.to_string());
            fs::write(&file, fs::read_to_string(&file).unwrap().replace(&old, &new)).unwrap();
        }
    }
}

/// In the order of [`LEVELS`].
fn measure(cluster: &Cluster, router: &Server, elapsed: Duration) -> [u64; LEVELS.len()] {
    let servers = [router, &cluster.wrappers[0], &cluster.authority].map(Server::pid);
    let [a, b, c] = servers.map(|pid| {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
        let heap = status.split_once("RssAnon:").unwrap().1.split_whitespace().next();
        heap.unwrap().parse().unwrap()
    });
    let [d, e, f] =
        servers.map(|pid| fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count() as u64);
    let [customer, meter] = ["customers", "meters"].map(|group| {
        let home = |index| cluster.standby.path(format!("store/meter/{group}-{index}"));
        let files = (0..USERS).flat_map(|index| files_under(&home(index)));
        files.flat_map(fs::metadata).map(|file| file.len()).sum::<u64>() / 1024 / USERS as u64
    });
    [a, b, c, d, e, f, leases(cluster) as u64, customer, meter * 60 / elapsed.as_secs().max(1)]
}

fn leases(cluster: &Cluster) -> usize {
    cluster.owner("lease list --json").json().as_array().unwrap().len()
}

fn instances(wrapper: &Server) -> Vec<u32> {
    let pool = wrapper.page("/v1/pool");
    pool["instances"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["pid"].as_u64().unwrap() as u32)
        .collect()
}

fn kill_an_instance(wrapper: &Server, random: &mut fastrand::Rng) {
    signal(wait_for("an instance", || random.choice(instances(wrapper))), Signal::KILL);
}
