//! The authority's members and the router, each as its slim binary under Gramine.

use std::{fs, process::Command};

use serde_json::Value;
use standby_testkit::{
    Cluster, Group, Outcome, Raw, Server, Signal, cargo, child_of, is_running, own_address, signal,
    slim_member, slim_router, wait_until,
};

use super::build_with;
use crate::{AVERAGE, readings, standby};

fn is_under_gramine(pid: u32) -> bool {
    fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap().contains("libpal")
}

#[test]
#[ignore = "needs Gramine"]
fn signed_members_form_a_group_and_replace_their_leader() {
    let standby = standby();
    Group::init(&standby);
    let built =
        build_with(&standby, "member", &[&format!("--app-command={}", slim_member().display())]);
    assert!(built.succeeded && built.stderr.contains("256 MiB"), "{built:?}");
    let options = ["--launcher=gramine-direct", "--enclave=member"].map(String::from);
    let mut group = Group::blank(standby, [(); 3].map(|()| own_address()), |_| options.to_vec());
    group.owner("group provision").ok();
    group.owner("store start").ok();
    group.serve(&[]);
    group.add_users(&["bob"]);
    let mut bob = Raw::logged_in(&group.profile("bob", "customer"));
    bob.post("/v1/metrics", &readings(0..10, 2.0)).ok();
    let leader = group.pid(group.await_whole());
    assert!(is_under_gramine(leader));
    signal(leader, Signal::KILL);
    wait_until("it to end", || !is_running(leader));
    group.await_whole();
    assert_eq!(bob.get(AVERAGE).ok()["count"], 10);
}

#[test]
#[ignore = "needs Gramine"]
fn a_signed_router_relays_and_drains() {
    let mut cluster = Cluster::start(standby(), &[&[]]);
    cluster.add_users(&["bob"]);
    build_with(
        &cluster.standby,
        "router",
        &[&format!("--app-command={}", slim_router().display())],
    )
    .ok();
    cluster.router.kill();
    let line = format!(
        "router --domain={} --wrapper={} --launcher=gramine-direct --enclave=router",
        Cluster::DOMAIN,
        cluster.wrappers[0].address
    );
    let mut router = Server::start_at(
        &cluster.standby,
        &Vec::from_iter(line.split(' ')),
        cluster.router.address,
    );
    router.wait_until_ready();
    let enclave = child_of(router.pid());
    assert!(is_under_gramine(enclave));
    let mut bob = Raw::logged_in(&cluster.profile("bob", "customer"));
    signal(router.pid(), Signal::TERM);
    wait_until("the drain", || router.log().contains("draining"));
    bob.post("/v1/metrics", &readings(0..10_000, 2.0)).ok();
    bob.logout();
    assert!(router.wait().success() && !is_running(enclave));
}

#[test]
#[ignore = "needs Gramine"]
fn the_routers_own_tests_pass() {
    let line = "test --locked --workspace --test=router --no-run --message-format=json";
    let built = Outcome::of(cargo().args(line.split(' '))).ok();
    let messages = built.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let mut tests = messages.filter(|it| it["target"]["name"] == "router");
    let program = tests.next().unwrap()["executable"].as_str().unwrap().to_owned();
    let manifest = format!(
        r#"libos.entrypoint = "{program}"
loader.argv = ["router", "--test-threads=1"]
loader.log_level = "error"
loader.env.LD_LIBRARY_PATH = "/gramine:{{{{ arch_libdir }}}}"
fs.root.uri = "file:/"
fs.mounts = [{{ path = "/gramine", uri = "file:{{{{ gramine.runtimedir() }}}}" }}]
sgx.allowed_files = ["file:/"]
sys.stack.size = "2M"
sys.fds.limit = 16384"#
    );
    let dir = tempfile::tempdir().unwrap();
    let render = ["-Darch_libdir=/usr/lib/x86_64-linux-gnu", "--no-check", "--string", &manifest];
    let rendered = Outcome::of(Command::new("gramine-manifest").args(render)).ok();
    fs::write(dir.path().join("tests.manifest"), rendered).unwrap();
    let report = Outcome::of(Command::new("gramine-direct").arg("tests").current_dir(&dir)).ok();
    assert!(
        report.contains("test relaying::") && report.contains(" 0 failed; 0 ignored"),
        "{report}"
    );
}
