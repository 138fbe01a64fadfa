//! The command line: its results, and its one-line failures.

use std::{fs, net::TcpListener};

use standby_testkit::{Dev, Outcome, own_address};

use crate::{bob, dev, standby};

#[test]
fn a_port_in_use_an_unusable_directory_and_a_second_dev_are_each_named_in_one_line() {
    let dev = dev(&[]);
    let run = |options: &str| dev.standby.line(&format!("dev {options}"));
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let (taken, free) = (taken.local_addr().unwrap(), "127.0.0.1:0");
    run(&format!("--dir=other --listen={taken} --admin={free}"))
        .fails_with(&format!("{taken} is already in use"));
    run(&format!("--dir=other --listen={free} --admin={taken}")).fails_with("--admin");
    assert!(!dev.standby.path("other").exists());

    fs::write(dev.standby.path("file"), "").unwrap();
    run(&format!("--dir=file/below --listen={free} --admin={free}"))
        .fails_with("cannot write to file/below");
    run(&format!("--listen={}", dev.server.address)).fails_with("already running in .standby");
    bob(&dev, "customer").logout();
}

#[test]
fn a_user_enrolled_before_dev_runs_follows_it_to_its_address() {
    let standby = standby();
    assert_eq!(standby.line("user add Bob").ok(), ".standby/users/bob/customer\n");
    let dev = Dev::start(standby, &["--no-demo"]);
    assert_eq!(dev.standby.line("average").ok(), "0 readings\n");
}

#[test]
fn enrolling_a_user_again_changes_no_key_and_enrols_nobody() {
    let dev = dev(&[]);
    let key = || fs::read(dev.path("users/bob/customer/data.key")).unwrap();
    let before = key();
    dev.standby.line("user add carol bob").fails_with("bob is already enrolled");
    assert!(!dev.standby.line("user add ../carol").succeeded);
    assert!(key() == before && !dev.path("users/carol").exists());
}

#[test]
fn a_command_takes_its_profile_from_the_option_the_environment_or_the_only_customer() {
    let dev = dev(&[]);
    let csv = "time,power (kW)\n2024-03-01 00:00,1\n2024-03-01 12:00,2\n2024-03-02 00:00,6\n";
    fs::write(dev.standby.path("readings.csv"), csv).unwrap();
    assert!(dev.standby.line("import readings.csv").ok().contains("Stored 3 readings for bob"));

    dev.add_users(&["carol"]);
    dev.standby.line("average").fails_with("--profile");
    let average = |options: &str| {
        dev.standby.line(&format!("average --profile=.standby/users/bob/{options}"))
    };
    assert_eq!(
        average("customer --from=2024-03-01 --to=2024-03-02").ok(),
        "2 readings, 1.500000 kW\n"
    );
    assert_eq!(
        average("customer --from=2024-03-01T13:00 --timezone=Europe/Paris").ok(),
        "2 readings, 4.000000 kW\n"
    );
    average("customer --from=soon").fails_with("--from \"soon\" is not a time");
    average("meter").fails_with("forbidden");
    let mut by_variable = dev.standby.command(&["average"]);
    by_variable.env("STANDBY_PROFILE", ".standby/users/carol/customer");
    assert_eq!(Outcome::of(&mut by_variable).ok(), "0 readings\n");
}

#[test]
fn a_file_with_a_bad_row_sends_nothing() {
    let dev = dev(&[]);
    fs::write(
        dev.standby.path("bad.csv"),
        "time,power (kW)\n2024-03-01 00:00,1\n2024-03-01 01:00,1.2.3\n",
    )
    .unwrap();
    dev.standby.line("import bad.csv").fails_with("line 3");
    assert_eq!(dev.standby.line("average").ok(), "0 readings\n");
}

#[test]
fn status_shows_the_pools_and_says_when_nothing_is_there() {
    let mut dev = dev(&[]);
    let status = "status";
    let table = dev.standby.line(status).ok();
    assert!(table.contains("wrapper-2  serving") && table.contains("Simulation mode"), "{table}");
    let json = dev.standby.line(&format!("{status} --json")).json();
    assert_eq!((&json["queued"], json["instances"].as_array().unwrap().len()), (&0.into(), 4));
    assert!(json["instances"][0]["state"] == "ready" && json["instances"][0]["user"].is_null());

    dev.standby
        .line(&format!("status --admin={}", own_address()))
        .fails_with("start `standby dev`");
    dev.server.kill();
    dev.standby.line("average").fails_with("Is the service running there?");
}
