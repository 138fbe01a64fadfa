//! `STANDBY_TEST_LAUNCHER=gramine-direct` runs every test's instances under Gramine.

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
    sync::OnceLock,
};

/// `standby-meter` as Gramine loads it: the one that `STANDBY_TEST_APP` names, or a fresh build.
pub fn slim_binary() -> &'static Path {
    static BINARY: OnceLock<PathBuf> = OnceLock::new();
    BINARY.get_or_init(|| match env::var_os("STANDBY_TEST_APP") {
        Some(path) => path.into(),
        None => crate::build("standby-enclave-server", "enclave"),
    })
}

/// Adds the options that the variable asks for, unless the test chose its own.
pub(crate) fn apply(command: &mut Command, arguments: &[&str], scratch: &Path) {
    if !matches!(arguments, ["dev" | "wrapper", ..] | ["enclave", "measure", ..]) {
        return;
    }
    // A server that is killed cannot remove its copy of the enclave.
    command.env("TMPDIR", scratch);
    let has = |option| arguments.iter().any(|argument| argument.starts_with(option));
    // A program with plain files runs only natively.
    if let Ok(launcher) = env::var("STANDBY_TEST_LAUNCHER")
        && !has("--launcher")
        && (!has("--program") || has("--program=vault.toml"))
    {
        command.args(["--launcher", &launcher]);
        if !has("--app-command") && !has("--enclave") && !has("--program") {
            command.arg("--app-command").arg(slim_binary());
        }
    }
}
