//! The shield's end of a command that runs under a warden.

use std::{
    env,
    fs::File,
    io,
    os::{fd::OwnedFd, unix::process::CommandExt},
    process::{Child, Command, Stdio},
    time::Duration,
};

use rustix::process::Signal;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::UnixStream,
    task::spawn_blocking,
    time::timeout,
};

use crate::{
    reaper,
    warden::{self, Job, Outcome},
};

/// Only a process that is stuck in the kernel takes this long to be killed.
const KILL_TIMEOUT: Duration = Duration::from_secs(5);

/// Killed when dropped, with all that it has started.
pub(crate) struct Process {
    warden: Child,
    lifeline: UnixStream,
    heard: Vec<u8>,
}

impl Process {
    /// `lock` stays held until the last of its processes is gone, even if the shield goes first.
    pub(crate) async fn spawn(job: &Job, lock: &File, output: Stdio) -> io::Result<Self> {
        let (lifeline, theirs) = std::os::unix::net::UnixStream::pair()?;
        // The second still works once an upgrade has replaced the file.
        let this = env::current_exe().ok().filter(|path| path.exists());
        let warden = Command::new(this.unwrap_or_else(|| "/proc/self/exe".into()))
            .args(env::args_os().skip(1))
            .env(warden::VARIABLE, "1")
            .stdin(OwnedFd::from(theirs))
            .stdout(output)
            .stderr(lock.try_clone()?)
            // The wrapper kills the shield's whole group, and the warden must see that and live.
            .process_group(0)
            .spawn()?;
        lifeline.set_nonblocking(true)?;
        let mut lifeline = UnixStream::from_std(lifeline)?;
        let mut line = serde_json::to_vec(job)?;
        line.push(b'\n');
        timeout(KILL_TIMEOUT * 4, lifeline.write_all(&line)).await??;
        Ok(Self { warden, lifeline, heard: Vec::new() })
    }

    /// Resolves once the command and all that it started are gone. Cancel-safe.
    pub(crate) async fn wait(&mut self) -> Outcome {
        while let Ok(1..) = self.lifeline.read_buf(&mut self.heard).await {}
        let Ok(outcome) = serde_json::from_slice(&self.heard) else {
            // The warden was killed, and what it watched has become the shield's.
            let _ = timeout(KILL_TIMEOUT, spawn_blocking(reaper::kill_descendants)).await;
            return Outcome::Failed("lost its warden".into());
        };
        // It has closed its descriptors, so this is at once, and then its lock is free.
        let _ = self.warden.wait();
        outcome
    }

    /// Sends SIGTERM, and waits.
    pub(crate) async fn stop(&mut self) -> Result<(), Outcome> {
        let _ = self.lifeline.write_all(b"\n").await;
        let term = Signal::TERM.as_raw();
        match self.wait().await {
            Outcome::Signalled(signal) if signal == term => Ok(()),
            // How shells and the JVM say the same.
            Outcome::Exited(status) if status == 128 + term => Ok(()),
            outcome => outcome.success(),
        }
    }

    pub(crate) async fn kill(mut self) {
        let _ = self.lifeline.shutdown().await;
        let _ = timeout(KILL_TIMEOUT, self.wait()).await;
    }
}
