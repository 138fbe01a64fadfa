//! A state whose failures are counted.

use super::Monitor;
use crate::state::{Change, Entry, Failure, State, Stored};

pub(crate) struct Watched {
    pub(crate) state: Box<dyn State>,
    pub(crate) monitor: Monitor,
}

impl Watched {
    fn count<T>(&self, result: Result<T, Failure>) -> Result<T, Failure> {
        result.inspect_err(|failure| self.note(failure))
    }
}

impl State for Watched {
    fn get(&self, keys: &[&str]) -> Result<Vec<Option<Stored>>, Failure> {
        self.count(self.state.get(keys))
    }

    fn scan(&self, prefix: &str, after: &str, limit: usize) -> Result<Vec<Entry>, Failure> {
        self.count(self.state.scan(prefix, after, limit))
    }

    fn commit(&self, change: &Change) -> Result<bool, Failure> {
        self.count(self.state.commit(change))
    }

    fn probe(&self) -> Result<(), Failure> {
        self.count(self.state.probe())
    }

    fn tidy(&self) -> Result<(), Failure> {
        self.count(self.state.tidy())
    }

    fn note(&self, failure: &Failure) {
        self.monitor.note(failure);
    }
}
