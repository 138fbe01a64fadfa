//! The mbedTLS example, which shares no code with the server.

use std::{
    fs::{self, File},
    path::Path,
    process::Command,
};

use standby_testkit::{Dev, Outcome, wait_for, wait_until};

use crate::{AVERAGE, bob, dev};

#[test]
#[ignore = "needs libmbedtls-dev"]
fn the_example_meter_waits_out_an_outage_and_pushes_every_reading() {
    let mut dev = dev(&[]);
    compile(&dev);
    dev.server.kill();
    let log = dev.standby.path("meter.log");
    let mut running = meter(&dev).stderr(File::create(&log).unwrap()).spawn().unwrap();
    wait_until("a retry", || fs::read_to_string(&log).unwrap().contains("retrying in"));
    dev.restart();
    let status = wait_for("the meter to finish", || running.try_wait().unwrap());
    assert!(status.success(), "{}", fs::read_to_string(&log).unwrap());

    wait_until("its logout to end the instance", || dev.pids("user", "bob").is_empty());
    let average = bob(&dev, "customer").get(AVERAGE).ok();
    assert_eq!((&average["count"], &average["power"]), (&300.into(), &1.5.into()));
}

#[test]
#[ignore = "needs libmbedtls-dev"]
fn the_example_meter_shows_its_receipt_and_stops_at_a_rollback_a_wrong_key_or_a_stranger() {
    let dev = dev(&[]);
    compile(&dev);
    let file = |name: &str| dev.path(&format!("users/bob/meter/{name}"));
    let run = || Outcome::of(&mut meter(&dev));
    assert_eq!(run().ok(), "wrote 300 readings\n");
    assert_eq!(run().ok(), "wrote 300 readings\n");
    let stops_with = |words: &str| {
        let Outcome { succeeded, stderr, .. } = run();
        let last = stderr.lines().last().unwrap_or_default();
        assert!(!succeeded && last.starts_with("stopped") && last.contains(words), "{stderr}");
    };

    // A receipt from the future is what a meter holds after the store has been rolled back.
    let receipt = fs::read_to_string(file("receipt")).unwrap();
    let parts: Vec<_> = receipt.split('.').collect();
    fs::write(file("receipt"), [parts[0], "9999", parts[2]].join(".")).unwrap();
    stops_with("rollback");
    fs::write(file("receipt"), receipt).unwrap();

    fs::write(file("data.key"), "ab".repeat(32)).unwrap();
    stops_with("wrong_key");
    fs::copy(dev.path("trust/clients.pem"), file("ca.pem")).unwrap();
    stops_with("verification failed");
}

fn compile(dev: &Dev) {
    let mut cc = Command::new("cc");
    cc.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/mbedtls"))
        .args(["-std=c11", "-O2", "-Wall", "-Wextra", "-Werror", "meter.c", "https.c"])
        .args(["-lmbedtls", "-lmbedx509", "-lmbedcrypto", "-o"]);
    Outcome::of(cc.arg(dev.standby.path("meter"))).ok();
}

/// With readings enough for several batches.
fn meter(dev: &Dev) -> Command {
    let input = dev.standby.path("readings.txt");
    let lines = (0..300).map(|step| format!("{} 1.5 35.2 230.1\n", 1_700_000_000 + step * 15));
    fs::write(&input, lines.collect::<String>()).unwrap();
    let mut command = Command::new(dev.standby.path("meter"));
    command.arg(dev.path("users/bob/meter")).stdin(File::open(input).unwrap());
    command
}
