//! Calling the authority as a wrapper. An instance's token is the only credential.

use std::{
    sync::{Mutex, PoisonError, mpsc},
    thread,
    time::Duration,
};

use standby_pki::{Key, Roots};
use standby_proto::{
    AppName, Digest, Secret,
    authority::{AuthorityProtocol, Reply, Request, Whereabouts},
};

use crate::{Error, Replicas, replicas::LEISURELY_TIMEOUT};

const MAX_QUEUED_RELEASES: usize = 10_000;
const FINISH_DEADLINE: Duration = Duration::from_secs(2);
/// A login waits for these questions.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);

pub struct ForWrapper {
    releases: mpsc::SyncSender<Job>,
    questions: Mutex<Replicas<AuthorityProtocol>>,
}

enum Job {
    Release(Secret),
    Tell(mpsc::Sender<()>),
}

impl ForWrapper {
    pub fn start(addresses: Vec<String>, roots: &Roots) -> Self {
        let key = Key::generate();
        let connect = |timeout| Replicas::new(addresses.clone(), roots, &key, timeout);
        let (releases, jobs) = mpsc::sync_channel(MAX_QUEUED_RELEASES);
        let mut replicas: Replicas<AuthorityProtocol> = connect(LEISURELY_TIMEOUT);
        thread::spawn(move || {
            for job in jobs {
                match job {
                    Job::Release(token) => match replicas.insist(&Request::Release(token)) {
                        Ok(_) => {}
                        Err(Error::Refused(why)) => {
                            tracing::warn!("a lease is left to expire: {why}")
                        }
                        Err(error) => tracing::debug!("a lease is left to expire: {error}"),
                    },
                    Job::Tell(waiter) => drop(waiter),
                }
            }
        });
        Self { releases, questions: Mutex::new(connect(ANSWER_TIMEOUT)) }
    }

    /// Gives back the lease of a dead instance, without blocking. If that fails, the lease expires.
    pub fn release(&self, token: Secret) {
        if self.releases.try_send(Job::Release(token)).is_err() {
            tracing::debug!("a lease is left to expire: too many wait to be released");
        }
    }

    /// Waits a moment for the releases asked for so far, as before exiting.
    pub fn finish(&self) {
        let (waiter, done) = mpsc::channel();
        if self.releases.try_send(Job::Tell(waiter)).is_ok() {
            let _ = done.recv_timeout(FINISH_DEADLINE);
        }
    }

    pub fn vouch(&self, token: Secret) -> Result<(), Error> {
        self.ask(&Request::Vouch(token)).map(drop)
    }

    pub fn locate(&self, token: Secret) -> Result<Whereabouts, Error> {
        let Reply::Located(found) = self.ask(&Request::Locate(token))? else {
            return Err(Error::Unexpected);
        };
        Ok(found)
    }

    /// The deployment's id, and whether any user of `app` has a database.
    pub fn store(&self, app: AppName) -> Result<(Option<Digest>, bool), Error> {
        let Reply::Store { deployment, is_used } = self.ask(&Request::Store(app))? else {
            return Err(Error::Unexpected);
        };
        Ok((deployment, is_used))
    }

    fn ask(&self, request: &Request) -> Result<Reply, Error> {
        self.questions.lock().unwrap_or_else(PoisonError::into_inner).insist(request)
    }
}
