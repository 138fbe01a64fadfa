//! Builds `program/`. It has no standard library and aborts on a panic, which Cargo allows only
//! with a profile of its own, and so in a build of its own.

use std::{env, fs, path::PathBuf, process::Command};

const TARGET: &str = "x86_64-unknown-linux-gnu";
/// Under other names, since Cargo would leave a directory with a Cargo.toml out of the package.
const FILES: [(&str, &str); 4] = [
    ("manifest.toml", "Cargo.toml"),
    ("lock.toml", "Cargo.lock"),
    ("main.rs", "main.rs"),
    ("system.rs", "system.rs"),
];

fn main() {
    println!("cargo::rerun-if-changed=program");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets it"));
    // Gramine runs nowhere else.
    if env::var("TARGET").is_ok_and(|target| target != TARGET) {
        return fs::write(out.join("stub"), "").expect("OUT_DIR is writable");
    }
    for (source, name) in FILES {
        fs::copy(format!("program/{source}"), out.join(name)).expect("OUT_DIR is writable");
    }
    let mut cargo = Command::new(env::var_os("CARGO").expect("Cargo sets it"));
    // It is measured, so no setting of the outer build may change it.
    for (name, _) in env::vars_os() {
        if name.to_string_lossy().starts_with("CARGO_PROFILE_") {
            cargo.env_remove(name);
        }
    }
    let flags = ["-Crelocation-model=static", "-Clink-arg=-nostdlib", "-Clink-arg=-static"];
    cargo.env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f")).current_dir(&out);
    cargo.args(["build", "--release", "--locked", "--target", TARGET, "--target-dir=target"]);
    assert!(cargo.status().expect("Cargo runs").success(), "cannot build the stub");
    let built = out.join("target").join(TARGET).join("release/stub");
    fs::copy(built, out.join("stub")).expect("the stub was built");
}
