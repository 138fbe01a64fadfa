//! The requests that come before a session. They block.

use std::sync::Arc;

use standby_instance::{Peer, unexpected};
use standby_proto::{
    Role, Secret, UserName,
    api::{ErrorCode, LoggedIn, Login},
    authority::{Call, Opened, Reply as AuthorityReply, Terms},
    storage::Receipt,
};
use standby_vault::{Entry, Setup, Vault};

use crate::{
    account::Account,
    body::Body,
    bus::{self, Service},
    error::Error,
    guests,
    heads::LeasedHead,
    instance::Instance,
    json::{self, ShortValues},
    reply::Reply,
};

pub(crate) const MAX_BYTES: usize = 4 << 10;
/// Of the one slot of a keyless account, whatever roles its application has.
const KEYLESS_ROLE: &str = "keyless";

/// A client whom the authority and the vault have both let in.
pub(crate) struct Entered {
    pub(crate) entry: Entry,
    pub(crate) terms: Terms,
    /// If the client is a user's instance: that user.
    pub(crate) sender: Option<UserName>,
}

pub(crate) fn login(instance: &Instance, peer: &Peer, body: Body) -> Result<Reply, Error> {
    let Login { key, receipt } = json::object(ShortValues::new(body, MAX_BYTES))?;
    let _visit = instance.sessions.knock();
    // Held until the session exists, so that a key which is revoked meanwhile leaves none.
    let mut place = instance.vault()?;
    let entered = enter(instance, &mut place, peer, Some(&key), receipt);
    let (entry, scope) = match (entered, place.as_mut()) {
        (Err(error), _) if guests::is_guest(peer) && error.api.code == ErrorCode::WrongKey => {
            return Err(guests::revoked());
        }
        (Ok(Entered { entry, .. }), Some(vault)) if guests::is_guest(peer) => {
            (entry, guests::check(vault, (peer, entry.slot))?.scope.map(Into::into))
        }
        (entered, _) => (entered?.entry, None),
    };
    instance.call_services();
    let reply = Reply::json(&LoggedIn {
        token: instance.sessions.open(peer.client.role.clone(), entry.slot, scope),
        expires_in: instance.sessions.ttl.as_secs(),
        receipt: entry.receipt,
        restored: entry.restored,
        simulated: instance.lease.is_simulated(),
    });
    Ok(reply.with_receipt(Some(entry.receipt)))
}

/// Has the authority check the peer by its own clock.
pub(crate) fn ask_authority(
    instance: &Instance,
    peer: &Peer,
) -> Result<(Opened, Arc<Account>), Error> {
    let AuthorityReply::Opened(opened) =
        instance.lease.call(Call::Open { chain: peer.chain.clone() })?
    else {
        return Err(unexpected().into());
    };
    let service = opened
        .service
        .as_ref()
        .map(|it| Service::new(peer.client.user.clone(), it.charter.clone()));
    let (epoch, now) = (opened.head.epoch, opened.now.cast_signed());
    let account = Arc::new(Account { epoch, now, quota: opened.terms.quota, service });
    Ok((*opened, account))
}

/// Has the authority check the peer, and opens the vault unless it is open. A keyless account or a
/// service has no use for `key`.
pub(crate) fn enter(
    instance: &Instance,
    place: &mut Option<Vault>,
    peer: &Peer,
    key: Option<&Secret>,
    receipt: Option<Receipt>,
) -> Result<Entered, Error> {
    let (Opened { head, vault_secrets, generation, terms, service, sender, .. }, account) =
        ask_authority(instance, peer)?;
    let (app, was_open) = (&instance.app, place.is_some());
    let migrations = match &service {
        Some(service) => app.kind(&service.charter.kind)?.migrations(),
        // The first login to an account sets its keys.
        None if guests::is_guest(peer) && head.root().is_none() => return Err(guests::revoked()),
        None if guests::is_guest(peer) => app.migrations,
        None => instance.place_of(&peer.client.role).map(|_| app.migrations)?,
    };
    let unlock = |place: &mut Option<Vault>, roles: &[Role], role: &Role, key: &Secret| {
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
            migrations,
            blobs: Box::new(instance.blobs.enter(generation, app.enclave_mib)),
            heads: Box::new(LeasedHead(instance.lease.clone())),
        };
        let (vault, entry) = Vault::open(setup, head, role, key, receipt)?;
        *place = Some(vault);
        Ok(entry)
    };
    let role = [KEYLESS_ROLE.parse().expect("a valid role")];
    let keyless = |place: &mut _, key: &_| unlock(place, &role, &role[0], key);
    let entry = match (&service, key.filter(|_| !app.is_keyless)) {
        (Some(service), _) => by_any_key(place, (&service.keys, "service_secrets"), keyless)?,
        (None, Some(key)) => unlock(place, &app.roles, &peer.client.role, key)?,
        (None, None) => by_any_key(place, (account_keys(instance)?, "keyless_secrets"), keyless)?,
    };
    if let Some(vault) = place.as_mut().filter(|_| !was_open) {
        instance.courier.forget();
        bus::open(instance, vault, &account).inspect_err(|_| *place = None)?;
    }
    instance.set_account(account);
    Ok(Entered { entry, terms, sender })
}

/// `keys` are those that the authority derives from the policy's `secrets`, newest first.
fn by_any_key(
    place: &mut Option<Vault>,
    (keys, secrets): (&[Secret], &str),
    unlock: impl Fn(&mut Option<Vault>, &Secret) -> Result<Entry, standby_vault::Error>,
) -> Result<Entry, Error> {
    for (age, key) in keys.iter().enumerate() {
        let mut entry = match unlock(place, key) {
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
        return Ok(entry);
    }
    let cause = format!(
        "none of the policy's `{secrets}` opens this account: its owner must put back the one that was retired"
    );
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
