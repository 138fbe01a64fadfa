//! The figures, as Prometheus reads them.

use std::time::Duration;

use standby_admin::metrics::Page;
use standby_proto::operator::Summary;

use super::{Expiry, Figures, Kind, Monitor, Verdict};

impl Monitor {
    pub fn metrics(&self) -> String {
        self.figures().page(crate::now()).into_text()
    }
}

impl Figures {
    pub fn page(&self, now: Duration) -> Page {
        let mut page = Page::default();
        self.requests(&mut page);
        self.state(&mut page);
        self.expiries(&mut page);
        page.gauge("standby_authority_time_seconds", "The replica's clock, as a Unix time.")
            .sample(&[], now.as_secs_f64());
        page
    }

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
