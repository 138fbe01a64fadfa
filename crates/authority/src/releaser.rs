//! Calling an authority as a wrapper.

use std::{path::Path, sync::mpsc, thread, time::Duration};

use standby_pki::Key;
use standby_proto::{
    Secret,
    authority::{AuthorityProtocol, Request},
};

use crate::{
    Error,
    remote::{ask, replicas},
};

const MAX_QUEUED_RELEASES: usize = 10_000;
const FINISH_DEADLINE: Duration = Duration::from_secs(2);

/// Releases the leases of a wrapper's dead instances, from a thread of its own. One that cannot be
/// released simply expires.
pub struct LeaseReleaser(mpsc::SyncSender<Job>);

enum Job {
    Release(Secret),
    Tell(mpsc::Sender<()>),
}

impl LeaseReleaser {
    pub fn start(addresses: Vec<String>, trust_dir: &Path) -> Result<Self, Error> {
        // The token is the credential, so any key will do.
        let mut replicas = replicas::<AuthorityProtocol>(addresses, trust_dir, &Key::generate())?;
        let (sender, jobs) = mpsc::sync_channel(MAX_QUEUED_RELEASES);
        thread::spawn(move || {
            for job in jobs {
                match job {
                    Job::Release(token) => match ask(&mut replicas, &Request::Release(token)) {
                        Ok(Ok(_)) => {}
                        Ok(Err(refusal)) => tracing::warn!("a lease is left to expire: {refusal}"),
                        Err(error) => tracing::debug!("a lease is left to expire: {error}"),
                    },
                    Job::Tell(waiter) => drop(waiter),
                }
            }
        });
        Ok(Self(sender))
    }

    /// Does not block.
    pub fn release(&self, token: Secret) {
        if self.0.try_send(Job::Release(token)).is_err() {
            tracing::debug!("a lease is left to expire: too many wait to be released");
        }
    }

    /// Waits a moment for the releases asked for so far, as before exiting.
    pub fn finish(&self) {
        let (waiter, done) = mpsc::channel();
        if self.0.try_send(Job::Tell(waiter)).is_ok() {
            let _ = done.recv_timeout(FINISH_DEADLINE);
        }
    }
}
