//! A user's guests: `/v1/standby/guests`.

use serde::{Deserialize, Serialize};
use serde_json::json;
use standby_instance::unexpected;
use standby_proto::{
    Digest, Role, Secret,
    api::ErrorCode,
    authority::{Call, Reply as AuthorityReply},
    sharing::GUEST_ROLE,
};
use standby_vault::{Slot, Vault};

use super::{account::NoParameters, keys::Named};
use crate::{app::Guests, error::Error, guests::Invitation, reply::Reply, request::Request};

/// Half of a vault's keys.
const MAX_GUESTS: usize = 32;
const MAX_SCOPE_BYTES: usize = 256;
const USUAL_STAY: i64 = 30 * 24 * 3600;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NewGuest {
    name: String,
    key: Secret,
    request: String,
    until: Option<i64>,
    scope: Option<String>,
}

#[derive(Serialize)]
struct Listed {
    name: String,
    state: &'static str,
    until: Option<i64>,
    scope: Option<String>,
}

pub(super) fn invite(request: &mut Request) -> Result<Reply, Error> {
    let NewGuest { name, key, request: signing_request, until, scope } = request.json()?;
    let instance = &request.access.instance;
    let refuse = |cause: String| Err(ErrorCode::BadRequest.because(cause).into());
    if scope.is_some() && instance.app.guests != Guests::Scoped {
        return refuse(format!(
            "scope: a guest of {} reads everything, or nothing",
            instance.app.name
        ));
    }
    if scope.as_ref().is_some_and(|scope| scope.len() > MAX_SCOPE_BYTES) {
        return refuse(format!("scope: it takes up to {MAX_SCOPE_BYTES} bytes"));
    }
    let until = until.unwrap_or(request.now() + USUAL_STAY);
    let (chain, end) = (request.peer.chain.clone(), until.try_into().unwrap_or(0));
    let AuthorityReply::Certificate(issued) =
        instance.lease.call(Call::Invite { chain, request: signing_request, until: end })?
    else {
        return Err(unexpected().into());
    };
    let certificate = standby_pki::first_in_pem(&issued.cert)
        .map(|cert| Digest::of(&cert))
        .ok_or_else(unexpected)?;
    let ((), receipt) = request.change(|vault, _| {
        let (same, others): (Vec<_>, Vec<_>) =
            slots(vault)?.into_iter().partition(|it| it.name == name);
        for Slot { id, .. } in same {
            if Invitation::of(vault, id)?.is_none_or(|old| old.until <= request.now()) {
                vault.remove_slots(&[id])?;
                instance.sessions.end_slot(id);
            }
        }
        if others.len() >= MAX_GUESTS {
            let cause = format!(
                "a user has at most {MAX_GUESTS} guests, with the expired ones: revoke some"
            );
            return Err(ErrorCode::TooLarge.because(cause).into());
        }
        let invitation = Invitation { certificate, until, scope, epoch: vault.receipt().epoch };
        let role: Role = GUEST_ROLE.parse().expect("a valid role");
        Ok(((), vault.add_guest(&name, (&role, &key), &json!(invitation).to_string())?))
    })?;
    Ok(Reply::json(
        &json!({ "cert": issued.cert, "ca": issued.ca, "until": until, "receipt": receipt }),
    ))
}

pub(super) fn list(request: &mut Request) -> Result<Reply, Error> {
    let NoParameters {} = request.query()?;
    let now = request.now();
    let guests = request.access.with_vault(|vault, _| {
        let slots = slots(vault)?;
        let describe = |Slot { id, name, .. }| {
            Ok(match Invitation::of(vault, id)? {
                None => Listed { name, state: "ended", until: None, scope: None },
                Some(Invitation { until, scope, .. }) => {
                    let state = if until > now { "active" } else { "expired" };
                    Listed { name, state, until: Some(until), scope }
                }
            })
        };
        slots.into_iter().map(describe).collect::<Result<Vec<_>, Error>>()
    })?;
    Ok(Reply::json(&json!({ "guests": guests })))
}

pub(super) fn revoke(request: &mut Request) -> Result<Reply, Error> {
    let Named { name } = request.query()?;
    let ((), receipt) = request.change(|vault, _| {
        let slot = slots(vault)?.into_iter().find(|slot| slot.name == name);
        let slot = slot.ok_or_else(|| ErrorCode::NotFound.because("no guest has that name"))?.id;
        let receipt = vault.remove_slots(&[slot])?;
        request.access.instance.sessions.end_slot(slot);
        Ok(((), receipt))
    })?;
    Ok(Reply::json(&json!({ "receipt": receipt })))
}

fn slots(vault: &mut Vault) -> Result<Vec<Slot>, Error> {
    Ok(vault.slots()?.into_iter().filter(|slot| slot.role.as_str() == GUEST_ROLE).collect())
}
