//! A user's command that runs until it is stopped.

use std::{
    fs::{self, File},
    io::Write,
    path::PathBuf,
    process::{Child, Stdio},
};

use standby_testkit::{Signal, Standby, signal, wait_for};

/// Dropping it is SIGKILL.
pub(crate) struct Background {
    child: Child,
    log: PathBuf,
    /// Its directory holds the log.
    _standby: Standby,
}

impl Background {
    /// Runs `line`, split at its spaces.
    pub(crate) fn start(standby: &Standby, line: &str) -> Self {
        let log = tempfile::NamedTempFile::new_in(standby.path("")).unwrap().keep().unwrap().1;
        let file = || File::options().append(true).open(&log).unwrap();
        let mut command = standby.command(&line.split(' ').collect::<Vec<_>>());
        let child = command.stdin(Stdio::piped()).stdout(file()).stderr(file()).spawn().unwrap();
        Self { child, log, _standby: standby.clone() }
    }

    pub(crate) fn feed(&mut self, text: &str) {
        self.child.stdin.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
    }

    /// Its standard output and error, once they have `words` in them.
    #[track_caller]
    pub(crate) fn says(&self, words: &str) -> String {
        wait_for(words, || Some(self.said()).filter(|said| said.contains(words)))
    }

    pub(crate) fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// Ends its input, and returns whether it then succeeded.
    pub(crate) fn finish(&mut self) -> bool {
        self.child.stdin = None;
        wait_for("the command to end", || self.child.try_wait().unwrap()).success()
    }

    /// Sends SIGTERM, and checks that it ends well.
    #[track_caller]
    pub(crate) fn stop(mut self) -> String {
        signal(self.child.id(), Signal::TERM);
        assert!(self.finish());
        self.said()
    }

    fn said(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
        if std::thread::panicking() {
            eprintln!("--- the command said\n{}", self.said());
        }
    }
}
