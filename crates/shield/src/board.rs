//! What the shield's tasks tell each other.

use standby_proto::{UserName, instance::Report};
use tokio::{
    sync::{Notify, watch},
    time::Instant,
};

const MAX_TROUBLE_CHARS: usize = 1000;

pub(crate) struct Board {
    state: watch::Sender<State>,
    /// Wakes the instance's life.
    pub(crate) changed: Notify,
}

/// Each flag but `is_logged_out` is raised once and stays so.
pub(crate) struct State {
    /// The program's output has said that it is ready.
    pub(crate) is_ready: bool,
    /// The name under which somebody has reached a program that ends TLS itself. It is unproved.
    pub(crate) named: Option<UserName>,
    /// Who has proved that the instance is theirs. Nothing is provisioned before that.
    pub(crate) user: Option<UserName>,
    /// The latest version of their head. Only erasing and reopening raise it.
    pub(crate) version: Option<u64>,
    /// The account has been erased since this instance became theirs.
    pub(crate) is_erased: bool,
    /// The user's data is in place, and the program runs.
    pub(crate) is_open: bool,
    pub(crate) is_ending: bool,
    /// No connection is left, so the program can be stopped.
    pub(crate) is_closed: bool,
    /// The program is gone, and the user's data is put away or safely left.
    pub(crate) is_finished: bool,

    pub(crate) connections: u32,
    /// When a connection last closed, or somebody last logged in.
    pub(crate) last_seen: Instant,
    /// By the program's output: logins that no logout has followed.
    pub(crate) logins: u32,
    pub(crate) is_logged_out: bool,

    pub(crate) reports: Vec<Report>,
}

/// Counts as one of the user's connections until it is dropped.
pub(crate) struct Attendance<'a>(&'a Board);

impl Board {
    pub(crate) fn new() -> Self {
        let state = State {
            is_ready: false,
            named: None,
            user: None,
            version: None,
            is_erased: false,
            is_open: false,
            is_ending: false,
            is_closed: false,
            is_finished: false,
            connections: 0,
            last_seen: Instant::now(),
            logins: 0,
            is_logged_out: false,
            reports: Vec::new(),
        };
        Self { state: watch::Sender::new(state), changed: Notify::new() }
    }

    pub(crate) fn read<T>(&self, read: impl FnOnce(&State) -> T) -> T {
        read(&self.state.borrow())
    }

    pub(crate) fn change(&self, change: impl FnOnce(&mut State)) {
        self.state.send_modify(change);
        self.changed.notify_one();
    }

    pub(crate) async fn until(&self, holds: impl FnMut(&State) -> bool) {
        let _ = self.state.subscribe().wait_for(holds).await;
    }

    pub(crate) fn attend(&self) -> Attendance<'_> {
        self.change(|state| state.connections += 1);
        Attendance(self)
    }

    /// Ends the instance, if the user's head has moved on since their first connection.
    pub(crate) fn note_version(&self, version: u64) {
        if self.read(|state| state.version.is_some_and(|known| known < version)) {
            self.change(|state| {
                (state.version, state.is_erased, state.is_ending) = (Some(version), true, true);
            });
        }
    }

    pub(crate) fn end(&self) {
        self.change(|state| state.is_ending = true);
    }

    /// Ends the instance, for a reason that `standby status` shows. It must quote no output.
    pub(crate) fn fail(&self, reason: &str) {
        let reason = match self.read(|state| state.user.clone()) {
            Some(user) => format!("for {user}, {reason}"),
            None => reason.to_owned(),
        };
        tracing::warn!("{reason}");
        let report = Report::Failed(reason.chars().take(MAX_TROUBLE_CHARS).collect());
        self.change(|state| state.reports.push(report));
        self.end();
    }

    pub(crate) fn take_reports(&self) -> Vec<Report> {
        let mut reports = Vec::new();
        self.state.send_if_modified(|state| {
            reports.append(&mut state.reports);
            false
        });
        reports
    }
}

impl Drop for Attendance<'_> {
    fn drop(&mut self) {
        self.0.change(|state| {
            state.connections -= 1;
            state.last_seen = Instant::now();
        });
    }
}
