//! What the authority answers. Nothing below reads a clock or a socket.

mod admission;
mod certificates;
mod commands;
mod context;
mod heads;
mod leases;
#[cfg(test)]
mod tests;

use std::{
    path::PathBuf,
    sync::{Arc, Mutex},
    time::Duration,
};

use context::{Context, PolicyCache};
use standby_proto::{
    authority::{Call, Refusal, Reply, Request},
    operator::{Command, Outcome},
};

use crate::{
    CollateralSource, Error,
    collateral::Cache,
    credentials::{Credentials, STATE_FILE},
    state::{Sqlite, State},
};

pub struct Config {
    /// A deployment's `authority` directory.
    pub dir: PathBuf,
    /// The SQLite file of the state, if not the one in `dir`.
    pub state_file: Option<PathBuf>,
    /// Where Intel's collateral comes from. Simulation mode needs none.
    pub collateral: Option<CollateralSource>,
}

pub struct Authority {
    credentials: Credentials,
    state: Box<dyn State>,
    collateral: Option<Cache>,
    policy: PolicyCache,
    /// Admissions all change one count, so within a replica they take turns and do not collide.
    lease_count_turn: Mutex<()>,
}

impl Authority {
    pub fn open(config: Config) -> Result<Self, Error> {
        let credentials = Credentials::read(&config.dir)?;
        let path = config.state_file.unwrap_or_else(|| config.dir.join(STATE_FILE));
        let state = Sqlite::open(&path).map_err(standby_pki::Error::in_file(&path))?;
        Ok(Self {
            credentials,
            state: Box::new(state),
            collateral: config.collateral.map(Cache::new).transpose()?,
            policy: PolicyCache::default(),
            lease_count_turn: Mutex::default(),
        })
    }

    /// Answers an instance or a wrapper. `peer` is the public key that TLS has proved.
    pub(crate) fn answer(
        &self,
        peer: &[u8],
        request: Request,
        now: Duration,
    ) -> Result<Reply, Refusal> {
        let context = &self.context(peer, now);
        match request {
            Request::Admit { lease, app, evidence } => {
                admission::admit(context, lease, &app, &evidence)
            }
            Request::Release(token) => leases::release(context, token.digest()),
            Request::Leased { lease, call } => match call {
                Call::Renew => leases::renew(context, lease),
                Call::Reattest { evidence } => admission::reattest(context, lease, &evidence),
                Call::Collateral { evidence } => admission::collateral(context, lease, &evidence),
                Call::Login { chain } => heads::login(context, lease, &chain),
                Call::ReadHead => heads::read(context, lease),
                Call::Swap { expected, new } => heads::swap(context, lease, expected, new),
                Call::RenewCertificate { chain, request } => {
                    certificates::renew(context, lease, &chain, &request)
                }
            },
        }
    }

    /// Answers an operator or the owner.
    pub(crate) fn obey(
        &self,
        peer: &[u8],
        command: Command,
        now: Duration,
    ) -> Result<Outcome, Refusal> {
        commands::obey(&self.context(peer, now), command)
    }

    /// Frees the leases that have run out.
    pub(crate) fn sweep(&self, now: Duration) -> Result<(), Refusal> {
        leases::sweep(&self.context(&[], now))
    }

    pub(crate) fn tls(&self) -> Arc<rustls::ServerConfig> {
        self.credentials.tls.clone()
    }

    fn context<'a>(&'a self, peer: &'a [u8], now: Duration) -> Context<'a> {
        Context {
            peer,
            now,
            credentials: &self.credentials,
            state: &*self.state,
            collateral: self.collateral.as_ref(),
            policy_cache: &self.policy,
            lease_count_turn: &self.lease_count_turn,
        }
    }
}
