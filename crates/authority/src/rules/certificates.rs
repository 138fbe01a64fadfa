//! Clients' certificates: enrolment, renewal, revocation, and the check at each login.

use std::time::Duration;

use rustls::{
    CertificateError,
    pki_types::{CertificateDer, UnixTime},
};
use standby_pki::{
    Chain, Client,
    issue::{Term, chain_pem},
};
use standby_proto::{
    Der, Digest,
    authority::{Reason, Refusal, RenewedCertificate, Reply},
    operator::{Enrolment, Outcome, Revocation, Scope},
    sharing::{self, GUEST_ROLE},
};

use super::{context::Context, leases, users};
use crate::{
    Policy,
    records::{self, Revoked},
    state::{Transaction, transact},
};

const MAX_REVOKED_ENROLMENTS: usize = 1000;
/// How far ahead of now a repeated revocation may lie. No group's clock can have been further.
const MAX_LEAD: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

/// An enclave's clock is its host's, so expiry is judged here. [`check_not_revoked`] must follow.
pub(super) fn verify(context: &Context, chain: &[Der]) -> Result<Client, Refusal> {
    let chain: Vec<_> = chain.iter().map(|cert| CertificateDer::from(cert.as_slice())).collect();
    let (cert, rest) =
        chain.split_first().ok_or_else(|| Reason::Invalid.because("no certificate"))?;
    let now = UnixTime::since_unix_epoch(context.now);
    let is_guest = || Client::named_by(cert).is_ok_and(|it| it.role.as_str() == GUEST_ROLE);
    let client = context.credentials.client_verifier.verify(cert, rest, now).map_err(|error| {
        Reason::Denied.because(match error {
            rustls::Error::InvalidCertificate(CertificateError::ExpiredContext { .. })
                if is_guest() =>
            {
                "the invitation has expired: ask for a new one".to_owned()
            }
            rustls::Error::InvalidCertificate(CertificateError::ExpiredContext { .. }) => {
                "the client certificate has expired: enrol again".to_owned()
            }
            error => format!("the client certificate is not accepted: {error}"),
        })
    })?;
    // A replica of the first release would enrol any role.
    if sharing::is_reserved(&client.role) != client.sponsor.is_some() {
        return Err(Reason::Denied.because(reserved(&client)));
    }
    Ok(client)
}

fn reserved(client: &Client) -> String {
    format!("the role {} is Standby's own, and nobody is enrolled in it", client.role)
}

/// A guest has the enrolment of whoever invited them, and is revoked with it.
pub(super) fn is_revoked(state: &mut Transaction, client: &Client) -> Result<bool, Refusal> {
    let revoked = state.peek::<Revoked>(&records::revoked(&client.user))?.unwrap_or_default();
    let sponsor = client.sponsor.as_ref().and_then(|role| role.parse().ok());
    let roles = std::iter::once(&client.role).chain(&sponsor);
    let cut_off =
        roles.filter_map(|role| revoked.role_before.get(role)).max().copied().unwrap_or_default();
    Ok(client.enrolled_at() < cut_off.max(revoked.all_before)
        || revoked.enrolments.contains(&client.enrolment))
}

pub(super) fn check_not_revoked(state: &mut Transaction, client: &Client) -> Result<(), Refusal> {
    if is_revoked(state, client)? {
        return Err(Reason::Denied.because("the client certificate has been revoked: enrol again"));
    }
    Ok(())
}

pub(super) fn renew(
    context: &Context,
    id: Digest,
    chain: &[Der],
    request: &str,
) -> Result<Reply, Refusal> {
    let client = at_own_instance(context, id, chain)?;
    let cert = issue(context, &*context.policy()?, &client, request);
    let chain = cert.map_err(|cause| Reason::Invalid.because(cause))?;
    transact(context.state, |state| users::note(state, &client, &chain[0]))?;
    Ok(for_profile(context, &chain))
}

