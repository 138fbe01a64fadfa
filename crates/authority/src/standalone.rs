//! An authority on a machine that the owner trusts, with that machine's clock and disk, or its etcd.

use std::{sync::Arc, time::Duration};

use standby_pki::read_chain;
use standby_proto::{
    authority::{Refusal, Reply, Request},
    operator::{Command, Outcome},
};

use crate::{
    Cache, Config, Error, EtcdConfig, Kind, Monitor, Office, Rules, Scene, Task,
    collateral::Collaterals,
    credentials::files,
    monitor::{Expiry, Watched},
};

pub struct Authority {
    rules: Rules,
    pub(crate) state: Watched,
    has_etcd: bool,
}

impl Authority {
    /// Succeeds while etcd is away: the [`Monitor`] says when the state can be read.
    pub fn open(config: Config) -> Result<Self, Error> {
        let (kit, monitor) = (files::kit(&config.dir)?, Monitor::default());
        let mut expiries = kit.expiries()?;
        if let Some(EtcdConfig { ca, cert, .. }) = &config.etcd {
            for (kind, path) in [("root", ca), ("online", cert)] {
                let expiry = Expiry::of(kind, "etcd", &read_chain(path)?);
                expiries.push(expiry.map_err(standby_pki::Error::in_file(path))?);
            }
        }
        monitor.set_certificates(expiries);
        let state = Watched { state: config.open_state()?, monitor };
        let cache = config.collateral.map(Cache::new).transpose()?;
        let rules = Rules::new(&kit, cache.map(|it| Arc::new(it) as Arc<dyn Collaterals>))?;
        Ok(Self { rules, state, has_etcd: config.etcd.is_some() })
    }

    pub fn answer(&self, peer: &[u8], request: Request, now: Duration) -> Result<Reply, Refusal> {
        self.at(now).answer(peer, request)
    }

    pub fn obey(&self, peer: &[u8], command: Command, now: Duration) -> Result<Outcome, Refusal> {
        self.at(now).obey(peer, command)
    }

    pub(crate) fn at(&self, now: Duration) -> Scene<'_> {
        Scene { rules: &self.rules, state: &self.state, now, members: &[] }
    }
}

impl Office for Authority {
    fn monitor(&self) -> &Monitor {
        &self.state.monitor
    }

    fn tls(&self, _name: Option<&str>) -> Option<Arc<rustls::ServerConfig>> {
        Some(self.rules.tls())
    }

    fn attend<T>(&self, _: Task, work: impl Fn(Scene) -> Result<T, Refusal>) -> Result<T, Refusal> {
        work(self.at(crate::now()))
    }

    fn is_prompt(&self, kind: Kind) -> bool {
        matches!(kind, Kind::ReadHead) && !self.has_etcd
    }
}
