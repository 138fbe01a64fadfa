//! What the authority answers. Nothing below reads a clock or a socket.

mod admission;
mod cap;
mod certificates;
mod commands;
mod context;
mod heads;
mod leases;
#[cfg(test)]
mod tests;

use std::{path::PathBuf, sync::Arc, time::Duration};

use context::{Context, PolicyCache};
use standby_proto::{
    authority::{Call, Refusal, Reply, Request},
    operator::{Command, Outcome},
};

use crate::{
    CollateralSource, Error, EtcdConfig, Monitor,
    collateral::{self, Cache},
    credentials::{self, Credentials, STATE_FILE},
    monitor::Watched,
    state::{Etcd, Sqlite, State, migrate},
};

pub struct Config {
    /// A deployment's `authority` directory.
    pub dir: PathBuf,
    /// The SQLite file of the state, if not the one in `dir`.
    pub state_file: Option<PathBuf>,
    /// Where replicas share the state, in place of that file.
    pub etcd: Option<EtcdConfig>,
    /// Where Intel's collateral comes from. Simulation mode needs none.
    pub collateral: Option<CollateralSource>,
}

pub struct Authority {
    credentials: Credentials,
    state: Watched,
    collateral: Option<Cache>,
    policy: PolicyCache,
    turns: cap::Turns,
}

impl Config {
    /// The state in `dir`, and no source of collateral.
    pub fn new(dir: PathBuf) -> Self {
        Self { dir, state_file: None, etcd: None, collateral: None }
    }

    /// Moves the state from its file to etcd, and returns how many records it had. No authority
    /// can use the file afterwards. A move that fails can be run again.
    pub fn move_to_etcd(&self) -> Result<usize, Error> {
        let etcd = self.open_etcd()?.ok_or(Error::Invalid("no etcd is named".into()))?;
        migrate(&self.file(), &etcd)
    }

    fn open_state(&self) -> Result<Box<dyn State>, Error> {
        let file = self.file();
        Ok(match self.open_etcd()? {
            Some(etcd) => Box::new(etcd),
            None => Box::new(Sqlite::open(&file).map_err(standby_pki::Error::in_file(&file))?),
        })
    }

    fn open_etcd(&self) -> Result<Option<Etcd>, Error> {
        let open = |etcd| Etcd::new(etcd, &credentials::state_key(&self.dir)?);
        self.etcd.as_ref().map(open).transpose()
    }

    fn file(&self) -> PathBuf {
        self.state_file.clone().unwrap_or_else(|| self.dir.join(STATE_FILE))
    }
}

impl Authority {
    /// Succeeds while etcd is away: the [`Monitor`] says when the state can be read.
    pub fn open(config: Config) -> Result<Self, Error> {
        let credentials = Credentials::read(&config.dir)?;
        let monitor = Monitor::new(credentials::expiries(&config.dir, config.etcd.as_ref())?);
        Ok(Self {
            credentials,
            state: Watched { state: config.open_state()?, monitor },
            collateral: config.collateral.map(Cache::new).transpose()?,
            policy: PolicyCache::default(),
            turns: cap::Turns::default(),
        })
    }

    pub fn monitor(&self) -> &Monitor {
        &self.state.monitor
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

    /// Frees the leases that have run out, and the space of old values.
    pub(crate) fn sweep(&self, now: Duration) -> Result<(), Refusal> {
        // First, since a state that is full frees no lease.
        let tidied = self.state.tidy();
        leases::sweep(&self.context(&[], now)).and(tidied.map_err(Into::into))
    }

    /// Brings the monitor up to date.
    pub(crate) fn look(&self, now: Duration) -> Result<(), Refusal> {
        let mut expiries: Vec<_> = self.collateral.iter().flat_map(|it| it.expiries(now)).collect();
        if let Some((_, simulated)) = &self.credentials.simulator {
            expiries.extend(collateral::expiry(simulated).map(|at| ("simulated".to_owned(), at)));
        }
        let summary = commands::summary(&self.context(&[], now));
        let result = summary.as_ref().map(drop).map_err(Refusal::clone);
        self.monitor().saw(summary.ok(), expiries);
        result
    }

    pub(crate) fn tls(&self) -> Arc<rustls::ServerConfig> {
        self.credentials.tls.clone()
    }

    fn context<'a>(&'a self, peer: &'a [u8], now: Duration) -> Context<'a> {
        Context {
            peer,
            now,
            credentials: &self.credentials,
            state: &self.state,
            collateral: self.collateral.as_ref(),
            policy_cache: &self.policy,
            turns: &self.turns,
        }
    }
}
