//! Remembers a member's addresses. ureq would look them up for every request, on a new thread.

use std::{
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use ureq::{
    config::Config,
    http::Uri,
    unversioned::{
        resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver},
        transport::NextTimeout,
    },
};

const REMEMBERED_FOR: Duration = Duration::from_secs(5);

/// For an agent that calls one host only.
#[derive(Debug, Default)]
pub(super) struct OneHost(Mutex<Option<(Instant, ResolvedSocketAddrs)>>);

impl Resolver for OneHost {
    fn resolve(
        &self,
        uri: &Uri,
        config: &Config,
        timeout: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, ureq::Error> {
        let lock = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut known = None;
        if let Some((at, addresses)) = &mut *lock() {
            if at.elapsed() < REMEMBERED_FOR {
                return Ok(addresses.clone());
            }
            // Other requests go on with the old addresses meanwhile, and while the DNS is away.
            *at = Instant::now();
            known = Some(addresses.clone());
        }
        match DefaultResolver::default().resolve(uri, config, timeout) {
            Ok(fresh) => Ok(lock().insert((Instant::now(), fresh)).1.clone()),
            Err(error) => known.ok_or(error),
        }
    }
}
