//! The requests that come before a session. They block.

use standby_instance::{Peer, unexpected};
use standby_proto::{
    Role, Secret,
    api::{ErrorCode, LoggedIn, Login},
    authority::{Call, Reply as AuthorityReply, Terms},
    storage::Receipt,
};
use standby_vault::{Entry, Setup, Vault};

use crate::{
    body::Body,
    error::Error,
    heads::LeasedHead,
    instance::Instance,
    json::{self, ShortValues},
    reply::Reply,
};

pub(crate) const MAX_BYTES: usize = 4 << 10;
/// Of the one slot of a keyless account, whatever roles its application has.
const KEYLESS_ROLE: &str = "keyless";

pub(crate) fn login(instance: &Instance, peer: &Peer, body: Body) -> Result<Reply, Error> {
    let Login { key, receipt } = json::object(ShortValues::new(body, MAX_BYTES))?;
    let _visit = instance.sessions.knock();
    // Held until the session exists, so that a key which is revoked meanwhile leaves none.
    let mut place = instance.vault()?;
    let (entry, _) = enter(instance, &mut place, peer, Some(&key), receipt)?;
    let reply = Reply::json(&LoggedIn {
        token: instance.sessions.open(peer.client.role.clone(), entry.slot),
        expires_in: instance.sessions.ttl.as_secs(),
        receipt: entry.receipt,
        restored: entry.restored,
        simulated: instance.lease.is_simulated(),
    });
    Ok(reply.with_receipt(Some(entry.receipt)))
}

/// Has the authority check the peer, and opens the vault unless it is open. A keyless account has
/// no use for `key`.
pub(crate) fn enter(
    instance: &Instance,
    place: &mut Option<Vault>,
    peer: &Peer,
    key: Option<&Secret>,
    receipt: Option<Receipt>,
) -> Result<(Entry, Terms), Error> {
    let AuthorityReply::Opened { head, vault_secrets, generation, terms } =
        instance.lease.call(Call::Open { chain: peer.chain.clone() })?
    else {
        return Err(unexpected().into());
    };
    let app = &instance.app;
    let mut unlock = |roles: &[Role], role: &Role, key: &Secret| {
        if let Some(vault) = place {
            vault.set_terms(terms);
            return vault.enter(head, vault_secrets.clone(), role, key, receipt);
        }
        let setup = Setup {
            app: app.name.clone(),
            user: peer.client.user.clone(),
            roles: roles.to_vec(),
            secrets: vault_secrets.clone(),
            terms,
            migrations: app.migrations,
            blobs: Box::new(instance.blobs.enter(generation, app.enclave_mib)),
            heads: Box::new(LeasedHead(instance.lease.clone())),
        };
        let (vault, entry) = Vault::open(setup, head, role, key, receipt)?;
        *place = Some(vault);
        Ok(entry)
    };
    if let Some(key) = key.filter(|_| !app.is_keyless) {
        return Ok((unlock(&app.roles, &peer.client.role, key)?, terms));
    }

    let (keys, role) = (account_keys(instance)?, [KEYLESS_ROLE.parse().expect("a valid role")]);
    for (age, key) in keys.iter().enumerate() {
        let mut entry = match unlock(&role, &role[0], key) {
            Err(standby_vault::Error::WrongKey) => continue,
            entry => entry?,
        };
        if let Some(vault) = place.as_mut().filter(|_| age > 0) {
            match vault.rotate(entry.slot, &keys[0]) {
                Ok(rotated) => (entry.slot, entry.receipt) = rotated,
                // A full store must not keep a user from reading. The next login tries again.
                Err(standby_vault::Error::Unavailable(_)) => {}
                Err(error) => return Err(error.into()),
            }
        }
        return Ok((entry, terms));
    }
    let cause = "none of the policy's `keyless_secrets` opens this account: its owner must put back \
                 the one that was retired";
    Err(ErrorCode::WrongKey.because(cause).into())
}

fn account_keys(instance: &Instance) -> Result<&[Secret], Error> {
    if let Some(keys) = instance.account_keys.get() {
        return Ok(keys);
    }
    let AuthorityReply::AccountKeys(keys) = instance.lease.call(Call::AccountKeys)? else {
        return Err(unexpected().into());
    };
    Ok(instance.account_keys.get_or_init(|| keys))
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
