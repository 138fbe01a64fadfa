//! The requests that come before a session. Both block.

use standby_instance::{Peer, unexpected};
use standby_proto::{
    api::{LoggedIn, Login},
    authority::{Call, Reply as AuthorityReply},
};
use standby_vault::{Setup, Vault};

use crate::{
    body::Body,
    error::Error,
    heads::LeasedHead,
    instance::Instance,
    json::{self, ShortValues},
    reply::Reply,
};

pub(crate) const MAX_BYTES: usize = 4 << 10;

pub(crate) fn login(instance: &Instance, peer: &Peer, body: Body) -> Result<Reply, Error> {
    let Login { key, receipt } = json::object(ShortValues::new(body, MAX_BYTES))?;
    let (app, role) = (&instance.app, &peer.client.role);
    let _visit = instance.sessions.knock();
    // Held until the session exists, so that a key which is revoked meanwhile leaves none.
    let mut place = instance.vault()?;
    let AuthorityReply::Opened { head, vault_secrets, generation, terms } =
        instance.lease.call(Call::Open { chain: peer.chain.clone() })?
    else {
        return Err(unexpected().into());
    };
    let entry = match &mut *place {
        Some(vault) => {
            vault.set_terms(terms);
            vault.enter(head, vault_secrets, role, &key, receipt)?
        }
        None => {
            let setup = Setup {
                app: app.name.clone(),
                user: peer.client.user.clone(),
                roles: app.roles.clone(),
                secrets: vault_secrets,
                terms,
                migrations: app.migrations,
                blobs: Box::new(instance.blobs.enter(generation, instance.app.enclave_mib)),
                heads: Box::new(LeasedHead(instance.lease.clone())),
            };
            let (vault, entry) = Vault::open(setup, head, role, &key, receipt)?;
            *place = Some(vault);
            entry
        }
    };
    let reply = Reply::json(&LoggedIn {
        token: instance.sessions.open(role.clone(), entry.slot),
        expires_in: instance.sessions.ttl.as_secs(),
        receipt: entry.receipt,
        restored: entry.restored,
        simulated: instance.lease.is_simulated(),
    });
    Ok(reply.with_receipt(Some(entry.receipt)))
}

/// The manufacturer signs collateral, so a client can take it from the instance that it is checking.
pub(crate) fn collateral(instance: &Instance) -> Result<Reply, Error> {
    let evidence = instance.lease.grant().evidence.clone();
    let AuthorityReply::Collateral(json) = instance.lease.call(Call::Collateral { evidence })?
    else {
        return Err(unexpected().into());
    };
    Ok(Reply::bytes("application/json", json))
}
