//! What every experiment is given.

use std::time::Duration;

use rustix::process::{Resource, getrlimit, setrlimit};
use tokio::runtime::Runtime;

use crate::binaries::Build;

pub(crate) struct Bench {
    pub(crate) length: Length,
    pub(crate) build: Build,
    pub(crate) runtime: Runtime,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Length {
    Tiny,
    Default,
    Full,
}

impl Bench {
    pub(crate) fn new(length: Length) -> Self {
        let mut limit = getrlimit(Resource::Nofile);
        limit.current = limit.current.max(Some(limit.maximum.unwrap_or(10_240)));
        // An experiment that needs more than it then has says so.
        let _ = setrlimit(Resource::Nofile, limit);
        eprintln!("Building standby and standby-meter");
        Self { length, build: Build::this(), runtime: Runtime::new().unwrap() }
    }

    /// One of three values, by the length of the run.
    pub(crate) fn pick<T>(&self, tiny: T, default: T, full: T) -> T {
        match self.length {
            Length::Tiny => tiny,
            Length::Default => default,
            Length::Full => full,
        }
    }

    pub(crate) fn seconds(&self, tiny: f64, default: f64, full: f64) -> Duration {
        Duration::from_secs_f64(self.pick(tiny, default, full))
    }

    /// Whether a process may open this many files.
    pub(crate) fn may_open(&self, files: usize) -> bool {
        getrlimit(Resource::Nofile).current.is_none_or(|limit| limit >= files as u64)
    }
}

pub(crate) fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(f64::NAN)
}

pub(crate) fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let values: Vec<_> = values.into_iter().collect();
    values.iter().sum::<f64>() / values.len() as f64
}
