//! Writes figures in Prometheus's text format.
//!
//! The figures are counted by state machines and cross the network as plain values, so there is no
//! registry to keep: a page is written afresh for each scrape.

use std::fmt::Display;

use axum::{
    http::header,
    response::{IntoResponse, Response},
};
use standby_proto::pool::{Capacity, Figures, Histogram};

/// One wrapper's name and what is known of its pool.
pub type Pool<'a> = (&'a str, &'a Capacity, &'a Figures);

/// One page of metrics. Name a metric with `gauge`, `counter` or `histogram`, then give its samples.
#[derive(Default)]
pub struct Page {
    text: String,
    metric: &'static str,
}

impl Page {
    pub fn gauge(&mut self, name: &'static str, help: &str) -> &mut Self {
        self.begin(name, "gauge", help)
    }

    pub fn counter(&mut self, name: &'static str, help: &str) -> &mut Self {
        self.begin(name, "counter", help)
    }

    pub fn histogram(&mut self, name: &'static str, help: &str) -> &mut Self {
        self.begin(name, "histogram", help)
    }

    pub fn sample(&mut self, labels: &[(&str, &str)], value: impl Display) -> &mut Self {
        self.line("", labels, value);
        self
    }

    pub fn durations(&mut self, labels: &[(&str, &str)], histogram: &Histogram) {
        let mut total = 0u64;
        for (bound, count) in Histogram::BOUNDS_MS.into_iter().zip(histogram.buckets) {
            total = total.saturating_add(count);
            let bound = (bound as f64 / 1000.0).to_string();
            self.line("_bucket", &[labels, &[("le", &bound)]].concat(), total);
        }
        self.line("_bucket", &[labels, &[("le", "+Inf")]].concat(), histogram.count);
        self.line("_sum", labels, histogram.sum.as_secs_f64());
        self.line("_count", labels, histogram.count);
    }

    /// The metrics of pools, which a wrapper shows of itself and a router of all that it follows.
    pub fn pools(&mut self, pools: &[Pool]) {
        self.gauge("standby_instances", "Instances by state.");
        for (name, it, _) in pools {
            let states = ["starting", "ready", "reserved", "active", "leaving"];
            let counts = [it.starting, it.ready, it.reserved, it.active, it.leaving];
            for (state, count) in states.into_iter().zip(counts) {
                self.sample(&[("wrapper", name), ("state", state)], count);
            }
        }
        self.gauge("standby_pool_spares", "The ready instances that the pool aims to keep.");
        self.each(pools, |capacity| capacity.spares);
        self.gauge("standby_pool_max", "The most instances that the pool runs.");
        self.each(pools, |capacity| capacity.max);
        self.gauge("standby_pool_draining", "1 if the pool takes no new users.");
        self.each(pools, |capacity| capacity.draining.into());
        self.gauge("standby_pool_failing", "1 if the pool's last start failed.");
        self.each(pools, |capacity| capacity.failure.is_some().into());
        self.counter("standby_instance_failures_total", "Failed starts, crashes and hangs.");
        for (name, _, it) in pools {
            let kinds = [("start", it.failed_starts), ("crash", it.crashes), ("hang", it.hangs)];
            for (kind, count) in kinds {
                self.sample(&[("wrapper", name), ("kind", kind)], count);
            }
        }
        self.histogram("standby_start_seconds", "From launching an instance until it is ready.");
        pools.iter().for_each(|(name, _, it)| self.durations(&[("wrapper", name)], &it.starts));
        self.histogram("standby_commit_seconds", "Commits, as the instances timed them.");
        pools.iter().for_each(|(name, _, it)| self.durations(&[("wrapper", name)], &it.commits));
    }

    pub fn into_text(self) -> String {
        self.text
    }

    fn each(&mut self, pools: &[Pool], value: fn(&Capacity) -> u32) {
        for (name, capacity, _) in pools {
            self.sample(&[("wrapper", name)], value(capacity));
        }
    }

    fn begin(&mut self, name: &'static str, kind: &str, help: &str) -> &mut Self {
        self.metric = name;
        self.text += &format!("# HELP {name} {help}\n# TYPE {name} {kind}\n");
        self
    }

    fn line(&mut self, suffix: &str, labels: &[(&str, &str)], value: impl Display) {
        let escape =
            |text: &str| text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        let pairs = labels.iter().map(|(key, value)| format!("{key}=\"{}\"", escape(value)));
        let pairs = pairs.collect::<Vec<_>>().join(",");
        let labels = if pairs.is_empty() { pairs } else { format!("{{{pairs}}}") };
        self.text += &format!("{}{suffix}{labels} {value}\n", self.metric);
    }
}

/// The reply to a scrape.
pub fn response(text: String) -> Response {
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text).into_response()
}
