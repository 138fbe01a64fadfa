//! The threads and the limits that a server runs with.

use anyhow::Result;
use rustix::process::{Resource, getrlimit, setrlimit};

use crate::heap;

/// Runs a server, with as many descriptors as the system allows.
pub fn on_every_core(server: impl Future<Output = Result<()>>) -> Result<()> {
    let mut limit = getrlimit(Resource::Nofile);
    // Some systems refuse "unlimited" here.
    limit.current = limit.current.max(Some(limit.maximum.unwrap_or(10_240)));
    if let Err(error) = setrlimit(Resource::Nofile, limit) {
        tracing::warn!("cannot raise the limit on open files: {error}");
    }
    heap::give_large_blocks_back();
    let runtime = tokio::runtime::Runtime::new()?;
    let result = runtime.block_on(server);
    runtime.shutdown_timeout(std::time::Duration::from_secs(2));
    result
}

pub fn every_core() -> usize {
    std::thread::available_parallelism().map_or(1, |cores| cores.get().min(256))
}
