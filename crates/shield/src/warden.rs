//! A small process between the shield and each command, so that nothing outlives the shield.
//!
//! A process that is killed cannot clean up, but its sockets close. The warden's standard input is
//! such a socket. It brings a [`Job`], then perhaps an empty line that asks for SIGTERM, and its end
//! asks for SIGKILL. The [`Outcome`] goes back on it once every descendant is gone.
//!
//! Standard output is for the command. Standard error is a lock, which is only held.

use std::{
    collections::BTreeMap,
    fmt,
    io::{self, Write},
    os::{fd::AsFd, unix::process::CommandExt},
    process::{self, Command, Stdio},
};

use rustix::process::{
    Pid, Signal, WaitOptions, WaitStatus, kill_process_group, test_kill_process_group, wait,
};
use serde::{Deserialize, Serialize};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    net::UnixStream,
    signal::unix::{SignalKind, signal},
};

use crate::reaper;

/// Set for a warden, and not for a shield.
pub(crate) const VARIABLE: &str = "STANDBY_SHIELD_WARDEN";

/// It may hold secrets, which is why it is on no command line.
#[derive(Serialize, Deserialize)]
pub(crate) struct Job {
    pub(crate) command: Vec<String>,
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) stdin: Option<String>,
    pub(crate) dir: String,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Outcome {
    Exited(i32),
    Signalled(i32),
    Failed(String),
}

type Lifeline = Lines<BufReader<UnixStream>>;

pub(crate) fn run() -> ! {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build();
    process::exit(runtime.and_then(|runtime| runtime.block_on(serve())).is_err().into())
}

async fn serve() -> io::Result<()> {
    // Handled and not ignored, since the command would inherit being ignored.
    for kind in [SignalKind::terminate(), SignalKind::interrupt(), SignalKind::hangup()] {
        drop(signal(kind)?);
    }
    reaper::adopt_orphans();
    let socket = std::os::unix::net::UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    socket.set_nonblocking(true)?;
    let mut lifeline = BufReader::new(UnixStream::from_std(socket)?).lines();
    let job: Job = serde_json::from_str(&lifeline.next_line().await?.unwrap_or_default())?;
    let name = job.command.first().cloned().unwrap_or_default();
    let outcome = watch(job, &mut lifeline).await;
    let outcome = outcome
        .unwrap_or_else(|error| Outcome::Failed(format!("could not be run: {name}: {error}")));
    reaper::kill_descendants();
    lifeline.get_mut().write_all(&serde_json::to_vec(&outcome)?).await
}

async fn watch(job: Job, lifeline: &mut Lifeline) -> io::Result<Outcome> {
    let mut exits = signal(SignalKind::child())?;
    let leader = spawn(job)?;
    let (mut outcome, mut is_stopping) = (None, false);
    loop {
        tokio::select! {
            _ = exits.recv() => {
                while let Ok(Some((pid, status))) = wait(WaitOptions::NOHANG) {
                    outcome = outcome.or((pid == leader).then(|| status.into()));
                }
                // A script dies of SIGTERM at once, while the server that it started still saves.
                let is_saving = is_stopping && test_kill_process_group(leader).is_ok();
                if outcome.is_some() && !is_saving {
                    break;
                }
            }
            line = lifeline.next_line() => {
                let Ok(Some(_)) = line else { break };
                is_stopping = true;
                let _ = kill_process_group(leader, Signal::TERM);
            }
        }
    }
    let _ = kill_process_group(leader, Signal::KILL);
    Ok(outcome.unwrap_or(Outcome::Signalled(Signal::KILL.as_raw())))
}

/// Returns the leader of a new process group, which the caller must wait for.
fn spawn(job: Job) -> io::Result<Pid> {
    let (name, arguments) = job.command.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let mut command = Command::new(name);
    command.args(arguments).env_clear().env("PATH", crate::PATH).envs(job.env).current_dir(job.dir);
    command.stdin(if job.stdin.is_some() { Stdio::piped() } else { Stdio::null() });
    command.stderr(io::stdout()).process_group(0);
    reaper::die_with_parent(&mut command);
    let mut child = command.spawn()?;
    if let Some((mut pipe, text)) = child.stdin.take().zip(job.stdin) {
        std::thread::Builder::new().spawn(move || pipe.write_all(text.as_bytes()))?;
    }
    Ok(Pid::from_child(&child))
}

impl Outcome {
    pub(crate) fn success(self) -> Result<(), Self> {
        if matches!(self, Self::Exited(0)) { Ok(()) } else { Err(self) }
    }
}

impl From<WaitStatus> for Outcome {
    fn from(status: WaitStatus) -> Self {
        let signalled = || Self::Signalled(status.terminating_signal().unwrap_or_default());
        status.exit_status().map_or_else(signalled, Self::Exited)
    }
}

/// Follows the name of what was run.
impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(status) => write!(f, "exited with status {status}"),
            Self::Signalled(signal) => write!(f, "was ended by signal {signal}"),
            Self::Failed(reason) => f.write_str(reason),
        }
    }
}
