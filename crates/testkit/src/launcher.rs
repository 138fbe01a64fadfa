//! `STANDBY_TEST_LAUNCHER=gramine-direct` runs every test's instances and routers under Gramine, and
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

/// The same for `standby-router`, and `STANDBY_TEST_ROUTER`.
pub fn slim_router() -> &'static Path {
    static BINARY: OnceLock<PathBuf> = OnceLock::new();
    BINARY.get_or_init(|| match env::var_os("STANDBY_TEST_ROUTER") {
        Some(path) => path.into(),
        None => crate::build("standby-router-enclave", "enclave"),
    })
}

/// Adds the options that the variables ask for, unless the test chose its own.
pub(crate) fn apply(command: &mut Command, arguments: &[&str], scratch: &Path) {
    if !matches!(
        arguments,
        ["dev" | "wrapper" | "member" | "router", ..] | ["enclave", "measure", ..]
    ) {
        return;
    }
    // A server that is killed cannot remove its copy of the enclave.
    command.env("TMPDIR", scratch);
    let has = |option| arguments.iter().any(|argument| argument.starts_with(option));
    let members = env::var("STANDBY_TEST_MEMBERS").ok();
    let members = members.filter(|_| arguments[0] == "dev" && !has("--authority-members"));
    command.args(members.iter().map(|size| format!("--authority-members={size}")));
    let Ok(launcher) = env::var("STANDBY_TEST_LAUNCHER") else { return };
    let has_code = has("--app-command") || has("--enclave") || has("--program");
    let slim: fn() -> &'static Path = match arguments[0] {
        // Tests of a group choose their members' code, and so its launcher.
        "member" => return,
        _ if has("--member") => return,
        "router" => slim_router,
        _ => slim_binary,
    };
    // A program with plain files runs only natively.
    let is_added = !has("--launcher") && (!has("--program") || has("--program=vault.toml"));
    if is_added {
        command.args(["--launcher", &launcher]);
        command.args((!has_code).then(|| format!("--app-command={}", slim().display())));
    }
    if (members.is_some() || has("--authority-members")) && (is_added || has("--launcher=gramine"))
    {
        command.arg("--member-command").arg(slim_member());
    }
}
