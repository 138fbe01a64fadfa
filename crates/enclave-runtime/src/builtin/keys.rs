//! The keys that open a user's database.

use serde::Deserialize;
use serde_json::json;
use standby_proto::{
    Secret,
    api::{ErrorCode, KeyInfo, NewKey},
};

use crate::{error::Error, reply::Reply, request::Request};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Named {
    pub(super) name: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Rotation {
    key: Secret,
}

pub(super) fn list(request: &mut Request) -> Result<Reply, Error> {
    request.access.with_vault(|vault, own| {
        let slots = vault.slots()?.into_iter();
        let keys = slots.map(|slot| KeyInfo::new(slot.name, slot.role, slot.id == own));
        Ok(Reply::json(&json!({ "keys": keys.collect::<Vec<_>>() })))
    })
}

pub(super) fn add(request: &mut Request) -> Result<Reply, Error> {
    let NewKey { name, role, key } = request.json()?;
    let (_, receipt) = request.change(|vault, _| Ok(vault.add_slot(&name, &role, &key)?))?;
    Ok(Reply::json(&json!({ "receipt": receipt })))
}

/// Never the caller's own key, so the account always keeps one that can manage it.
pub(super) fn revoke(request: &mut Request) -> Result<Reply, Error> {
    let Named { name } = request.query()?;
    let ((), receipt) = request.change(|vault, own| {
        let slot = vault.slots()?.into_iter().find(|slot| slot.name == name);
        let slot = slot.ok_or_else(|| ErrorCode::NotFound.because("no key has that name"))?.id;
        if slot == own {
            let cause = "name: that is the key of this session: rotate it, or log in with another";
            return Err(ErrorCode::BadRequest.because(cause).into());
        }
        let receipt = vault.remove_slots(&[slot])?;
        request.access.instance.sessions.end_slot(slot);
        Ok(((), receipt))
    })?;
    Ok(Reply::json(&json!({ "receipt": receipt })))
}

/// Replaces the caller's own key, and ends every other session that the old one opened.
pub(super) fn rotate(request: &mut Request) -> Result<Reply, Error> {
    let Rotation { key } = request.json()?;
    let ((), receipt) = request.change(|vault, old| {
        let (new, receipt) = vault.rotate(old, &key)?;
        request.access.visit.move_to(new);
        if new != old {
            request.access.instance.sessions.end_slot(old);
        }
        Ok(((), receipt))
    })?;
    Ok(Reply::json(&json!({ "receipt": receipt })))
}
