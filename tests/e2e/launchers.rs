//! Choosing a launcher, where Gramine need not be installed.

use std::path::Path;

use serde_json::Value;
use standby_testkit::{Outcome, files_under};

use crate::standby;

const WRAPPER: &str = "wrapper --authority=127.0.0.1:1 --trust=trust --store=store";

#[test]
fn a_launcher_that_cannot_work_is_refused_in_one_line_before_anything_is_made() {
    let standby = standby();
    let no_sgx = if Path::new("/dev/sgx_enclave").exists() { "gramine-sgx" } else { "needs SGX" };
    for (line, words) in [
        (format!("{WRAPPER} --launcher=gramine-sgx"), no_sgx),
        (format!("{WRAPPER} --launcher=gramine-sgx --simulate=quoter"), "drop --simulate"),
        (format!("{WRAPPER} --launcher=gramine-direct --app-command=app"), "give --simulate"),
        ("dev --launcher=gramine-sgx".into(), "SGX would protect nothing"),
        ("dev --launcher=gramine-direct".into(), "--app-command"),
        ("dev --launcher=native --enclave=built".into(), "needs a Gramine --launcher"),
        ("dev --launcher=gramine-direct --app-command=app".into(), "install Gramine"),
        ("enclave measure --trust=trust --launcher=gramine-sgx".into(), "enclave build"),
    ] {
        let mut command = standby.command(&line.split(' ').collect::<Vec<_>>());
        Outcome::of(command.env("PATH", standby.path("nowhere"))).fails_with(words);
    }
    assert!(files_under(&standby.path("")).is_empty());
}

#[test]
fn the_doctor_and_a_wrapper_name_the_same_remedies() {
    let standby = standby();
    let without_gramine = |line: &str| {
        let mut command = standby.command(&line.split(' ').collect::<Vec<_>>());
        Outcome::of(command.env("PATH", standby.path("nowhere")))
    };
    let (doctor, for_people) = (without_gramine("doctor --json"), without_gramine("doctor"));
    let wrapper = without_gramine(&format!("{WRAPPER} --launcher=gramine-sgx --enclave=built"));
    assert!(!doctor.succeeded && !for_people.succeeded && !wrapper.succeeded);

    let report: Value = serde_json::from_str(&doctor.stdout).unwrap();
    let checks = report["checks"].as_array().unwrap();
    assert_eq!(Vec::from_iter(checks.iter().map(|it| &it["name"])), ["device", "aesm", "gramine"]);
    assert_eq!(checks[2]["ok"], false);
    for check in checks.iter().filter(|check| check["ok"] == false) {
        let remedy = check["remedy"].as_str().unwrap();
        assert!(wrapper.stderr.contains(remedy) && for_people.stdout.contains(remedy));
    }
}

#[test]
fn a_router_is_refused_an_enclave_that_is_not_the_routers() {
    let router = |options: &str| {
        crate::standby().line(&format!("router --domain=a.test --wrapper=127.0.0.1:1 --listen=127.0.0.1:0 --admin=127.0.0.1:0 {options}"))
    };
    router("--launcher=gramine-direct").fails_with("standby-router");
    router("--launcher=native --app-command=absent").fails_with("cannot run absent");
}
