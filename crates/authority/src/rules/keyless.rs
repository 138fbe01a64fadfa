//! Accounts that need no key of their user's. The authority derives one, from secrets that never leave it.

use ring::hkdf::{HKDF_SHA256, Salt};
use standby_proto::{
    AppName, Digest, Secret, UserName,
    authority::{Reason, Refusal, Reply},
    storage::Head,
};

use super::{
    context::{Context, app},
    leases,
};
use crate::{
    records,
    state::{Transaction, transact},
};

/// The application and the user come from the lease, never from the request.
pub(super) fn keys(context: &Context, id: Digest) -> Result<Reply, Refusal> {
    transact(context.state, |state| {
        state.fetch(&[&records::lease(id), records::POLICY])?;
        let (policy, lease) = (context.policy_in(state)?, leases::working(context, state, id)?);
        let secrets = &app(&policy, &lease.app)?.keyless_secrets;
        if secrets.is_empty() {
            return Err(Reason::Denied.because(format!(
                "{0} takes no key from its users, which the policy must allow: under `[apps.{0}]`, \
                 add `keyless_secrets = {{ 1 = \"…\" }}` with 64 random hex digits",
                lease.app
            )));
        }
        let of = |user| secrets.values().rev().map(|it| derive(it, &lease.app, user)).collect();
        Ok(Reply::AccountKeys(lease.user.as_ref().map(of).unwrap_or_default()))
    })
}

/// A shield with plain files takes any later version of a head for an erasure, and deletes the
/// files. So it must never see one that a vault has moved.
pub(super) fn hide_from_plain_shield(
    context: &Context,
    state: &mut Transaction,
    (id, head): (Digest, Head),
) -> Result<(), Refusal> {
    let name = leases::working(context, state, id)?.app;
    let policy = context.policy_in(state)?;
    if head.root().is_none() || app(&policy, &name)?.keyless_secrets.is_empty() {
        return Ok(());
    }
    Err(Reason::Denied.because("this user has a vault, so their program needs `files = \"vault\"`"))
}

fn derive(secret: &Secret, app: &AppName, user: &UserName) -> Secret {
    let (material, mut key) = (Salt::new(HKDF_SHA256, &[]).extract(secret.expose()), [0; 32]);
    // No name has a slash.
    let info = ["standby account key 1/", app.as_str(), "/", user.as_str()].map(str::as_bytes);
    let derived = material.expand(&info, HKDF_SHA256).and_then(|it| it.fill(&mut key));
    derived.expect("HKDF can make 32 bytes");
    key.into()
}
