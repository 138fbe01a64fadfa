//! Keeping instances from deleting blobs, so that a reader can catch up with a busy account. If a
//! pause runs out, the reader only has to read a head again.

use std::{
    sync::{Mutex, PoisonError},
    time::Duration,
};

use standby_proto::{operator::OperatorCommand, random_bytes};

use crate::{Error, Site};

/// How long a pause outlives its process.
pub(crate) const DEFAULT_TERM: Duration = Duration::from_secs(120);

/// Ends when it is dropped, or else when its term runs out.
pub(crate) struct Pause<'a> {
    site: Site<'a>,
    id: u64,
    term: Duration,
    renewed: Mutex<Duration>,
}

impl<'a> Pause<'a> {
    pub(crate) fn start(site: Site<'a>, term: Duration) -> Result<Self, Error> {
        let pause = Self {
            site,
            id: u64::from_be_bytes(random_bytes()),
            term,
            renewed: site.runner.now().into(),
        };
        pause.ask_for(term)?;
        Ok(pause)
    }

    /// Renews it if that is due.
    pub(crate) fn keep(&self) {
        let (now, mut renewed) =
            (self.site.runner.now(), self.renewed.lock().unwrap_or_else(PoisonError::into_inner));
        if now.abs_diff(*renewed) >= self.term / 4 {
            *renewed = now;
            _ = self.ask_for(self.term);
        }
    }

    fn ask_for(&self, term: Duration) -> Result<(), Error> {
        let pause = OperatorCommand::PauseDeletion { backup: self.id, seconds: term.as_secs() };
        Ok(self.site.remote.operate(pause).map(drop)?)
    }
}

impl Drop for Pause<'_> {
    fn drop(&mut self) {
        _ = self.ask_for(Duration::ZERO);
    }
}
