//! What the authority answers. The rules are given the time, the state and the collateral.

mod accounts;
mod admission;
mod audit;
mod cap;
mod certificates;
mod changes;
mod commands;
mod context;
mod epochs;
mod first_release;
mod guests;
mod heads;
mod keyless;
mod leases;
mod pauses;
mod pins;
mod services;
mod sweep;
#[cfg(test)]
mod tests;
mod upgrade;
mod users;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use context::{Context, PolicyCache};
use standby_proto::{
    authority::{Call, Refusal, Reply, Request},
    operator::{Command, Outcome},
};

use crate::{
    Monitor,
    collateral::{self, Cache},
    credentials::Credentials,
    monitor::Watched,
    state::State,
};

pub struct Authority {
    credentials: Credentials,
    state: Watched,
    collateral: Option<Cache>,
    policy: PolicyCache,
    turns: cap::Turns,
    sweeper: sweep::Sweeper,
}

impl Authority {
    pub(crate) fn new(credentials: Credentials, state: Watched, collateral: Option<Cache>) -> Self {
        let (policy, turns) = (PolicyCache::default(), cap::Turns::default());
        Self { credentials, state, collateral, policy, turns, sweeper: sweep::Sweeper::default() }
    }

    pub fn monitor(&self) -> &Monitor {
        &self.state.monitor
    }

    /// Answers an instance or a wrapper. `peer` is the public key that TLS has proved.
    pub fn answer(&self, peer: &[u8], request: Request, now: Duration) -> Result<Reply, Refusal> {
        let context = &self.context(peer, now);
        match request {
            Request::Admit { lease, app, evidence } => {
                admission::admit(context, (lease, false), &app, &evidence)
            }
            Request::Join { lease, app, evidence } => {
                admission::admit(context, (lease, true), &app, &evidence)
            }
            Request::Vouch(token) => pins::vouch(context, token.digest()),
            Request::Locate(token) => pins::locate(context, token.digest()),
            Request::Store(app) => Ok(Reply::Store {
                deployment: self.credentials.deployment,
                is_used: accounts::has_databases(context, &app)?,
            }),
            Request::Release(token) => leases::release(context, token.digest()),
            Request::Leased { lease, call } => match call {
                Call::Renew => leases::renew(context, lease),
                Call::Reattest { evidence } => admission::reattest(context, lease, &evidence),
                Call::Collateral { evidence } => admission::collateral(context, lease, &evidence),
                Call::Login { chain } => heads::login(context, lease, &chain),
                Call::ReadHead => heads::read(context, lease),
                Call::Swap { expected, new } => heads::swap(context, lease, (expected, new), None),
                Call::Open { chain } => heads::open(context, lease, &chain).map(Reply::Opened),
                Call::Commit { expected, new, bytes } => {
                    heads::swap(context, lease, (expected, new), Some(bytes))
                }
                Call::AccountKeys => keyless::keys(context, lease),
                Call::Invite { chain, request, until } => {
                    guests::invite(context, lease, &chain, (&request, until))
                }
                Call::Pass { service } => services::pass(context, lease, &service),
                Call::RenewCertificate { chain, request } => {
                    certificates::renew(context, lease, &chain, &request)
                }
            },
        }
    }

    /// Answers an operator or the owner.
    pub fn obey(&self, peer: &[u8], command: Command, now: Duration) -> Result<Outcome, Refusal> {
        commands::obey(&self.context(peer, now), command)
    }

    /// Frees the leases that have run out, and the space of old values. `steady` is the time by a
    /// clock that nobody sets.
    pub(crate) fn sweep(&self, now: Duration, steady: Instant) -> Result<(), Refusal> {
        // First, since a state that is full frees no lease.
        let tidied = self.state.tidy();
        self.sweeper.sweep(&self.context(&[], now), steady).and(tidied.map_err(Into::into))
    }

    /// Brings the monitor up to date.
    pub(crate) fn look(&self, now: Duration) -> Result<(), Refusal> {
        let mut expiries: Vec<_> = self.collateral.iter().flat_map(|it| it.expiries(now)).collect();
        if let Some((_, simulated)) = &self.credentials.simulator {
            expiries.extend(collateral::expiry(simulated).map(|at| ("simulated".to_owned(), at)));
        }
        let summary = commands::summary(&self.context(&[], now));
        // A login binds its lease to the user, so a state that can only be read serves nobody.
        let result =
            summary.as_ref().map_err(Refusal::clone).and_then(|_| Ok(self.state.probe()?));
        self.monitor().saw(summary.ok(), result.is_ok(), expiries);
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
