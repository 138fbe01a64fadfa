//! A store or a backup, for a thread that blocks.

use std::{fmt, ops::ControlFlow, pin::pin};

use futures_util::TryStreamExt;
use tokio::runtime::{Builder, Runtime};

use crate::{Failure, Listed, Store};

/// The calls of [`Store`]. It is shown as its location.
pub trait Files: fmt::Display + Sync {
    fn get(&self, path: &str, limit: u64) -> Result<Option<Vec<u8>>, Failure>;

    fn put(&self, path: &str, bytes: Vec<u8>) -> Result<(), Failure>;

    fn list(
        &self,
        prefix: &str,
        each: &mut dyn FnMut(Listed) -> ControlFlow<()>,
    ) -> Result<(), Failure>;

    fn delete(&self, paths: Vec<String>) -> Result<(), Failure>;
}

/// It must not be used or dropped in async code.
pub struct Blocking {
    store: Store,
    location: String,
    runtime: Runtime,
}

impl Blocking {
    pub fn new(store: Store, location: &impl fmt::Display) -> std::io::Result<Self> {
        let runtime = Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
        Ok(Self { store, location: location.to_string(), runtime })
    }

    fn run<T>(&self, work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
        self.runtime.block_on(work).map_err(|cause| Failure(format!("{self}: {cause}")))
    }
}

impl Files for Blocking {
    fn get(&self, path: &str, limit: u64) -> Result<Option<Vec<u8>>, Failure> {
        self.run(self.store.get(path, limit))
    }

    fn put(&self, path: &str, bytes: Vec<u8>) -> Result<(), Failure> {
        self.run(self.store.put(path, bytes))
    }

    fn list(
        &self,
        prefix: &str,
        each: &mut dyn FnMut(Listed) -> ControlFlow<()>,
    ) -> Result<(), Failure> {
        self.run(async {
            let mut files = pin!(self.store.list(prefix));
            while files.try_next().await?.is_some_and(|file| each(file).is_continue()) {}
            Ok(())
        })
    }

    fn delete(&self, paths: Vec<String>) -> Result<(), Failure> {
        self.run(self.store.delete(paths))
    }
}

impl fmt::Display for Blocking {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.location.fmt(f)
    }
}
