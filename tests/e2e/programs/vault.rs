//! Programs with the shield inside them. `clerk.c` needs only a C compiler; the examples need more.

mod accounts;
mod calls;
mod examples;
mod gramine;
mod moving;
mod starts;

use standby_testkit::{Signal, files_under, is_running, signal};

use super::*;

const CLERK: &str = r#"app = "notes"
files = "vault"
[program]
command = ["{here}/clerk", "{port}"]
max_data = "1 MiB"
[session]
idle = "500ms"
"#;
const PROGRAM: &str = "--program=vault.toml";

/// A directory with the clerk and this `vault.toml`.
fn site(file: &str) -> Standby {
    static CLERK: OnceLock<PathBuf> = OnceLock::new();
    let built = || compile(Path::new(env!("CARGO_TARGET_TMPDIR")).join("clerk"), &[]);
    let standby = crate::standby();
    std::os::unix::fs::symlink(CLERK.get_or_init(built), standby.path("clerk")).unwrap();
    fs::write(standby.path("vault.toml"), file).unwrap();
    standby
}

/// As Debian builds programs, so that it calls glibc's checked functions too.
fn compile(binary: PathBuf, options: &[&str]) -> PathBuf {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/e2e/programs/vault/clerk.c");
    let usual = ["-O2", "-D_FORTIFY_SOURCE=2", "-Wall", "-Wextra", "-pthread", source, "-o"];
    Outcome::of(Command::new("cc").args(options).args(usual).arg(&binary)).ok();
    binary
}

/// A `dev` with bob and eve.
fn dev_in(standby: Standby, options: &[&str]) -> Dev {
    let options = if options.is_empty() { &["--standby=1"] } else { options };
    let dev = Dev::start(standby, &[&[PROGRAM, "--no-demo", "--wrappers=1"], options].concat());
    dev.add_users(&["bob", "eve"]);
    dev
}

fn dev(file: &str) -> Dev {
    dev_in(site(file), &[])
}

/// A deployment with bob and eve.
fn cluster(file: &str, wrappers: usize) -> Cluster {
    let options = [PROGRAM, "--standby=1", "--drain=0s"];
    let cluster = Cluster::start_with(
        &["--app=notes", "--keyless"],
        site(file),
        &vec![&options[..]; wrappers],
    );
    cluster.add_users(&["bob", "eve"]);
    cluster
}

/// Runs one of the user's own commands.
fn run_as(standby: &Standby, profile: &Profile, line: &str) -> Outcome {
    standby.line(&format!("{line} --profile={}", profile.dir().display()))
}

fn console(dev: &Dev, user: &str) -> String {
    run_as(&dev.standby, &dev.profile(user, "customer"), "console").ok()
}

fn kill(dev: &Dev, user: &str) {
    for pid in dev.pids("user", user) {
        // It may have left by itself.
        let process = rustix::process::Pid::from_raw(pid as i32).unwrap();
        _ = rustix::process::kill_process(process, Signal::KILL);
        wait_until("the instance to end", || !dev.pids("user", user).contains(&pid));
    }
}

fn holds(bytes: &[u8], text: &str) -> bool {
    bytes.windows(text.len()).any(|it| it == text.as_bytes())
}

impl Notes {
    #[track_caller]
    fn must(&mut self, lines: &[&str]) {
        lines.iter().for_each(|line| assert_eq!(self.ask(line), "ok", "{line}"));
    }
}
