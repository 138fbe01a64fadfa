//! What one replica shows of itself: whether it is ready, and its metrics.

mod labels;
mod watched;

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

pub(crate) use labels::{Kind, Verdict};
use standby_admin::metrics::Page;
use standby_proto::{operator::Summary, pool::Histogram};
pub(crate) use watched::Watched;

/// Its answers come from memory, so they are as quick when the state is away.
#[derive(Clone, Default)]
pub struct Monitor(Arc<Mutex<Figures>>);

#[derive(Default)]
struct Figures {
    answers: [[u64; Verdict::ALL.len()]; Kind::ALL.len()],
    times: [Histogram; Kind::ALL.len()],
    unavailable: u64,
    damaged: u64,
    certificates: Vec<Expiry>,
    collateral: Vec<(String, Duration)>,
    /// From the last look at the state, if that succeeded.
    summary: Option<Summary>,
    /// That look could write too.
    is_up: bool,
}

/// When the first of a file's certificates ends.
pub(crate) struct Expiry {
    pub(crate) kind: &'static str,
    pub(crate) purpose: &'static str,
    pub(crate) at: Duration,
}

impl Monitor {
    /// Whether the state could be read and written a moment ago.
    pub fn is_ready(&self) -> bool {
        self.figures().is_up
    }

    /// In Prometheus's text format.
    pub fn metrics(&self) -> String {
        let (mut page, figures) = (Page::default(), self.figures());
        figures.requests(&mut page);
        figures.state(&mut page);
        figures.expiries(&mut page);
        page.gauge("standby_authority_time_seconds", "The replica's clock, as a Unix time.")
            .sample(&[], crate::now().as_secs_f64());
        page.into_text()
    }

    pub(crate) fn new(certificates: Vec<Expiry>) -> Self {
        Self(Arc::new(Mutex::new(Figures { certificates, ..Figures::default() })))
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

impl Figures {
    fn requests(&self, page: &mut Page) {
        page.counter("standby_authority_requests_total", "Requests, by what came of them.");
        for (kind, request) in Kind::ALL {
            for (verdict, outcome) in Verdict::ALL {
                let count = self.answers[kind as usize][verdict as usize];
                page.sample(&[("request", request), ("outcome", outcome)], count as f64);
            }
        }
        page.histogram("standby_authority_request_seconds", "From a request until its answer.");
        for (kind, request) in Kind::ALL {
            page.durations(&[("request", request)], &self.times[kind as usize]);
        }
    }

    fn state(&self, page: &mut Page) {
        page.gauge(
            "standby_authority_state_up",
            "1 if the state could be read and written a moment ago.",
        )
        .sample(&[], self.is_up.into());
        page.counter("standby_authority_state_failures_total", "Failed calls to the state.")
            .sample(&[("kind", "unavailable")], self.unavailable as f64)
            .sample(&[("kind", "damaged")], self.damaged as f64);
        let Some(Summary { policy, epoch, .. }) = &self.summary else { return };
        page.gauge("standby_authority_policy_serial", "The policy in force, or 0 if none is.")
            .sample(&[], policy.as_ref().map_or(0, |policy| policy.serial) as f64);
        page.gauge("standby_authority_epoch", "The heads' epoch, or 0 until the store is started.")
            .sample(&[], epoch.unwrap_or(0) as f64);
        let apps = || policy.iter().flat_map(|policy| &policy.apps);
        page.gauge("standby_authority_leases", "Leases in use, at all replicas together.");
        for app in apps() {
            page.sample(&[("app", app.name.as_str())], app.leases.into());
        }
        page.gauge("standby_authority_max_leases", "The policy's cap on leases.");
        for app in apps() {
            page.sample(&[("app", app.name.as_str())], app.max_leases.into());
        }
    }

    fn expiries(&self, page: &mut Page) {
        page.gauge(
            "standby_authority_certificate_expiry_timestamp_seconds",
            "When the first of these certificates ends.",
        );
        for Expiry { kind, purpose, at } in &self.certificates {
            page.sample(&[("kind", kind), ("purpose", purpose)], at.as_secs_f64());
        }
        page.gauge(
            "standby_authority_collateral_expiry_timestamp_seconds",
            "When the collateral of a platform in use stops verifying quotes.",
        );
        for (platform, at) in &self.collateral {
            page.sample(&[("platform", platform)], at.as_secs_f64());
        }
    }
}
