//! What a load saw.

use std::{fmt, time::Duration};

/// How many faults are described. All are counted.
const MAX_CAUSES: usize = 10;

#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Report {
    /// One for each operation, whether or not it succeeded.
    pub samples: Vec<Sample>,
    /// How many answers differed from what was written.
    pub wrong: usize,
    /// The first few failures and wrong answers.
    pub causes: Vec<String>,
}

#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Sample {
    pub operation: Operation,
    /// An index into the timetable.
    pub visit: usize,
    /// From the start of the run.
    pub due: Duration,
    /// From when it was due until it ended, retries included.
    pub latency: Duration,
    /// LOGOUT's are not counted, though they are timed.
    pub retries: u32,
    pub failed: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Operation {
    Login,
    QueryAvg,
    Write,
    LongWrite,
    Logout,
}

/// Times in order, for exact percentiles.
#[derive(Debug, Clone)]
pub struct Latencies(Vec<Duration>);

impl Report {
    pub fn of(&self, operation: Operation) -> impl Iterator<Item = &Sample> {
        self.samples.iter().filter(move |sample| sample.operation == operation)
    }

    pub fn failed(&self) -> usize {
        self.samples.iter().filter(|sample| sample.failed).count()
    }

    /// Whether every operation succeeded and every answer was right.
    pub fn is_clean(&self) -> bool {
        self.causes.is_empty()
    }

    pub(crate) fn blame(&mut self, cause: String) {
        if self.causes.len() < MAX_CAUSES {
            self.causes.push(cause);
        }
    }

    pub(crate) fn merge(&mut self, other: Self) {
        self.samples.extend(other.samples);
        self.wrong += other.wrong;
        other.causes.into_iter().for_each(|cause| self.blame(cause));
    }
}

impl Operation {
    pub const ALL: &[Self] =
        &[Self::Login, Self::QueryAvg, Self::Write, Self::LongWrite, Self::Logout];
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Login => "LOGIN",
            Self::QueryAvg => "QUERY_AVG",
            Self::Write => "WRITE",
            Self::LongWrite => "LONG_WRITE",
            Self::Logout => "LOGOUT",
        })
    }
}

impl Latencies {
    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// The time, in milliseconds, that this `percent` of them did not exceed. NaN if there are none.
    pub fn millis(&self, percent: usize) -> f64 {
        let rank = (self.0.len() * percent.min(100)).div_ceil(100);
        self.0.get(rank.saturating_sub(1)).map_or(f64::NAN, |time| time.as_secs_f64() * 1e3)
    }
}

impl FromIterator<Duration> for Latencies {
    fn from_iter<T: IntoIterator<Item = Duration>>(times: T) -> Self {
        let mut times: Vec<_> = times.into_iter().collect();
        times.sort_unstable();
        Self(times)
    }
}

/// Those that failed count too: leaving them out would hide the longest waits.
impl<'a> FromIterator<&'a Sample> for Latencies {
    fn from_iter<T: IntoIterator<Item = &'a Sample>>(samples: T) -> Self {
        samples.into_iter().map(|sample| sample.latency).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_percentile_is_the_time_at_its_nearest_rank() {
        let times: Latencies = (1..=10).rev().map(Duration::from_secs).collect();
        assert_eq!([0, 50, 51, 99].map(|percent| times.millis(percent)), [1e3, 5e3, 6e3, 1e4]);
    }
}
