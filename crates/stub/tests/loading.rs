//! The real stub, run natively. It makes the same system calls under Gramine.

#![cfg(all(target_arch = "x86_64", target_os = "linux", target_env = "gnu"))]

use std::{
    fs::{self, File},
    os::unix::fs::PermissionsExt,
    process::{Command, Output},
    sync::Mutex,
};

use standby_stub::{COMMAND, FAILED, PROGRAM, Pin};

const SCRIPT: &[u8] = b"#!/bin/sh\necho \"$# $KEPT\"; wc -c <library; cat\n";
const BOOT: &[u8] = b"the boot line\n";

/// Longer than the stub's buffer, and not a multiple of it.
fn library() -> Vec<u8> {
    (0..300_001).map(|at| (at % 251) as u8).collect()
}

fn run(input: &[u8], command_words: &[&str]) -> Output {
    // A child of another thread would share the open file, and make it too busy to execute.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock();
    let dir = tempfile::tempdir().unwrap();
    let [stub, stdin] = ["stub", "stdin"].map(|name| dir.path().join(name));
    fs::write(&stub, PROGRAM).and(fs::write(&stdin, input)).unwrap();
    fs::set_permissions(&stub, fs::Permissions::from_mode(0o755)).unwrap();
    let pins = [Pin::new("./app".into(), SCRIPT), Pin::new("library".into(), &library())];
    let mut command = Command::new(stub);
    command.args(pins.into_iter().flat_map(Pin::arguments)).args(command_words);
    command.env("KEPT", "kept").current_dir(&dir);
    command.stdin(File::open(stdin).unwrap()).output().unwrap()
}

#[track_caller]
fn assert_stopped(input: &[u8], words: &str) {
    let Output { status, stdout, stderr } = run(input, &[]);
    let stderr = String::from_utf8(stderr).unwrap();
    assert!(
        status.code() == Some(FAILED) && stdout.is_empty() && stderr.contains(words),
        "{stderr}"
    );
}

#[test]
fn the_program_gets_its_library_its_environment_and_the_rest_of_the_input() {
    let output = run(&[SCRIPT, &library(), BOOT].concat(), &[]);
    assert_eq!(String::from_utf8_lossy(&output.stdout), "0 kept\n300001\nthe boot line\n");
}

#[test]
fn one_altered_bit_of_any_file_stops_it_before_anything_runs() {
    let good = [SCRIPT, &library(), BOOT].concat();
    let (second, end) = (SCRIPT.len(), good.len() - BOOT.len());
    for at in [0, second - 1, second, second + (128 << 10), end - 1] {
        let mut input = good.clone();
        input[at] ^= 1;
        let file = if at < second { "./app" } else { "library" };
        assert_stopped(&input, &format!("{file} is not the file that was measured"));
    }
}

#[test]
fn input_that_is_short_or_has_no_files_stops_it() {
    for input in [&[], BOOT, &[SCRIPT, &library()[1..]].concat()] {
        assert_stopped(input, "only a wrapper can start");
    }
}

#[test]
fn a_command_after_the_pins_runs_in_the_first_files_place() {
    let output = run(&[SCRIPT, &library(), BOOT].concat(), &[COMMAND, "/bin/cat", "app", "-"]);
    assert_eq!(output.stdout, [SCRIPT, BOOT].concat());
}
