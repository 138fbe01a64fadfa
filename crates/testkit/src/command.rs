//! Running `standby` to its end.

use std::{
    net::SocketAddr,
    path::{Path, PathBuf},
    process::{Child, Command, Output, Stdio},
    sync::Arc,
};

use serde_json::Value;
use tempfile::TempDir;

/// A `standby` binary, and a temporary directory in which it runs.
#[derive(Clone)]
pub struct Standby {
    binary: PathBuf,
    dir: Arc<TempDir>,
    env: Vec<(String, String)>,
}

#[derive(Debug)]
pub struct Outcome {
    pub succeeded: bool,
    pub stdout: String,
    pub stderr: String,
}

impl Standby {
    pub fn new(binary: impl Into<PathBuf>) -> Self {
        let dir = Arc::new(TempDir::with_prefix("standby-").unwrap());
        Self { binary: binary.into(), dir, env: Vec::new() }
    }

    /// Sets a variable for every command and server.
    pub fn with_env(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// With static credentials for the S3 server at this loopback address.
    pub fn with_s3(self, server: SocketAddr) -> Self {
        self.with_env("AWS_ENDPOINT_URL_S3", &format!("http://{server}"))
            .with_env("AWS_ALLOW_HTTP", "true")
            .with_env("AWS_ACCESS_KEY_ID", "test")
            .with_env("AWS_SECRET_ACCESS_KEY", "test-secret")
            .with_env("NO_PROXY", &server.ip().to_string())
    }

    /// Another binary, which runs in the same directory.
    pub fn with_binary(&self, binary: impl Into<PathBuf>) -> Self {
        Self { binary: binary.into(), ..self.clone() }
    }

    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.dir.path().join(relative)
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.binary);
        command.args(arguments).current_dir(self.dir.path()).stdin(Stdio::null());
        crate::launcher::apply(&mut command, arguments, self.dir.path());
        // Any of these could set a server's option.
        let is_setting = |name: &str| name.starts_with("STANDBY_") && name != "STANDBY_LOG";
        // No test may reach a real bucket, or use its caller's credentials.
        let names = std::env::vars_os().map(|(name, _)| name);
        for name in names.filter(|name| {
            name.to_str().is_some_and(|name| is_setting(name) || name.starts_with("AWS_"))
        }) {
            command.env_remove(name);
        }
        command.envs(self.env.iter().cloned());
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Outcome {
        Outcome::of(&mut self.command(arguments))
    }

    /// Runs `line`, split at its spaces.
    pub fn line(&self, line: &str) -> Outcome {
        self.run(&line.split(' ').collect::<Vec<_>>())
    }
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        Self::new(
            command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}")),
        )
    }

    /// Of a process whose output is piped.
    pub fn awaited(child: Child) -> Self {
        Self::new(child.wait_with_output().unwrap())
    }

    fn new(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            succeeded: output.status.success(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    /// Its standard output, provided that it succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert!(self.succeeded, "{self:#?}");
        self.stdout
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    /// The arguments of the last command that it tells the user to run.
    #[track_caller]
    pub fn advice(&self) -> String {
        let (_, rest) = self.stderr.rsplit_once("standby ").unwrap_or_else(|| panic!("{self:#?}"));
        rest.split(['`', '\n']).next().unwrap().into()
    }

    /// Checks that it failed, with no result and one line that has `words` in it.
    #[track_caller]
    pub fn fails_with(self, words: &str) {
        let is_one_line = self.stdout.is_empty() && self.stderr.lines().count() == 1;
        assert!(!self.succeeded && is_one_line && self.stderr.contains(words), "{self:#?}");
    }
}
