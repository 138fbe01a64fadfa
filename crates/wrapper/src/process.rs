//! An instance's process.

use std::{io, process::Stdio};

use tokio::{
    process::{Child, ChildStdin},
    task::spawn_blocking,
};

use crate::config::Launcher;

/// Killed when dropped, with whatever it has started.
pub(crate) struct Process(Child);

impl Process {
    /// On failure, says what could not be run and why.
    pub(crate) async fn spawn(launcher: &dyn Launcher) -> Result<(Self, ChildStdin), String> {
        let mut command = launcher.command();
        let program = command.get_program().display().to_string();
        // Under Gramine an instance's log comes on its standard output, and ours is for results.
        command.stdin(Stdio::piped()).stdout(io::stderr()).stderr(launcher.stderr());
        // Ctrl-C must reach only the wrapper, which then stops its instances in good order.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        // Spawning waits for the child's exec, which on a busy machine takes a while.
        let spawned = spawn_blocking(|| tokio::process::Command::from(command).spawn().map(Self));
        let mut process = spawned
            .await
            .unwrap_or_else(|error| Err(error.into()))
            .map_err(|error| format!("cannot run {program}: {error}"))?;
        let stdin = process.0.stdin.take().expect("standard input is piped");
        Ok((process, stdin))
    }

    /// None once it has been waited for, and the id may be another's.
    pub(crate) fn id(&self) -> Option<u32> {
        self.0.id()
    }

    /// Says how it ended. Cancel-safe.
    pub(crate) async fn wait(&mut self) -> String {
        match self.0.wait().await {
            Ok(status) => format!("the instance ended with {status}"),
            Err(error) => format!("cannot wait for the instance: {error}"),
        }
    }

    /// Errors are ignored, since they mean that it has gone already.
    pub(crate) fn kill(&mut self) {
        #[cfg(unix)]
        if let Some(group) = self.id().and_then(|id| rustix::process::Pid::from_raw(id as i32)) {
            let _ = rustix::process::kill_process_group(group, rustix::process::Signal::KILL);
        }
        let _ = self.0.start_kill();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}
