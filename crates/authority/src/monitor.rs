//! What one replica shows of itself: whether it is ready, and its metrics.

mod labels;
#[cfg(feature = "standalone")]
mod page;
#[cfg(feature = "standalone")]
mod watched;

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

pub use labels::Kind;
pub(crate) use labels::Verdict;
use serde::{Deserialize, Serialize};
use standby_pki::{Chain, issue::expiry};
use standby_proto::{operator::Summary, pool::Histogram};
#[cfg(feature = "standalone")]
pub(crate) use watched::Watched;

use crate::state::Failure;

/// Its answers come from memory, so they are as quick when the state is away.
#[derive(Clone, Default)]
pub struct Monitor(Arc<Mutex<Figures>>);

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Figures {
    answers: [[u64; Verdict::ALL.len()]; Kind::ALL.len()],
    times: [Histogram; Kind::ALL.len()],
    unavailable: u64,
    damaged: u64,
    certificates: Vec<Expiry>,
    pub collateral: Vec<(String, Duration)>,
    /// From the last look at the state, if that succeeded.
    summary: Option<Summary>,
    /// That look could write too.
    is_up: bool,
}

/// When the first of a file's certificates ends.
#[derive(Clone, Serialize, Deserialize)]
pub struct Expiry {
    kind: String,
    purpose: String,
    at: Duration,
}

impl Monitor {
    /// Whether the state could be read and written a moment ago.
    pub fn is_ready(&self) -> bool {
        self.figures().is_up
    }

    /// A copy of what it has counted and seen.
    pub fn snapshot(&self) -> Figures {
        self.figures().clone()
    }

    pub fn set_certificates(&self, certificates: Vec<Expiry>) {
        self.figures().certificates = certificates;
    }

    /// For an office that cannot even look.
    pub fn lose_state(&self) {
        self.saw(None, false, Vec::new());
    }

    pub fn note(&self, failure: &Failure) {
        match failure {
            Failure::Unavailable(_) => self.figures().unavailable += 1,
            Failure::Damaged(_) => self.figures().damaged += 1,
        }
    }

    pub(crate) fn answered(&self, kind: Kind, verdict: Verdict, took: Duration) {
        let mut figures = self.figures();
        figures.answers[kind as usize][verdict as usize] += 1;
        figures.times[kind as usize].record(took);
    }

    pub(crate) fn saw(
        &self,
        summary: Option<Summary>,
        is_up: bool,
        collateral: Vec<(String, Duration)>,
    ) {
        let mut figures = self.figures();
        (figures.summary, figures.is_up, figures.collateral) = (summary, is_up, collateral);
    }

    fn figures(&self) -> MutexGuard<'_, Figures> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Expiry {
    pub(crate) fn of(kind: &str, purpose: &str, chain: &Chain) -> Result<Self, standby_pki::Error> {
        let ends = chain.iter().map(expiry).collect::<Result<Vec<_>, _>>()?;
        let at = ends.into_iter().min().unwrap_or_default();
        Ok(Self { kind: kind.into(), purpose: purpose.into(), at })
    }
}
