//! Real Gramine, without SGX.

use std::{fs, process::Command};

use serde_json::{Value, json};
use standby_testkit::{
    Cluster, Outcome, Raw, Standby, is_running, own_address, slim_binary, wait_until,
};

use crate::{AVERAGE, bob, dev, readings, standby};

#[test]
#[ignore = "needs Gramine"]
fn dev_serves_under_gramine_quietly_and_its_instances_die_with_it() {
    let mut dev = dev(&["--launcher=gramine-direct", &app_command()]);
    let mut bob = bob(&dev, "customer");
    bob.post("/v1/metrics", &readings(0..10, 2.0)).ok();
    assert_eq!(bob.get(AVERAGE).ok()["count"], 10);

    let pid = dev.pids("user", "bob")[0];
    assert!(fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap().contains("libpal"));
    let log = dev.server.log();
    assert!(log.contains("simulation mode") && !log.contains("Emulating"), "{log}");
    dev.server.kill();
    wait_until("the instance to end", || !is_running(pid));
}

#[test]
#[ignore = "needs Gramine"]
fn the_largest_batches_fit_in_the_address_space_of_an_enclave() {
    // Ten threads' stacks and frames, and the PAL with its own memory. See docs/gramine.md.
    const SGX_ONLY_KIB: u64 = 6 << 10;
    let dev = dev(&["--launcher=gramine-direct", &app_command()]);
    let mut bob = bob(&dev, "customer");
    // Each falls between the readings of the last, so it changes every page.
    for round in 0..3 {
        let reading = |step: i64| {
            json!({ "timestamp": 1_600_000_000 + step * 900 + round, "duration": 900,
                "power": 1.234_567_890_123, "impedance": 35.234_567_890_123, "tension": 230.123_456_789 })
        };
        bob.post("/v1/metrics", &(0..100_000).map(reading).collect::<Value>()).ok();
    }
    assert_eq!(bob.get(AVERAGE).ok()["count"], 300_000);

    let pid = dev.pids("user", "bob")[0];
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let peak = status.split_once("VmPeak:").unwrap().1.split_whitespace().next().unwrap();
    println!("{peak} KiB were mapped at most");
    assert!(peak.parse::<u64>().unwrap() + SGX_ONLY_KIB < 64 << 10);
}

#[test]
#[ignore = "needs Gramine"]
fn a_measurement_depends_on_the_roots_and_not_on_the_directory_or_the_key() {
    let (here, there) = (standby(), standby());
    here.line("init keys --simulated --domain=standby.test").ok();
    standby_testkit::copy_tree(&here.path("keys/trust"), &there.path("keys/trust"));
    let entry = build(&here, "one").ok();
    assert!(entry.starts_with("{ mrenclave = \""), "{entry}");
    assert_eq!(build(&there, "deeper/two").ok(), entry);
    let manifest = fs::read_to_string(here.path("one/instance.manifest.sgx")).unwrap();
    assert!(!manifest.contains("insecure") && !manifest.contains("file:/"), "{manifest}");

    fs::copy(there.path("keys/trust/authority.pem"), there.path("keys/trust/clients.pem")).unwrap();
    assert_ne!(build(&there, "three").ok(), entry);

    build(&here, "one").fails_with("in the way");
    fs::write(here.path("key.pem"), "not a key").unwrap();
    build(&here, "four").fails_with("cannot sign");
    assert!(!here.path("four").exists());
}

#[test]
#[ignore = "needs Gramine"]
fn a_signed_enclave_finds_its_authority_by_name_and_refuses_a_changed_root() {
    let mut cluster = Cluster::start(standby(), &[&[&app_command()]]);
    cluster.add_users(&["bob"]);
    build(&cluster.standby, "built").ok();
    let name = format!("localhost:{}", own_address().port());
    cluster.authority.arguments.retain(|argument| !argument.starts_with("--listen"));
    cluster
        .authority
        .arguments
        .push(format!("--listen={}", name.replace("localhost", "127.0.0.1")));
    cluster.authority.restart();

    let wrapper = &mut cluster.wrappers[0];
    wrapper
        .arguments
        .retain(|it| !it.starts_with("--app-command") && !it.starts_with("--authority"));
    wrapper.arguments.extend(["--launcher=gramine-direct", "--enclave=built"].map(String::from));
    wrapper.arguments.push(format!("--authority={name}"));
    wrapper.restart();
    wrapper.wait_until_ready();
    cluster.router.restart();
    cluster.router.wait_until_ready();
    Raw::logged_in(&cluster.profile("bob", "meter")).logout();

    let roots = cluster.standby.path("built/trust/clients.pem");
    fs::write(&roots, fs::read_to_string(&roots).unwrap() + "\n").unwrap();
    let wrapper = &mut cluster.wrappers[0];
    wrapper.restart();
    wait_until("Gramine's refusal", || wrapper.log().contains("/trust/clients.pem"));
}

fn app_command() -> String {
    format!("--app-command={}", slim_binary().display())
}

fn build(standby: &Standby, out: &str) -> Outcome {
    let key = standby.path("key.pem");
    if !key.exists() {
        Outcome::of(Command::new("gramine-sgx-gen-private-key").arg(key)).ok();
    }
    let command = ["enclave", "build", "--trust=keys/trust", "--key=key.pem", "--out", out];
    standby.run(&[&command[..], &[&app_command()]].concat())
}
