//! What the shield's tasks tell each other.

use standby_instance::Presence;
use standby_proto::{UserName, instance::Report};
use tokio::{
    sync::{Notify, watch},
    time::Instant,
};

use crate::{program::Program, relay::Limits};

const MAX_TROUBLE_CHARS: usize = 1000;

pub struct Board {
    state: watch::Sender<State>,
    /// Wakes the instance's life.
    pub changed: Notify,
}

/// Each flag but `is_logged_out` is raised once and stays so.
pub struct State {
    /// The program's output has said that it is ready.
    pub is_ready: bool,
    /// The name under which somebody has reached a program that ends TLS itself. It is unproved.
    pub(crate) named: Option<UserName>,
    /// Who has proved that the instance is theirs. Nothing is provisioned before that.
    pub user: Option<UserName>,
    /// The latest version of their head. Only erasing and reopening raise it.
    pub(crate) version: Option<u64>,
    /// The account has been erased since this instance became theirs.
    pub(crate) is_erased: bool,
    /// The user's data is in place, and the program runs.
    pub is_open: bool,
    pub is_ending: bool,
    /// No connection is left, so the program can be stopped.
    pub(crate) is_closed: bool,
    /// The program is gone, and the user's data is put away or safely left.
    pub is_finished: bool,

    pub connections: u32,
    /// When a connection last closed, or somebody last logged in.
    pub(crate) last_seen: Instant,
    /// By the program's output: logins that no logout has followed.
    pub(crate) logins: u32,
    pub(crate) is_logged_out: bool,

    pub(crate) reports: Vec<Report>,
}

/// Counts as one of the user's connections until it is dropped.
pub struct Attendance<'a>(&'a Board);

impl Default for Board {
    fn default() -> Self {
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
}

impl Board {
    pub fn read<T>(&self, read: impl FnOnce(&State) -> T) -> T {
        read(&self.state.borrow())
    }

    pub fn change(&self, change: impl FnOnce(&mut State)) {
        self.state.send_modify(change);
        self.changed.notify_one();
    }

    pub async fn until(&self, holds: impl FnMut(&State) -> bool) {
        let _ = self.state.subscribe().wait_for(holds).await;
    }

    pub fn attend(&self) -> Attendance<'_> {
        self.change(|state| state.connections += 1);
        Attendance(self)
    }

    /// Whether the user's connections, or the program's output, say that the instance is wanted.
    pub fn presence(&self, program: &Program, limits: Limits) -> Presence {
        let (now, idle) = (Instant::now(), program.idle.unwrap_or(limits.quiet));
        self.read(|state| match state.last_seen + idle {
            _ if state.user.is_none() || state.is_logged_out => Presence::Deserted,
            _ if state.connections > 0 => Presence::Session(now + limits.life),
            end if now < end => Presence::Session(end),
            _ => Presence::Deserted,
        })
    }

    /// Ends the instance, if the user's head has moved on since their first connection.
    pub(crate) fn note_version(&self, version: u64) {
        if self.read(|state| state.version.is_some_and(|known| known < version)) {
            self.change(|state| {
                (state.version, state.is_erased, state.is_ending) = (Some(version), true, true);
            });
        }
    }

    pub fn end(&self) {
        self.change(|state| state.is_ending = true);
    }

    /// Ends the instance, for a reason that `standby status` shows. It must quote no output.
    pub fn fail(&self, reason: &str) {
        let reason = match self.read(|state| state.user.clone()) {
            Some(user) => format!("for {user}, {reason}"),
            None => reason.to_owned(),
        };
        tracing::warn!("{reason}");
        let report = Report::Failed(reason.chars().take(MAX_TROUBLE_CHARS).collect());
        self.report(report);
        self.end();
    }

    pub fn report(&self, report: Report) {
        self.change(|state| state.reports.push(report));
    }

    pub fn take_reports(&self) -> Vec<Report> {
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
