//! Real Gramine, without SGX.

mod own_servers;

use std::{fs, path::PathBuf, process::Command};

use standby_testkit::{
    Cluster, Outcome, Raw, Server, Standby, files_under, is_running, own_address, slim_binary,
    wait_until,
};

use crate::{
    AVERAGE, bob, dev,
    memory::{Capped, load_sql, load_the_meter},
    readings, standby,
};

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

/// Eleven threads' stacks and frames, and the PAL with its own memory. See docs/gramine.md.
const SGX_ONLY: u64 = 6500 << 10;

#[test]
#[ignore = "needs Gramine"]
fn the_meter_fits_in_64_mb_under_every_load_at_once() {
    let dev = dev(&["--launcher=gramine-direct", &app_command()]);
    let bob = Capped::start(&dev);
    bob.cap((64 << 20) - SGX_ONLY);
    load_the_meter(bob);
}

#[test]
#[ignore = "needs Gramine"]
fn sql_fits_in_128_mb_under_every_load_at_once() {
    let dev =
        dev(&["--launcher=gramine-direct", &format!("--app-command={}", slim_sql().display())]);
    let bob = Capped::start(&dev);
    bob.cap((128 << 20) - SGX_ONLY);
    load_sql(bob);
}

#[test]
#[ignore = "needs Gramine"]
fn an_enclave_has_its_applications_size_unless_another_is_given() {
    let standby = standby();
    standby.line("init keys --simulated --domain=standby.test").ok();
    let sql = format!("--app-command={}", slim_sql().display());
    for (out, options, size, is_warned) in [
        ("meter", &[&*app_command()][..], "64M", false),
        ("sql", &[&sql], "128M", false),
        ("large", &[&sql, "--enclave-size=1G"], "1024M", false),
        ("small", &[&sql, "--enclave-size=64M"], "64M", true),
    ] {
        let outcome = build_with(&standby, out, options);
        assert_eq!(outcome.stderr.contains("warning"), is_warned, "{outcome:?}");
        let manifest = fs::read_to_string(standby.path(out).join("instance.manifest.sgx")).unwrap();
        assert!(manifest.contains(&format!("enclave_size = \"{size}\"")), "{manifest}");
    }
    let wrapper = "wrapper --authority=127.0.0.1:1 --trust=keys/trust --store=store --epc-mib=64 \
                   --simulate=keys/simulator/quoter --launcher=gramine-direct --enclave=sql";
    let wrapper = Server::start(&standby, &wrapper.split(' ').collect::<Vec<_>>());
    assert!(wrapper.log().contains("sgx.enclaveMiB=128"));
}

#[test]
#[ignore = "needs Gramine"]
fn one_altered_byte_of_the_program_or_a_library_changes_the_measurement_or_stops_it() {
    let standby = standby();
    standby.line("init keys --simulated --domain=standby.test").ok();
    let entry = build(&standby, "built").ok();
    let mut files = files_under(&standby.path("built/lib"));
    files.push(standby.path("built/app"));
    let wrapper = "wrapper --authority=127.0.0.1:1 --trust=keys/trust --store=store \
                   --simulate=keys/simulator/quoter --launcher=gramine-direct --enclave=built";
    for file in files {
        let good = fs::read(&file).unwrap();
        let mut altered = good.clone();
        altered[good.len() / 2] ^= 1;
        fs::write(&file, altered).unwrap();
        let wrapper = Server::start(&standby, &wrapper.split(' ').collect::<Vec<_>>());
        let refusal =
            format!("/{} is not the file that was measured", file.file_name().unwrap().display());
        wait_until(&refusal, || wrapper.log().contains(&refusal));
        let router = Server::start(
            &standby,
            &["router", "--domain=standby.test", &format!("--wrapper={}", wrapper.address)],
        );
        wait_until("the status to say why", || {
            router.page("/v1/status").to_string().contains("not those that were measured")
        });
        fs::write(&file, good).unwrap();
    }

    // A byte after its end, so that it still runs.
    fs::copy(slim_binary(), standby.path("longer")).unwrap();
    Outcome::of(Command::new("truncate").args(["--size=+1"]).arg(standby.path("longer"))).ok();
    assert_ne!(build_with(&standby, "other", &["--app-command=longer"]).ok(), entry);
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

fn slim_sql() -> PathBuf {
    standby_testkit::build("standby-sql-server", "enclave")
}

fn build(standby: &Standby, out: &str) -> Outcome {
    build_with(standby, out, &[&app_command()])
}

pub(crate) fn build_with(standby: &Standby, out: &str, options: &[&str]) -> Outcome {
    let key = standby.path("key.pem");
    if !key.exists() {
        Outcome::of(Command::new("gramine-sgx-gen-private-key").arg(key)).ok();
    }
    let command = ["enclave", "build", "--trust=keys/trust", "--key=key.pem", "--out", out];
    standby.run(&[&command, options].concat())
}
