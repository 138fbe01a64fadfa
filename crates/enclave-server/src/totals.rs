//! What is known of a set of readings, in a form that adds up.

use std::ops::AddAssign;

/// How long a reading without a `duration` may wait for the next: an hour, and some slack.
pub(crate) const LONGEST_GAP: i64 = 65 * 60;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Totals {
    pub(crate) count: i64,
    /// The readings that have a power and a known length, and so an energy.
    pub(crate) timed: i64,
    /// In kW s, and neither is negative.
    pub(crate) imported: f64,
    pub(crate) exported: f64,
    /// Of power, impedance and tension.
    pub(crate) metrics: [Spread; 3],
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Spread {
    pub(crate) count: i64,
    pub(crate) sum: f64,
    /// NaN over nothing, which `f64::min` skips and SQLite stores as NULL.
    pub(crate) min: f64,
    pub(crate) max: f64,
}

impl Totals {
    pub(crate) fn of_reading(values: [Option<f64>; 3], seconds: Option<i64>) -> Self {
        let energy = values[0].zip(seconds).map(|(power, seconds)| power * seconds as f64);
        let spread = |value| Spread { count: 1, sum: value, min: value, max: value };
        Self {
            count: 1,
            timed: energy.is_some().into(),
            imported: energy.map_or(0.0, |energy| energy.max(0.0)),
            exported: energy.map_or(0.0, |energy| (-energy).max(0.0)),
            metrics: values.map(|value| value.map_or_else(Spread::default, spread)),
        }
    }
}

/// From kW s.
pub(crate) fn kwh(energy: f64) -> f64 {
    energy / 3600.0
}

impl Spread {
    pub(crate) fn mean(self) -> Option<f64> {
        (self.count > 0).then(|| self.sum / self.count as f64)
    }
}

impl Default for Spread {
    fn default() -> Self {
        Self { count: 0, sum: 0.0, min: f64::NAN, max: f64::NAN }
    }
}

impl AddAssign for Totals {
    fn add_assign(&mut self, other: Self) {
        self.count += other.count;
        self.timed += other.timed;
        self.imported += other.imported;
        self.exported += other.exported;
        for (own, other) in self.metrics.iter_mut().zip(other.metrics) {
            own.count += other.count;
            own.sum += other.sum;
            own.min = own.min.min(other.min);
            own.max = own.max.max(other.max);
        }
    }
}
