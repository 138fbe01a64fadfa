//! What every rule may consult: who is asking, the time, the keys, the state and the policy.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use standby_attest::Genuine;
use standby_proto::{
    AppName,
    authority::{Reason, Refusal},
};

use super::cap::StripeLocks;
use crate::{
    AppPolicy, Policy,
    collateral::Collaterals,
    credentials::Credentials,
    records,
    state::{State, Transaction, transact},
};

/// The last text read from the state, and what it parsed to.
pub(super) type PolicyCache = Mutex<Option<(String, Arc<Policy>)>>;

pub(super) struct Context<'a> {
    pub(super) peer: &'a [u8],
    pub(super) now: Duration,
    pub(super) credentials: &'a Credentials,
    pub(super) state: &'a dyn State,
    pub(super) collateral: Option<&'a dyn Collaterals>,
    pub(super) members: &'a [Genuine],
    pub(super) policy_cache: &'a PolicyCache,
    pub(super) stripes: &'a StripeLocks,
}

impl Context<'_> {
    pub(super) fn policy(&self) -> Result<Arc<Policy>, Refusal> {
        transact(self.state, |state| self.policy_in(state))
    }

    /// For a transaction that has fetched it along with other records.
    pub(super) fn policy_in(&self, state: &mut Transaction) -> Result<Arc<Policy>, Refusal> {
        let missing = "the authority has no policy yet: run `standby policy upload`";
        self.read_policy(state)?.ok_or_else(|| Reason::NotNow.because(missing))
    }

    pub(super) fn policy_if_any(&self) -> Result<Option<Arc<Policy>>, Refusal> {
        transact(self.state, |state| self.read_policy(state))
    }

    /// Read from the state each time, so that a change reaches every replica at once.
    fn read_policy(&self, state: &mut Transaction) -> Result<Option<Arc<Policy>>, Refusal> {
        let Some(text) = state.peek::<String>(records::POLICY)? else { return Ok(None) };
        let mut cache = self.policy_cache.lock().unwrap_or_else(PoisonError::into_inner);
        if cache.as_ref().is_none_or(|(cached, _)| *cached != text) {
            let policy = Policy::parse(&text).map_err(|error| Reason::Failed.because(error))?;
            *cache = Some((text, Arc::new(policy)));
        }
        Ok(cache.as_ref().map(|(_, policy)| policy.clone()))
    }
}

pub(super) fn app<'a>(policy: &'a Policy, name: &AppName) -> Result<&'a AppPolicy, Refusal> {
    let missing = || Reason::Denied.because(format!("the policy has no `apps.{name}`: add it"));
    policy.apps.get(name).ok_or_else(missing)
}