/// The enrolled client whom `chain` names, provided that the lease is bound to them.
pub(super) fn at_own_instance(
    context: &Context,
    id: Digest,
    chain: &[Der],
) -> Result<Client, Refusal> {
    let lease = transact(context.state, |state| leases::working(context, state, id))?;
    let client = verify(context, chain)?;
    transact(context.state, |state| check_not_revoked(state, &client))?;
    if lease.user.as_ref() != Some(&client.user) {
        return Err(Reason::Denied.because("the instance is not this user's"));
    }
    if client.sponsor.is_some() {
        return Err(Reason::Denied.because(format!("a {} gets no other certificate", client.role)));
    }
    Ok(client)
}

pub(super) fn for_profile(context: &Context, chain: &Chain) -> Reply {
    let ca = context.credentials.instance_roots.clone();
    Reply::Certificate(RenewedCertificate { cert: chain_pem(chain), ca })
}

pub(super) fn enrol(context: &Context, enrolments: Vec<Enrolment>) -> Result<Outcome, Refusal> {
    let (policy, at, mut issued) =
        (context.policy()?, next_moment(context, context.now)?, Vec::new());
    let enrol = |Enrolment { user, role, request }| {
        let client = Client::enrolled(user, role, at);
        if sharing::is_reserved(&client.role) {
            return Err(reserved(&client));
        }
        let chain = issue(context, &policy, &client, &request)?;
        issued.push((client, chain[0].to_vec().into()));
        Ok(chain_pem(&chain))
    };
    let certs = enrolments.into_iter().map(enrol).collect();
    users::note_all(context, &issued)?;
    Ok(Outcome::Enrolled { certs, ca: context.credentials.instance_roots.clone() })
}

fn issue(
    context: &Context,
    policy: &Policy,
    client: &Client,
    request: &str,
) -> Result<Chain, String> {
    let term = Term { now: context.now, life: policy.client_certificate_life() };
    context.credentials.clients.client(client, request, term).map_err(|error| error.to_string())
}

/// Returns the moment before which enrolments no longer count.
pub(super) fn revoke(
    context: &Context,
    revocations: &[Revocation],
    repeated: Option<Duration>,
) -> Result<Duration, Refusal> {
    if repeated.is_some_and(|at| at > context.now + MAX_LEAD) {
        return Err(Reason::Invalid.because("the revocation's time is over 100 years ahead"));
    }
    // The clock that first timed it may have been ahead, and so timed the enrolments that it ends.
    let moment = next_moment(context, context.now.max(repeated.unwrap_or_default()))?;
    let at = repeated.unwrap_or(moment);
    for Revocation { user, scope } in revocations {
        transact(context.state, |state| {
            let key = records::revoked(user);
            let mut revoked = state.get::<Revoked>(&key)?.unwrap_or_default();
            match scope {
                Scope::All => revoked.all_before = revoked.all_before.max(at),
                Scope::Role(role) => {
                    let before = revoked.role_before.entry(role.clone()).or_default();
                    *before = at.max(*before);
                }
                Scope::Enrolment(id) if revoked.enrolments.contains(id) => {}
                Scope::Enrolment(_) if revoked.enrolments.len() >= MAX_REVOKED_ENROLMENTS => {
                    let cause =
                        format!("{user} has too many revoked certificates: revoke the role");
                    return Err(Reason::Invalid.because(cause));
                }
                Scope::Enrolment(id) => revoked.enrolments.push(*id),
            }
            state.put(&key, &revoked);
            Ok(())
        })?;
    }
    Ok(at)
}

/// `earliest`, or just after the last enrolment or revocation. Replicas' clocks differ, and a revocation
/// must still cover exactly what was enrolled before it.
pub(super) fn next_moment(context: &Context, earliest: Duration) -> Result<Duration, Refusal> {
    transact(context.state, |state| {
        let last = state.get::<Duration>(records::CLOCK)?.unwrap_or_default();
        // A certificate records whole microseconds.
        let next = earliest.max(last + Duration::from_micros(2));
        state.put(records::CLOCK, &next);
        Ok(next)
    })
}
