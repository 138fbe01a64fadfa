//! Only code that the policy names gets a certificate or a secret.

use std::{sync::Arc, time::Duration};

use standby_attest::{Collateral, Genuine, Manufacturer, PlatformId, quote_for_key};
use standby_pki::issue::Term;
use standby_proto::{
    AppName, Digest,
    authority::{Admission, Reason, Refusal, Reply},
};

use super::{
    context::{Context, app},
    leases,
};
use crate::{
    Platform, Policy,
    records::{self, Lease, Pin},
    state::transact,
};

/// Also how long code that the policy has dropped can go on serving the user that it has.
pub(super) const CERTIFICATE_LIFE: Duration = Duration::from_secs(2 * 3600);

pub(super) fn admit(
    context: &Context,
    (id, has_joined): (Digest, bool),
    name: &AppName,
    evidence: &[u8],
) -> Result<Reply, Refusal> {
    let policy = context.policy()?;
    let lease = Lease {
        app: name.clone(),
        key: Digest::of(context.peer),
        attested: attest(context, &policy, name, evidence)?,
        attested_until: (context.now + CERTIFICATE_LIFE).as_secs(),
        expires: (context.now + policy.lease_life()).as_secs(),
        suspended: false,
        user: None,
        stripe: 0,
    };
    let pin = has_joined.then_some(Pin { has_joined, generation: None });
    leases::grant(context, id, lease, (app(&policy, name)?.max_leases, pin))?;
    admission(context, &policy, name, evidence)
}

pub(super) fn reattest(context: &Context, id: Digest, evidence: &[u8]) -> Result<Reply, Refusal> {
    let policy = context.policy()?;
    let name = transact(context.state, |state| leases::working(context, state, id))?.app;
    let attested = attest(context, &policy, &name, evidence)?;
    transact(context.state, |state| {
        let mut lease = leases::working(context, state, id)?;
        lease.attested = attested.clone();
        lease.attested_until = (context.now + CERTIFICATE_LIFE).as_secs();
        state.put(&records::lease(id), &lease);
        state.expendable();
        Ok(())
    })?;
    admission(context, &policy, &name, evidence)
}

pub(super) fn collateral(context: &Context, id: Digest, evidence: &[u8]) -> Result<Reply, Refusal> {
    transact(context.state, |state| leases::working(context, state, id))?;
    let quote = quote_for_key(evidence, context.peer).map_err(denied)?;
    let (_, collateral) = trust(context, context.policy()?.platform, &quote)?;
    Ok(Reply::Collateral(collateral.to_json()))
}

fn attest(
    context: &Context,
    policy: &Policy,
    name: &AppName,
    evidence: &[u8],
) -> Result<Genuine, Refusal> {
    // 1. The policy knows the application.
    let rules = &app(policy, name)?.accept;
    // 2. The evidence is true.
    let genuine = verify(context, policy, evidence)?;
    // 3. The policy accepts this code, on a platform in this condition.
    rules
        .check(&genuine)
        .map_err(|refusal| denied(format!("in `apps.{name}.accept`, {refusal}")))?;
    Ok(genuine)
}

pub(super) fn attest_member(context: &Context, evidence: &[u8]) -> Result<Genuine, Refusal> {
    let policy = context.policy()?;
    let genuine = verify(context, &policy, evidence)?;
    policy.accept_member(&genuine).map(|()| genuine).map_err(denied)
}

fn verify(context: &Context, policy: &Policy, evidence: &[u8]) -> Result<Genuine, Refusal> {
    // 1. The quote vouches for the key at the other end of this connection.
    let quote = quote_for_key(evidence, context.peer).map_err(denied)?;
    // 2. It comes from the kind of platform that the policy names.
    let (manufacturer, collateral) = trust(context, policy.platform, &quote)?;
    // 3. The collateral is recent enough for the owner, and by it the quote is genuine.
    policy.accept_collateral(&collateral).map_err(|cause| Reason::NotNow.because(cause))?;
    manufacturer.verify(&quote, &collateral, context.now.as_secs()).map_err(denied)
}

fn trust(
    context: &Context,
    platform: Platform,
    quote: &[u8],
) -> Result<(Manufacturer, Arc<Collateral>), Refusal> {
    let id = PlatformId::of(quote).map_err(denied)?;
    match (platform, id.is_simulated()) {
        (Platform::Sgx, true) => Err(denied(standby_attest::Refusal::Simulated)),
        (Platform::Sgx, false) => {
            let none = "the authority has no collateral: start it with --pccs or --collateral";
            let cache = context.collateral.ok_or_else(|| Reason::NotNow.because(none))?;
            let collateral =
                cache.get(&id, context.now).map_err(|cause| Reason::NotNow.because(cause))?;
            Ok((Manufacturer::Intel, collateral))
        }
        (Platform::Simulated, true) => {
            let none = "this deployment was made for SGX, and has no simulated platform";
            context.credentials.simulator.clone().ok_or_else(|| denied(none))
        }
        (Platform::Simulated, false) => Err(denied(
            "the quote comes from real hardware, and the policy has `platform = \"simulated\"`",
        )),
    }
}

fn admission(
    context: &Context,
    policy: &Policy,
    name: &AppName,
    evidence: &[u8],
) -> Result<Reply, Refusal> {
    let subject = match policy.platform {
        Platform::Sgx => "Standby instance",
        Platform::Simulated => "Standby instance (simulated)",
    };
    let term = Term { now: context.now, life: CERTIFICATE_LIFE };
    let chain = context.credentials.instances.instance(
        context.peer,
        (&policy.domain, name),
        subject,
        evidence,
        term,
    );
    let chain = chain.map_err(|error| Reason::Failed.because(error))?;
    Ok(Reply::Admitted(Admission {
        domain: policy.domain.clone(),
        chain: chain.iter().map(|cert| cert.to_vec().into()).collect(),
        certificate_life: CERTIFICATE_LIFE,
        lease_life: policy.lease_life(),
        secrets: app(policy, name)?.secrets.clone(),
    }))
}

fn denied(cause: impl std::fmt::Display) -> Refusal {
    Reason::Denied.because(cause)
}
