//! An instance's process.

use std::io::{self, PipeWriter};

use tokio::{process::Child, task::spawn_blocking};

use self::exit::Exit;
use crate::config::Launcher;

/// Killed when dropped, with its process group. On Linux, the group also goes when it exits.
pub(crate) struct Process {
    child: Child,
    exit: Option<Exit>,
    _home: Option<tempfile::TempDir>,
}

impl Process {
    /// On failure, says what could not be run and why.
    pub(crate) async fn spawn(launcher: &dyn Launcher) -> Result<(Self, PipeWriter), String> {
        let mut command = launcher.command();
        let program = command.get_program().display().to_string();
        let _home = launcher
            .furnish(&mut command)
            .map_err(|error| format!("cannot run {program}: {error}"))?;
        let (stdin, input) =
            io::pipe().map_err(|error| format!("cannot run {program}: {error}"))?;
        // Under Gramine an instance's log comes on its standard output, and ours is for results.
        command.stdin(stdin).stdout(io::stderr()).stderr(launcher.stderr());
        // Ctrl-C must reach only the wrapper, which then stops its instances in good order.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        // Spawning waits for the child's exec, which on a busy machine takes a while.
        let spawned = spawn_blocking(|| {
            let child = tokio::process::Command::from(command).spawn()?;
            Ok::<_, io::Error>(Self { exit: child.id().and_then(Exit::of), child, _home })
        });
        let process = spawned
            .await
            .unwrap_or_else(|error| Err(error.into()))
            .map_err(|error| format!("cannot run {program}: {error}"))?;
        Ok((process, input))
    }

    /// None once it has been waited for, and the id may be another's.
    pub(crate) fn id(&self) -> Option<u32> {
        self.child.id()
    }

    /// Says how it ended. Cancel-safe.
    pub(crate) async fn wait(&mut self, launcher: &dyn Launcher) -> String {
        // The group has the process's id, which is certain to be no other's only until the wait.
        if let Some(exit) = &self.exit
            && exit.has_come().await
        {
            self.kill();
        }
        match self.child.wait().await {
            Ok(status) => match status.code().and_then(|code| launcher.explain(code)) {
                Some(cause) => cause.into(),
                None => format!("the instance ended with {status}"),
            },
            Err(error) => format!("cannot wait for the instance: {error}"),
        }
    }

    /// Errors are ignored, since they mean that it has gone already.
    pub(crate) fn kill(&mut self) {
        #[cfg(unix)]
        if let Some(group) = self.id().and_then(|id| rustix::process::Pid::from_raw(id as i32)) {
            let _ = rustix::process::kill_process_group(group, rustix::process::Signal::KILL);
        }
        let _ = self.child.start_kill();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
mod exit {
    use std::os::fd::OwnedFd;

    use rustix::process::{Pid, PidfdFlags, pidfd_open};
    use tokio::io::{Interest, unix::AsyncFd};

    /// Tells of a child's exit, and leaves it to be waited for.
    pub(super) struct Exit(AsyncFd<OwnedFd>);

    impl Exit {
        pub(super) fn of(id: u32) -> Option<Self> {
            let process = pidfd_open(Pid::from_raw(id as i32)?, PidfdFlags::empty()).ok()?;
            // SAFETY: an `OwnedFd` keeps one and the same descriptor open until it is dropped.
            let watched = unsafe { AsyncFd::register_with_interest(process, Interest::READABLE) };
            watched.ok().map(Self)
        }

        /// Waits for it. False means that there is no telling.
        pub(super) async fn has_come(&self) -> bool {
            self.0.readable().await.is_ok()
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod exit {
    pub(super) enum Exit {}

    impl Exit {
        pub(super) fn of(_: u32) -> Option<Self> {
            None
        }

        pub(super) async fn has_come(&self) -> bool {
            match *self {}
        }
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::{
        process::{Command, Stdio},
        time::Duration,
    };

    use tokio::{io::AsyncReadExt, time::timeout};

    use super::*;

    struct LeavesAChild;

    impl Launcher for LeavesAChild {
        fn command(&self) -> Command {
            let mut command = Command::new("sh");
            command.args(["-c", "sleep 60 >/dev/null & exit 3"]);
            command
        }

        fn stderr(&self) -> Stdio {
            Stdio::piped()
        }
    }

    #[tokio::test]
    async fn an_instance_that_exits_by_itself_takes_what_it_started_with_it() {
        let (mut process, _) = Process::spawn(&LeavesAChild).await.unwrap();
        let mut shared = process.child.stderr.take().unwrap();
        assert!(process.wait(&LeavesAChild).await.ends_with("exit status: 3"));
        let closed = timeout(Duration::from_secs(30), shared.read(&mut [0])).await;
        assert_eq!(closed.expect("the child still holds the pipe").unwrap(), 0);
    }
}
