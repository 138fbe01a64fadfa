//! Keeping instances from deleting blobs, and knowing whether that held throughout.
//!
//! A pause does not stop a restore, which deletes once its epoch has begun. So it also fails when
//! another command begins an epoch.

use std::{
    collections::BTreeMap,
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::{Duration, Instant, SystemTime},
};

use standby_authority::Remote;
use standby_proto::{
    operator::{Account, OperatorCommand},
    random_bytes,
    storage::Head,
};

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
    /// `None` while the authority has no heads.
    epoch: Option<u64>,
    /// When the last renewal was sent. The first clock stops while the machine sleeps, and the
    /// second can be set back.
    renewed: (Instant, SystemTime),
}

impl<'a> Pause<'a> {
    pub(crate) fn start(remote: &'a mut Remote, term: Duration) -> Result<Self, Error> {
        let (id, epoch) = (u64::from_be_bytes(random_bytes()), remote.summary()?.epoch);
        let renewed = (Instant::now(), SystemTime::now());
        let mut pause = Self { remote, id, term, epoch, renewed };
        pause.ask_for(term)?;
        Ok(pause)
    }

    /// None if the authority has lost them.
    pub(crate) fn heads(&mut self) -> Result<BTreeMap<Account, Head>, Error> {
        let heads = if self.epoch.is_some() { self.remote.heads()? } else { Vec::new() };
        Ok(BTreeMap::from_iter(heads))
    }

    /// As [`Remote::replace_heads`]. The pause goes on in the new epoch.
    pub(crate) fn replace_heads(
        &mut self,
        last: u64,
        replace: impl FnOnce(BTreeMap<Account, Head>) -> Result<Vec<(Account, Head)>, Error>,
    ) -> Result<u64, Error> {
        let replace = |current| replace(BTreeMap::from_iter(current));
        Ok(*self.epoch.insert(self.remote.replace_heads((self.epoch, last), replace)?))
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
        let summary = self.remote.summary()?;
        self.ask_for(self.term)?;
        let gap = self.renewed.0.elapsed().max(self.renewed.1.elapsed().unwrap_or_default());
        if !summary.deletion_paused || gap + ROUNDING >= self.term {
            return Err(Error::PauseLapsed);
        }
        if summary.epoch != self.epoch {
            return Err(Error::Overlapped);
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
