//! Who may reach a service: its utility, and the instances of its own application's users.

use std::time::Duration;

use standby_pki::{Client, issue::Term};
use standby_proto::{
    AppName, Digest, UserName,
    authority::{Reason, Refusal, Reply},
    sharing::{Pass, SENDER_ROLE, Served, UTILITY_ROLE},
};

use super::{
    context::{Context, app},
    keyless, leases,
};
use crate::{Policy, records, state::transact};

/// A pass is for one call. This allows for the clock of the service's host.
const PASS_LIFE: Duration = Duration::from_secs(10 * 60);

/// The application and the user come from the lease, and the key from the connection.
pub(super) fn pass(context: &Context, id: Digest, service: &UserName) -> Result<Reply, Refusal> {
    let (policy, lease) = transact(context.state, |state| {
        state.fetch(&[&records::lease(id), records::POLICY])?;
        Ok::<_, Refusal>((context.policy_in(state)?, leases::working(context, state, id)?))
    })?;
    let services = &app(&policy, &lease.app)?.services;
    let user = lease.user.filter(|user| !services.contains_key(user));
    let user =
        user.ok_or_else(|| Reason::Denied.because("only a user's instance calls a service"))?;
    let missing = || Reason::Invalid.because(format!("there is no service named {service}"));
    let charter = services.get(service).ok_or_else(missing)?.clone();

    let role = SENDER_ROLE.parse().expect("a valid role");
    let mut sender = Client::enrolled(service.clone(), role, context.now);
    sender.sponsor = Some(format!("{}/{user}", lease.app));
    let term = Term { now: context.now, life: PASS_LIFE };
    let chain = context.credentials.clients.client_by_key(&sender, context.peer, term);
    let chain = chain.map_err(|error| Reason::Failed.because(error))?;
    Ok(Reply::Pass(Pass {
        charter,
        chain: chain.iter().map(|cert| cert.to_vec().into()).collect(),
        roots: context.credentials.instance_roots.clone(),
        now: context.now.as_secs(),
    }))
}

/// At a login to an instance of `name`: the service that the account is, and the user whose
/// instance the client is.
pub(super) fn receive(
    policy: &Policy,
    name: &AppName,
    client: &Client,
) -> Result<(Option<Served>, Option<UserName>), Refusal> {
    let (app, account) = (app(policy, name)?, &client.user);
    let deny = |cause| Err(Reason::Denied.because(format!("{account} {cause}")));
    let (charter, sender) = match (app.services.get(account), client.role.as_str()) {
        (None, SENDER_ROLE) => return deny("is no service"),
        (None, _) => return Ok((None, None)),
        (Some(charter), UTILITY_ROLE) => (charter, None),
        (Some(charter), SENDER_ROLE) => {
            match client.sponsor.as_ref().and_then(|it| it.split_once('/')) {
                Some((app, user)) if app == name.as_str() => {
                    (charter, Some(user.parse().map_err(|it| Reason::Denied.because(it))?))
                }
                _ => return deny("is a service of another application"),
            }
        }
        (Some(_), _) => return deny("is a service: use the profile of its utility"),
    };
    let owner = format!("{account}/{}", charter.digest());
    let keys = app.service_secrets.values().rev().map(|it| keyless::derive(it, name, &owner));
    Ok((Some(Served { charter: charter.clone(), keys: keys.collect() }), sender))
}
