//! What a policy says of an authority whose clock and collateral come from its host.

use std::time::{Duration, UNIX_EPOCH};

use serde::Deserialize;
use standby_attest::{Collateral, Genuine, Rules};

use super::Policy;
use crate::collateral::issued;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct GroupPolicy {
    /// Which enclaves may be members.
    pub accept: Rules,
    /// How far the group's time may run past the latest that an operator has vouched for.
    #[serde(default = "default_clock_span_days")]
    clock_span_days: u64,
}

fn default_clock_span_days() -> u64 {
    100
}

impl Policy {
    pub fn accept_member(&self, member: &Genuine) -> Result<(), String> {
        let missing = "the policy has no `authority.accept`, which names the members' enclave";
        let rules = &self.authority.as_ref().ok_or(missing)?.accept;
        rules.check(member).map_err(|refusal| format!("in `authority.accept`, {refusal}"))
    }

    pub fn accept_collateral(&self, collateral: &Collateral) -> Result<(), String> {
        match self.earliest_collateral()? {
            Some(earliest) if issued(collateral) < Some(earliest) => {
                Err("the collateral is older than the policy's `collateral_since`: refresh it"
                    .into())
            }
            _ => Ok(()),
        }
    }

    pub fn clock_span(&self) -> Duration {
        let days =
            self.authority.as_ref().map_or(default_clock_span_days(), |it| it.clock_span_days);
        Duration::from_secs(days * 24 * 3600)
    }

    pub(super) fn check_group(&self) -> Result<(), String> {
        if self.authority.as_ref().is_some_and(|it| !(1..=36_500).contains(&it.clock_span_days)) {
            return Err("`authority.clock_span_days` must be from 1 to 36500".into());
        }
        self.earliest_collateral().map(drop)
    }

    /// The day may be in quotes or not.
    fn earliest_collateral(&self) -> Result<Option<Duration>, String> {
        let start = |day: &toml::Value| {
            let day =
                day.as_datetime().map(ToString::to_string).or(day.as_str().map(Into::into))?;
            let start = humantime::parse_rfc3339(&format!("{day}T00:00:00Z")).ok()?;
            start.duration_since(UNIX_EPOCH).ok()
        };
        let fault = "`collateral_since` must be a day, such as 2026-11-01";
        self.collateral_since.as_ref().map(|day| start(day).ok_or(fault.into())).transpose()
    }
}
