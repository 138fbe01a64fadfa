//! An authority whose machine goes wrong for a while: `/readyz` says so, and it heals by itself.

use std::fs;

use standby_testkit::{Cluster, Raw, Server, Signal, SmallDisk, http_get, signal, wait_until};

use crate::standby;

pub(crate) const LIBFAKETIME: &str = "/usr/lib/x86_64-linux-gnu/faketime/libfaketimeMT.so.1";

fn is_ready(server: &Server) -> bool {
    http_get(server.admin, "/readyz").is_some()
}

fn spares(cluster: &Cluster) -> Vec<u32> {
    let pool = cluster.wrappers[0].page("/v1/pool");
    let ready = pool["instances"].as_array().unwrap().iter().filter(|it| it["state"] == "ready");
    ready.map(|instance| instance["pid"].as_u64().unwrap() as u32).collect()
}

/// With four spares, and an authority whose clock is off by what the file `clock` says.
fn with_a_clock() -> Cluster {
    assert!(fs::exists(LIBFAKETIME).unwrap(), "install libfaketime");
    let mut cluster = Cluster::start(standby(), &[&["--standby=4"]]);
    set_clock(&cluster, "+0");
    wait_until("a full pool", || spares(&cluster).len() == 4);
    cluster.authority.standby = (cluster.standby.clone())
        .with_env("LD_PRELOAD", LIBFAKETIME)
        .with_env("FAKETIME_TIMESTAMP_FILE", cluster.standby.path("clock").to_str().unwrap())
        .with_env("FAKETIME_NO_CACHE", "1")
        .with_env("FAKETIME_DONT_FAKE_MONOTONIC", "1");
    cluster.authority.restart();
    cluster
}

fn set_clock(cluster: &Cluster, offset: &str) {
    standby_pki::files::write_public(&cluster.standby.path("clock"), offset).unwrap();
}

#[test]
#[ignore = "needs Debian's libfaketime"]
fn after_two_days_ahead_every_spare_and_every_user_enrolled_meanwhile_works_at_the_first_try() {
    let mut cluster = with_a_clock();
    set_clock(&cluster, "+2d");
    // So that it sweeps its leases by that clock.
    cluster.authority.restart();
    let ahead = cluster.authority.metric("standby_authority_time_seconds");
    assert!(ahead > standby_authority::now().as_secs_f64() + 86_400.0);
    let users = ["ana", "bob", "cem", "dee"];
    cluster.add_users(&users);
    let killed = spares(&cluster)[..2].to_vec();
    killed.iter().for_each(|pid| signal(*pid, Signal::KILL));
    wait_until("two new spares", || {
        spares(&cluster).iter().filter(|pid| !killed.contains(pid)).count() == 4
    });

    set_clock(&cluster, "+0");
    let _sessions = users.map(|user| Raw::logged_in(&cluster.profile(user, "meter")));
}

#[test]
#[ignore = "needs Debian's libfaketime"]
fn while_it_is_hours_behind_a_wrapper_is_not_ready_and_says_why() {
    let mut cluster = with_a_clock();
    cluster.add_users(&["bob"]);
    set_clock(&cluster, "-3h");
    spares(&cluster).into_iter().for_each(|pid| signal(pid, Signal::KILL));
    wait_until("the cause", || {
        cluster.wrappers[0].page("/v1/pool")["failure"].to_string().contains("clocks")
    });
    assert!(!is_ready(&cluster.wrappers[0]));

    set_clock(&cluster, "+0");
    cluster.wrappers[0].wait_until_ready();
    Raw::logged_in(&cluster.profile("bob", "meter"));
}

#[test]
#[ignore = "needs root on Linux, to mount a tmpfs"]
fn with_a_full_disk_it_is_not_ready_until_there_is_room() {
    let mut cluster = Cluster::start(standby(), &[&[]]);
    cluster.add_users(&["bob"]);
    let disk = SmallDisk::mount(cluster.standby.path("disk"), "8m");
    assert!(cluster.authority.stop(Signal::TERM).success());
    for name in ["state.db", "state.db-wal"] {
        // The second is there only if the authority left it.
        let _ = fs::copy(cluster.standby.path("keys/authority").join(name), disk.0.join(name));
    }
    cluster.authority.arguments.push("--state=disk/state.db".into());
    cluster.authority.restart();
    cluster.authority.wait_until_ready();

    fs::write(disk.0.join("ballast"), vec![1; 8 << 20]).unwrap_err();
    wait_until("it to notice", || !is_ready(&cluster.authority));
    assert_eq!(cluster.authority.metric("standby_authority_state_up"), 0.0);
    let profile = cluster.profile("bob", "meter");
    wait_until("a login to fail", || Raw::connect(&profile).login(None).status == 503);
    assert!(!is_ready(&cluster.authority));

    fs::remove_file(disk.0.join("ballast")).unwrap();
    cluster.authority.wait_until_ready();
    Raw::logged_in(&profile);
}
