//! A guest's certificate. It ends when its user said, and with the enrolment that asked for it.

use std::time::Duration;

use standby_pki::{Client, issue::Term};
use standby_proto::{
    Der, Digest,
    authority::{Reason, Refusal, Reply},
    sharing::GUEST_ROLE,
};

use super::{certificates, context::Context};

pub(super) fn invite(
    context: &Context,
    id: Digest,
    chain: &[Der],
    (request, until): (&str, u64),
) -> Result<Reply, Refusal> {
    let host = certificates::at_own_instance(context, id, chain)?;
    let longest = context.policy()?.client_certificate_life();
    let life = Duration::from_secs(until.saturating_sub(context.now.as_secs()));
    if life.is_zero() || life > longest {
        let days = longest.as_secs() / (24 * 3600);
        let cause = format!("until: it must be in the future, by {days} days at most");
        return Err(Reason::Invalid.because(cause));
    }
    let role = GUEST_ROLE.parse().expect("a valid role");
    let guest = Client { role, sponsor: Some(host.role.to_string()), ..host };
    // A certificate is valid throughout its last second.
    let term = Term { now: context.now, life: life - Duration::from_secs(1) };
    let chain = context.credentials.clients.client(&guest, request, term);
    Ok(certificates::for_profile(context, &chain.map_err(|error| Reason::Invalid.because(error))?))
}
