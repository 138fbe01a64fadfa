//! Keeping instances from deleting blobs, and knowing whether that held throughout.

use std::{
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::{Duration, Instant, SystemTime},
};

use standby_authority::Remote;
use standby_proto::{operator::OperatorCommand, random_bytes};

use crate::Error;

/// How long the pause of a restore or a recovery outlives its process.
pub(crate) const DEFAULT_TERM: Duration = Duration::from_secs(120);
/// The authority counts whole seconds.
const ROUNDING: Duration = Duration::from_secs(1);

/// Ends when it is dropped, or else when its term runs out.
pub(crate) struct Pause<'a> {
    pub(crate) remote: &'a mut Remote,
    id: u64,
    term: Duration,
    /// When the last renewal was sent. The first clock stops while the machine sleeps, and the
    /// second can be set back.
    renewed: (Instant, SystemTime),
}

impl<'a> Pause<'a> {
    pub(crate) fn start(remote: &'a mut Remote, term: Duration) -> Result<Self, Error> {
        let id = u64::from_be_bytes(random_bytes());
        let mut pause = Self { remote, id, term, renewed: (Instant::now(), SystemTime::now()) };
        pause.ask_for(term)?;
        Ok(pause)
    }

    /// Runs `work`, and fails unless deletion has been paused from the start until its end.
    pub(crate) fn during<T>(
        &mut self,
        work: impl FnOnce() -> Result<T, Error>,
    ) -> Result<T, Error> {
        let (working, done) = mpsc::channel::<()>();
        thread::scope(|scope| {
            let keeper = scope.spawn(move || {
                while done.recv_timeout(self.term / 4) == Err(RecvTimeoutError::Timeout) {
                    match self.renew() {
                        // The next renewal tells whether the authority was away for too long.
                        Ok(()) | Err(Error::Authority(_)) => {}
                        Err(lapsed) => return Err(lapsed),
                    }
                }
                self.renew()
            });
            let result = work();
            drop(working);
            keeper.join().expect("renewing does not panic").and(result)
        })
    }

    fn renew(&mut self) -> Result<(), Error> {
        let now = (Instant::now(), SystemTime::now());
        let held = self.remote.summary()?.deletion_paused;
        self.ask_for(self.term)?;
        let gap = self.renewed.0.elapsed().max(self.renewed.1.elapsed().unwrap_or_default());
        if !held || gap + ROUNDING >= self.term {
            return Err(Error::PauseLapsed);
        }
        self.renewed = now;
        Ok(())
    }

    fn ask_for(&mut self, term: Duration) -> Result<(), Error> {
        let pause = OperatorCommand::PauseDeletion { backup: self.id, seconds: term.as_secs() };
        Ok(self.remote.operate(pause).map(drop)?)
    }
}

impl Drop for Pause<'_> {
    fn drop(&mut self) {
        _ = self.ask_for(Duration::ZERO);
    }
}
