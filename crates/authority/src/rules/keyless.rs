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
use crate::{AppPolicy, records, state::transact};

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
        let of = |user: &UserName| {
            secrets.values().rev().map(|it| derive(it, &lease.app, user.as_str())).collect()
        };
        Ok(Reply::AccountKeys(lease.user.as_ref().map(of).unwrap_or_default()))
    })
}

/// A shield with plain files takes any later version of a head for an erasure, and deletes the
/// files. So it must never see one that a vault has moved.
pub(super) fn hide_from_plain_shield(app: &AppPolicy, head: Head) -> Result<(), Refusal> {
    if head.root().is_none() || !app.is_keyless() {
        return Ok(());
    }
    Err(Reason::Denied.because("this user has a vault, so their program needs `files = \"vault\"`"))
}

/// `owner` is a user's name, or a service's with its charter.
pub(super) fn derive(secret: &Secret, app: &AppName, owner: &str) -> Secret {
    let (material, mut key) = (Salt::new(HKDF_SHA256, &[]).extract(secret.expose()), [0; 32]);
    // No name has a slash.
    let info = ["standby account key 1/", app.as_str(), "/", owner].map(str::as_bytes);
    let derived = material.expand(&info, HKDF_SHA256).and_then(|it| it.fill(&mut key));
    derived.expect("HKDF can make 32 bytes");
    key.into()
}
