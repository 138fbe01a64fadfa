//! The first release's real programs beside this one's. `STANDBY_BASELINE` names their directory.

use std::{env, path::PathBuf};

use standby_testkit::{Cluster, Server, Standby, wait_until};

use super::visitor::{Visitor, Writer};
use crate::AVERAGE;

const NEW: &str = env!("CARGO_BIN_EXE_standby");

fn released(program: &str) -> PathBuf {
    PathBuf::from(env::var_os("STANDBY_BASELINE").expect("STANDBY_BASELINE is set")).join(program)
}

/// All of the release, with its meter as a program of its own, and the users ana and bob.
fn old_cluster() -> (Cluster, String) {
    let app = format!("--app-command={}", released("standby-meter").display());
    let options = [&app, "--launcher=native", "--standby=1"];
    let cluster = Cluster::start(Standby::new(released("standby")), &[&options, &options]);
    cluster.add_users(&["ana", "bob"]);
    (cluster, app)
}

fn upgrade(server: &mut Server) {
    server.standby = server.standby.with_binary(NEW);
    server.restart();
    server.wait_until_ready();
}

/// From now on the owner's commands are this release's. Returns the old program.
fn upgrade_the_command(cluster: &mut Cluster) -> Standby {
    let new = cluster.standby.with_binary(NEW);
    std::mem::replace(&mut cluster.standby, new)
}

fn user(cluster: &Cluster, name: &str) -> Visitor {
    Visitor::new(cluster.profile(name, "customer"))
}

#[test]
#[ignore = "needs the first release's programs in STANDBY_BASELINE"]
fn an_application_on_the_released_runtime_lives_through_an_upgrade_a_restore_and_an_erasure() {
    let (mut cluster, _) = old_cluster();
    let writer = Writer::start(cluster.profile("bob", "meter"));
    let mut ana = user(&cluster, "ana");
    ana.write(0..3000, 1.0);
    cluster.owner("store backup saved --store=store").ok();
    // It leaves a copy of every head, and blobs of an older epoch.
    cluster.owner("store restore saved --store=store --yes --store-lost").ok();
    writer.progress();
    writer.stop();
    user(&cluster, "bob").write(0..1000, 1.0);
    ana.write(3000..3001, 1.0);

    upgrade(&mut cluster.router);
    let (before, writer) =
        (user(&cluster, "bob").average().0, Writer::start(cluster.profile("bob", "meter")));
    upgrade(&mut cluster.authority);
    for wrapper in &mut cluster.wrappers {
        writer.progress();
        upgrade(wrapper);
    }
    let old = upgrade_the_command(&mut cluster);
    let order = |line: &str| cluster.owner(&format!("{line} --store=store"));
    order("store upgrade").ok();
    order("store backup saved").ok();
    writer.progress();

    let listed = order("store list saved --json").json();
    let first = listed["backups"][0]["id"].as_str().unwrap();
    order(&format!("store restore saved --user=ana --backup={first} --yes")).ok();
    assert_eq!(ana.average().0, 3000);
    ana.write(0..3005, 1.0);
    order("store undo --yes").ok();
    assert!(!order("store collect --grace=0s --yes").ok().contains("Old heads dropped: 0"));
    assert_eq!(ana.average().0, 3001);
    let written = writer.stop();
    assert_eq!(user(&cluster, "bob").average().0, written.max(before));
    order("store check").ok();

    let authority = cluster.authority.address;
    for line in ["store backup saved", "store recover --yes", "user erase ana --yes"] {
        let line = format!("{line} --store=store --dir=keys --authority={authority}");
        old.line(&line).fails_with("newer standby");
    }
    assert_eq!(ana.persist("DELETE", "/v1/account", "").status, 204);
    let home = cluster.standby.path("store/meter/ana");
    wait_until("her blobs to go", || super::blobs_under(&home).is_empty());
    cluster.owner("user reopen ana").ok();
    ana.write(0..7, 1.0);
    assert_eq!(ana.average().0, 7);
}

#[test]
#[ignore = "needs the first release's programs in STANDBY_BASELINE"]
fn old_and_new_instances_take_turns_and_an_old_wrapper_never_gets_a_restored_account() {
    let (mut cluster, app) = old_cluster();
    upgrade(&mut cluster.authority);
    upgrade_the_command(&mut cluster);
    let entry = cluster.measure(&[]);
    cluster.edit_policy("enclaves = [", &format!("enclaves = [{entry}, "));
    cluster.wrappers[1].arguments.retain(|argument| *argument != app);
    upgrade(&mut cluster.wrappers[1]);
    let routers = [0, 1].map(|at| cluster.start_router(&[cluster.wrappers[at].address]));
    let via = |at: usize, name: &str| {
        let mut profile = cluster.profile(name, "customer");
        profile.settings_mut().address = routers[at].address.to_string();
        Visitor::new(profile)
    };
    let take_turns = |name: &str, from: i64| {
        for turn in from..from + 4 {
            let mut visitor = via(turn as usize % 2, name);
            assert_eq!(visitor.average().0, turn * 500);
            visitor.write(turn * 500..turn * 500 + 500, 1.0);
            visitor.leave();
        }
    };
    let order = |line: &str| cluster.owner(&format!("{line} --store=store"));
    take_turns("ana", 0);
    take_turns("bob", 0);
    order("store backup saved").ok();
    order("store restore saved --user=ana --yes").fails_with("standby store upgrade");

    order("store upgrade").ok();
    take_turns("bob", 4);
    take_turns("ana", 4);
    order("store restore saved --user=ana --yes").ok();
    let refusal = via(0, "ana").attempt("GET", AVERAGE, "");
    assert!(refusal.as_ref().is_none_or(|it| it.status == 503), "{refusal:?}");
    assert_eq!(via(1, "ana").average().0, 2000);
    take_turns("bob", 8);

    let typo = cluster.owner("user revoke bbo");
    assert!(typo.succeeded && typo.stderr.contains("check the spelling"), "{typo:?}");
    let listed = order("user list --json").json();
    assert_eq!(listed["users"][1]["name"], "bob");
    assert!(listed["users"][1]["bytes"].as_u64() > Some(100_000), "{listed}");
}
