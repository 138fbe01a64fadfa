//! The readings that one run has written for one user, and so what every average must be.

use std::ops::Range;

use standby_meter_client::{Average, Reading, Selection};

/// The device of every reading that a load writes or asks about.
pub const DEVICE: &str = "standby-load";
pub(crate) const PER_HOUR: u64 = 3600 / STEP;
const STEP: u64 = 15;
/// The values repeat after this many readings.
const PERIOD: u64 = 251;

/// Its times and values are random for each run. So another run's readings are seldom in its range,
/// are replaced if they are, and cannot stand in for a write that was lost.
pub(crate) struct History {
    start: u64,
    salt: u64,
    /// How many readings have been acknowledged. Only those are asked about.
    pub(crate) len: u64,
}

impl History {
    pub(crate) fn new() -> Self {
        Self { start: fastrand::u64(..900_000_000), salt: fastrand::u64(..1 << 20), len: 0 }
    }

    /// The readings that come next. They are the same until `len` moves, so a failed write is harmless.
    pub(crate) fn next(&self, count: u64) -> Vec<Reading> {
        let reading = |index| {
            let [power, impedance, tension] = self.values((index % PERIOD) as f64);
            let reading = Reading::at(self.time(index)).with_device(DEVICE);
            reading.with_power(power).with_impedance(impedance).with_tension(tension)
        };
        (self.len..self.len + count).map(reading).collect()
    }

    pub(crate) fn random_range(&self) -> Range<u64> {
        let start = fastrand::u64(..self.len.max(1));
        start..fastrand::u64(start + 1..=self.len.max(1)).min(self.len)
    }

    pub(crate) fn selection(&self, range: &Range<u64>) -> Selection {
        Selection::between(self.time(range.start), self.time(range.end)).with_device(DEVICE)
    }

    pub(crate) fn check(&self, range: &Range<u64>, got: &Average) -> Result<(), String> {
        let count = range.end - range.start;
        if got.count != count {
            return Err(format!("{} readings where {count} were written", got.count));
        }
        let triangle = |n: u64| n * n.saturating_sub(1) / 2;
        let sum_below = |end| end / PERIOD * triangle(PERIOD) + triangle(end % PERIOD);
        let phase = (sum_below(range.end) - sum_below(range.start)) as f64 / count as f64;
        let agrees = |(got, written): (Option<f64>, f64)| match got {
            Some(got) => (got - written).abs() <= 1e-12 * written,
            None => count == 0,
        };
        match [got.power, got.impedance, got.tension]
            .into_iter()
            .zip(self.values(phase))
            .all(agrees)
        {
            true => Ok(()),
            false => Err(format!("the mean of {count} readings is not that of those written")),
        }
    }

    fn time(&self, index: u64) -> i64 {
        (self.start + index * STEP) as i64
    }

    /// Linear, so that the mean phase gives the mean values. Binary fractions, so that sums are exact.
    fn values(&self, phase: f64) -> [f64; 3] {
        let salt = self.salt as f64 / f64::from(1 << 20);
        [0.25 + salt + phase / 64.0, 40.0 - phase / 32.0, 226.0 + salt + phase / 32.0]
    }
}
