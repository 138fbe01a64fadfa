//! Hands figures to the `prometheus` crate, which writes them out.
//!
//! The figures are counted by state machines and cross the network as plain values, so there is no
//! registry to keep: a page is written afresh for each scrape.

use axum::{
    http::header,
    response::{IntoResponse, Response},
};
use prometheus::{
    TextEncoder,
    proto::{self, Metric, MetricFamily, MetricType},
};
use standby_proto::pool::{Capacity, Figures, Histogram};

/// One wrapper's name and what is known of its pool.
pub type Pool<'a> = (&'a str, &'a Capacity, &'a Figures);

/// One page of metrics. Name a metric with `gauge`, `counter` or `histogram`, then give its samples.
#[derive(Default)]
pub struct Page(Vec<MetricFamily>);

impl Page {
    pub fn gauge(&mut self, name: &str, help: &str) -> &mut Self {
        self.begin(name, MetricType::GAUGE, help)
    }

    pub fn counter(&mut self, name: &str, help: &str) -> &mut Self {
        self.begin(name, MetricType::COUNTER, help)
    }

    pub fn histogram(&mut self, name: &str, help: &str) -> &mut Self {
        self.begin(name, MetricType::HISTOGRAM, help)
    }

    pub fn sample(&mut self, labels: &[(&str, &str)], value: f64) -> &mut Self {
        let (mut gauge, mut counter) = (proto::Gauge::default(), proto::Counter::default());
        gauge.set_value(value);
        counter.set_value(value);
        // The encoder reads the one that fits the metric's type.
        let sample = self.add(labels);
        sample.set_gauge(gauge);
        sample.set_counter(counter);
        self
    }

    pub fn durations(&mut self, labels: &[(&str, &str)], durations: &Histogram) {
        let mut total = 0u64;
        let bucket = |(bound, count)| {
            total = total.saturating_add(count);
            let mut bucket = proto::Bucket::default();
            bucket.set_upper_bound(bound as f64 / 1000.0);
            bucket.set_cumulative_count(total);
            bucket
        };
        let buckets = Histogram::BOUNDS_MS.into_iter().zip(durations.buckets).map(bucket);
        let mut histogram = proto::Histogram::default();
        histogram.set_bucket(buckets.collect());
        histogram.set_sample_sum(durations.sum.as_secs_f64());
        histogram.set_sample_count(durations.count);
        self.add(labels).set_histogram(histogram);
    }

    /// The metrics of pools, which a wrapper shows of itself and a router of all that it follows.
    pub fn pools(&mut self, pools: &[Pool]) {
        self.gauge("standby_instances", "Instances by state.");
        for (name, it, _) in pools {
            let states = ["starting", "ready", "reserved", "active", "leaving"];
            let counts = [it.starting, it.ready, it.reserved, it.active, it.leaving];
            for (state, count) in states.into_iter().zip(counts) {
                self.sample(&[("wrapper", name), ("state", state)], count.into());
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
                self.sample(&[("wrapper", name), ("kind", kind)], count as f64);
            }
        }
        self.histogram("standby_start_seconds", "From launching an instance until it is ready.");
        pools.iter().for_each(|(name, _, it)| self.durations(&[("wrapper", name)], &it.starts));
        self.histogram("standby_commit_seconds", "Commits, as the instances timed them.");
        pools.iter().for_each(|(name, _, it)| self.durations(&[("wrapper", name)], &it.commits));
    }

    pub fn into_text(mut self) -> String {
        self.0.retain(|family| !family.get_metric().is_empty());
        TextEncoder.encode_to_string(&self.0).expect("every metric has a name and a sample")
    }

    fn each(&mut self, pools: &[Pool], value: fn(&Capacity) -> u32) {
        for (name, capacity, _) in pools {
            self.sample(&[("wrapper", name)], value(capacity).into());
        }
    }

    fn begin(&mut self, name: &str, kind: MetricType, help: &str) -> &mut Self {
        let family = self.0.push_mut(MetricFamily::default());
        family.set_name(name.to_owned());
        family.set_field_type(kind);
        family.set_help(help.to_owned());
        self
    }

    fn add(&mut self, labels: &[(&str, &str)]) -> &mut Metric {
        let pair = |&(name, value): &(&str, &str)| {
            let mut pair = proto::LabelPair::default();
            pair.set_name(name.to_owned());
            pair.set_value(value.to_owned());
            pair
        };
        let family = self.0.last_mut().expect("a metric is named before its samples");
        family.mut_metric().push_mut(Metric::from_label(labels.iter().map(pair).collect()))
    }
}

/// The reply to a scrape.
pub fn response(text: String) -> Response {
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text).into_response()
}
