//! How fast instances may be started.

use std::time::{Duration, Instant};

/// More at once would only make each of them late.
const MAX_STARTING: u32 = 128;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const MAX_REASON_CHARS: usize = 500;

/// After a failure, starts go one at a time with growing pauses, until one succeeds.
#[derive(Default)]
pub(super) struct Backoff {
    failure: Option<String>,
    pause: Duration,
    paused_until: Option<Instant>,
}

impl Backoff {
    pub(super) fn failed(&mut self, now: Instant, reason: &str) {
        self.failure = Some(printable(reason));
        // Starts that fail together are one failure.
        if self.paused_until.is_none() {
            self.pause = (self.pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
            self.paused_until = Some(now + self.pause);
        }
    }

    pub(super) fn succeeded(&mut self) {
        *self = Self::default();
    }

    pub(super) fn tick(&mut self, now: Instant) {
        self.paused_until.take_if(|until| *until <= now);
    }

    /// How many more may start beside those that are starting.
    pub(super) fn allowance(&self, starting: u32) -> u32 {
        match (&self.failure, self.paused_until) {
            (_, Some(_)) => 0,
            (Some(_), None) => 1u32.saturating_sub(starting),
            (None, None) => MAX_STARTING.saturating_sub(starting),
        }
    }

    pub(super) fn failure(&self) -> Option<&str> {
        self.failure.as_deref()
    }

    pub(super) fn next_deadline(&self) -> Option<Instant> {
        self.paused_until
    }
}

/// A reason is an instance's text, and ends up on a terminal.
pub(super) fn printable(reason: &str) -> String {
    reason.chars().take(MAX_REASON_CHARS).map(|c| if c.is_control() { ' ' } else { c }).collect()
}
