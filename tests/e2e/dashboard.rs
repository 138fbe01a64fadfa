//! `standby dashboard`.

use std::{
    fs::{self, File},
    io::{Read, Write},
    net::TcpStream,
    process::Command,
};

use standby_testkit::Outcome;

use crate::{background::Background, dev};

fn link(dashboard: &Background) -> String {
    let link = |said: &str| Some(said[said.find("http://")?..].split_once('\n')?.0.to_owned());
    standby_testkit::wait_for("the link", || link(&dashboard.says("http://")))
}

#[test]
fn only_the_links_holder_on_its_own_origin_reads_anything() {
    let dev = dev(&[]);
    let dashboard = Background::start(&dev.standby, "dashboard");
    let link = link(&dashboard);
    let (address, secret) = link["http://".len()..].split_once("/#").unwrap();
    assert!(address.starts_with("127.0.0.1:"));
    let get = |path: &str, host: &str, secret: &str, more: &str| {
        let (mut socket, mut reply) = (TcpStream::connect(address).unwrap(), String::new());
        let head = format!(
            "GET {path} HTTP/1.1\r\nHost: {host}\r\nAuthorization: Bearer {secret}\r\n{more}\r\n"
        );
        socket.write_all(head.as_bytes()).and_then(|()| socket.read_to_string(&mut reply)).unwrap();
        reply["HTTP/1.1 ".len()..].to_owned()
    };
    for path in ["/v1/devices", "/v1/alarms", "/v1/crossings", "/trust", "/feed/0"] {
        assert!(get(path, address, secret, "").starts_with("200"), "{path}");
        assert!(get(path, address, &"0".repeat(64), "").starts_with("401"), "{path}");
        assert!(get(path, "other.example", secret, "").starts_with("403"), "{path}");
        assert!(get(path, address, secret, "Origin: http://other.example\r\n").starts_with("403"));
    }
    assert!(get("/v1/database", address, secret, "").starts_with("404"));
    let page = get("/", address, "", "");
    assert!(page.contains("content-security-policy: default-src 'none'") && !page.contains(secret));
    dashboard.stop();
    dev.standby.line("dashboard --profile=.standby/users/bob/meter").fails_with("forbidden");
}

/// Runs a script of `meter-cli/tests/browser`.
fn browse(script: &str) {
    let dev = dev(&[]);
    let dashboard = Background::start(&dev.standby, "dashboard");
    fs::write(dev.standby.path("link"), link(&dashboard)).unwrap();
    let mut node = Command::new("node");
    node.arg(format!("{}/../meter-cli/tests/browser/{script}.js", env!("CARGO_MANIFEST_DIR")))
        .args([env!("CARGO_BIN_EXE_standby"), &dev.server.pid().to_string()])
        .current_dir(dev.standby.path(""))
        .env("STANDBY_PROFILE", dev.path("users/bob/customer"))
        .stdin(File::open(dev.standby.path("link")).unwrap());
    Outcome::of(&mut node).ok();
}

#[test]
#[ignore = "needs STANDBY_TEST_DATA, chromium, node and `npm ci`"]
fn the_chart_zooms_within_the_readings_leaves_gaps_open_and_answers_the_keyboard() {
    browse("chart");
}

#[test]
#[ignore = "needs STANDBY_TEST_DATA, chromium, node and `npm ci`"]
fn every_row_agrees_with_the_command_and_can_be_sorted() {
    browse("table");
}

#[test]
#[ignore = "needs chromium, node and `npm ci`"]
fn export_cost_and_all_devices_add_up_and_follow_new_values_on_any_screen() {
    browse("figures");
}

#[test]
#[ignore = "needs chromium, node and `npm ci`"]
fn alarms_are_added_as_typed_removed_one_at_a_time_and_announced() {
    browse("alarms");
}

#[test]
#[ignore = "needs chromium, node and `npm ci`"]
fn what_is_stale_looks_stale_until_the_service_is_back() {
    browse("staleness");
}

#[test]
#[ignore = "needs chromium, node and `npm ci`"]
fn each_state_of_attestation_is_told_apart() {
    browse("attestation");
}

#[test]
#[ignore = "needs chromium, node and `npm ci`"]
fn a_share_and_what_has_left_are_shown_and_it_can_be_ended() {
    browse("shares");
}
