//! `STANDBY_TEST_LAUNCHER=gramine-direct` runs every test's instances under Gramine, and
//! `STANDBY_TEST_MEMBERS=3` the authority of every `dev` as a group.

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

/// The same for `standby-member`, and `STANDBY_TEST_MEMBER`.
pub fn slim_member() -> &'static Path {
    static BINARY: OnceLock<PathBuf> = OnceLock::new();
    BINARY.get_or_init(|| match env::var_os("STANDBY_TEST_MEMBER") {
        Some(path) => path.into(),
        None => crate::build("standby-member", "enclave"),
    })
}

/// Adds the options that the variables ask for, unless the test chose its own.
pub(crate) fn apply(command: &mut Command, arguments: &[&str], scratch: &Path) {
    if !matches!(arguments, ["dev" | "wrapper" | "member", ..] | ["enclave", "measure", ..]) {
        return;
    }
    // A server that is killed cannot remove its copy of the enclave.
    command.env("TMPDIR", scratch);
    let has = |option| arguments.iter().any(|argument| argument.starts_with(option));
    let is_member = arguments[0] == "member" || has("--member");
    let members = env::var("STANDBY_TEST_MEMBERS").ok();
    let members = members.filter(|_| arguments[0] == "dev" && !has("--authority-members"));
    command.args(members.iter().map(|size| format!("--authority-members={size}")));
    let has_group = members.is_some() || has("--authority-members");
    let mut is_gramine = has("--launcher=gramine");
    // A program with plain files runs only natively.
    if let Ok(launcher) = env::var("STANDBY_TEST_LAUNCHER")
        && !has("--launcher")
        && !is_member
        && (!has("--program") || has("--program=vault.toml"))
    {
        is_gramine = true;
        command.args(["--launcher", &launcher]);
        if !has("--app-command") && !has("--enclave") && !has("--program") {
            command.arg("--app-command").arg(slim_binary());
        }
    }
    if has_group
        && is_gramine
        && !has("--member-command")
        && env::var_os("STANDBY_TEST_LAUNCHER").is_some()
    {
        command.arg("--member-command").arg(slim_member());
    }
}
