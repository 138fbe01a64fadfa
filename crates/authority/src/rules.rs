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
use standby_attest::Genuine;
use standby_proto::{
    authority::{Call, Refusal, Reply, Request},
    operator::{Command, Outcome},
};

use crate::{
    Kit, Monitor, Policy,
    collateral::{self, Collaterals},
    credentials::Credentials,
    state::State,
};

/// What the rules keep from one request to the next.
pub struct Rules {
    credentials: Credentials,
    collateral: Option<Arc<dyn Collaterals>>,
    policy: PolicyCache,
    stripes: cap::StripeLocks,
    sweeper: sweep::Sweeper,
}

/// The rules, with all that one request is judged by.
#[derive(Clone, Copy)]
pub struct Scene<'a> {
    pub rules: &'a Rules,
    pub state: &'a dyn State,
    pub now: Duration,
    /// If a group holds the state: its members, whom a new policy must still accept.
    pub members: &'a [Genuine],
}

impl Rules {
    pub fn new(
        kit: &Kit,
        collateral: Option<Arc<dyn Collaterals>>,
    ) -> Result<Self, standby_pki::Error> {
        let (policy, stripes, sweeper) = Default::default();
        Ok(Self { credentials: Credentials::new(kit)?, collateral, policy, stripes, sweeper })
    }

    pub fn tls(&self) -> Arc<rustls::ServerConfig> {
        self.credentials.tls.clone()
    }
}

impl<'a> Scene<'a> {
    /// Answers an instance or a wrapper. `peer` is the public key that TLS has proved.
    pub fn answer(self, peer: &[u8], request: Request) -> Result<Reply, Refusal> {
        let context = &self.context(peer);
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
                deployment: context.credentials.deployment,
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
    pub fn obey(self, peer: &[u8], command: Command) -> Result<Outcome, Refusal> {
        commands::obey(&self.context(peer), command)
    }

    /// Does `work` for an operator or the owner, and puts its name and subject in the audit log.
    pub fn oversee(
        self,
        peer: &[u8],
        order: (&str, &str),
        work: impl FnOnce() -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        commands::oversee(&self.context(peer), order, work)
    }

    pub fn policy(self) -> Result<Option<Arc<Policy>>, Refusal> {
        self.context(&[]).policy_if_any()
    }

    /// What the enclave that holds `peer` is, provided that it may be a member of the group.
    pub fn attest_member(self, peer: &[u8], evidence: &[u8]) -> Result<Genuine, Refusal> {
        admission::attest_member(&self.context(peer), evidence)
    }

    /// For a state that has missed some: every later revocation must cover them too.
    pub fn reckon_with_enrolments_before(self, moment: Duration) -> Result<(), Refusal> {
        certificates::next_moment(&self.context(&[]), moment).map(drop)
    }

    /// Frees the leases that have run out, and the space of old values. `steady` is the time by a
    /// clock that nobody sets.
    pub(crate) fn sweep(self, steady: Instant) -> Result<(), Refusal> {
        // First, since a state that is full frees no lease.
        let tidied = self.state.tidy();
        self.rules.sweeper.sweep(&self.context(&[]), steady).and(tidied.map_err(Into::into))
    }

    /// Brings the monitor up to date.
    pub(crate) fn look(self, monitor: &Monitor) -> Result<(), Refusal> {
        let context = self.context(&[]);
        let mut expiries = context.collateral.map(|it| it.expiries(self.now)).unwrap_or_default();
        if let Some((_, simulated)) = &context.credentials.simulator {
            expiries.extend(collateral::expiry(simulated).map(|at| ("simulated".to_owned(), at)));
        }
        let summary = commands::summary(&context);
        // A login binds its lease to the user, so a state that can only be read serves nobody.
        let result =
            summary.as_ref().map_err(Refusal::clone).and_then(|_| Ok(self.state.probe()?));
        monitor.saw(summary.ok(), result.is_ok(), expiries);
        result
    }

    fn context(self, peer: &'a [u8]) -> Context<'a> {
        let Self { rules, state, now, members } = self;
        Context {
            peer,
            now,
            credentials: &rules.credentials,
            state,
            collateral: rules.collateral.as_deref(),
            members,
            policy_cache: &rules.policy,
            stripes: &rules.stripes,
        }
    }
}
