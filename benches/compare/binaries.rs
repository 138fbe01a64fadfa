//! The programs that are measured, and those of others that may be installed.

use std::{
    env,
    path::{Path, PathBuf},
};

/// The two programs of one version of Standby.
pub(crate) struct Build {
    pub(crate) standby: PathBuf,
    pub(crate) slim: PathBuf,
}

impl Build {
    pub(crate) fn this() -> Self {
        Self { standby: standby(), slim: slim() }
    }

    /// An earlier release's, in the directory that `STANDBY_BASELINE` names.
    pub(crate) fn baseline() -> Option<Self> {
        let dir = workspace().join(env::var_os("STANDBY_BASELINE")?);
        let [standby, slim] = ["standby", "standby-meter"].map(|name| dir.join(name));
        assert!(standby.is_file() && slim.is_file(), "{dir:?} lacks standby or standby-meter");
        Some(Self { standby, slim })
    }
}

/// `standby`, optimised if this program is.
///
/// Cargo holds no lock while a benchmark runs, so it is built in the same directory. Naming the
/// workspace and this benchmark selects the features that `cargo bench` did, so that no library is
/// compiled again.
fn standby() -> PathBuf {
    let (profile, dir) =
        if cfg!(debug_assertions) { ("dev", "debug") } else { ("release", "release") };
    let status = standby_testkit::cargo()
        .args(["build", "--locked", "--workspace", "--bin=standby", "--bench=compare"])
        .args(["--profile", profile, "--target-dir"])
        .arg(target_dir())
        .status();
    assert!(status.expect("cargo runs").success(), "cannot build standby");
    target_dir().join(dir).join("standby")
}

/// `standby-meter`, built alone as it is for an enclave.
fn slim() -> PathBuf {
    let profile = if cfg!(debug_assertions) { "dev" } else { "enclave" };
    standby_testkit::build("standby-enclave-server", profile)
}

pub(crate) fn installed(program: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let dirs = env::split_paths(&path).chain(["/usr/sbin".into()]);
    dirs.map(|dir| dir.join(program)).find(|file| file.is_file())
}

pub(crate) fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

pub(crate) fn target_dir() -> PathBuf {
    let this = env::current_exe().unwrap();
    this.ancestors().nth(3).expect("this runs from TARGET/PROFILE/deps").into()
}
