//! Cargo gives a test or a benchmark no binary of another package, so this builds one.

use std::{
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use serde_json::Value;

/// Builds the one binary of `package` with a Cargo `profile`, and returns its path.
///
/// It is built alone, so that no other package's features get into it, and in a directory of its
/// own, whose lock the calling Cargo does not hold.
pub fn build(package: &str, profile: &str) -> PathBuf {
    let this = std::env::current_exe().unwrap();
    let target = this.ancestors().nth(3).expect("this runs from TARGET/PROFILE/deps");
    let is_meters_enclave = (package, profile) == ("standby-enclave-server", "enclave");
    let output = cargo()
        .args(["build", "--quiet", "--locked", "--message-format=json-render-diagnostics"])
        .args(is_meters_enclave.then_some("--config=gramine/cargo.toml"))
        .args(["--package", package, "--profile", profile, "--target-dir"])
        .arg(target.join(if is_meters_enclave { "alone-meter" } else { "alone" }))
        .stderr(Stdio::inherit())
        .output()
        .expect("cargo runs");
    assert!(output.status.success(), "cannot build {package}");
    let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    let binaries =
        messages.filter_map(|message| Some(message.ok()?["executable"].as_str()?.into()));
    binaries.last().expect("the package has a binary")
}

/// Cargo, as if run from a shell in the workspace.
pub fn cargo() -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../.."));
    // These describe the calling program, and when they change, ring and all above it are rebuilt.
    for (name, _) in std::env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(name);
        }
    }
    cargo
}
