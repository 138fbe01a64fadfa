//! The list of who is enrolled. A login adds to it too, so it fills in for earlier enrolments.

use rustls::pki_types::CertificateDer;
use standby_pki::{Client, issue::expiry};
use standby_proto::{
    Der, UserName,
    authority::{Reason, Refusal},
    operator::PAGE,
    people::{Certificate, User},
};

use super::{certificates, context::Context};
use crate::{
    records::{self, Enrolled},
    state::{MAX_KEYS, Transaction, scan, transact},
};

/// For each user. One more pushes out the one that expires first.
const MAX_ENROLMENTS: usize = 128;

/// A guest or a sender is not enrolled, and is left out.
pub(super) fn note(state: &mut Transaction, client: &Client, cert: &[u8]) -> Result<(), Refusal> {
    if client.sponsor.is_some() {
        return Ok(());
    }
    let expires =
        expiry(&CertificateDer::from(cert)).map_err(|error| Reason::Invalid.because(error))?;
    let (key, expires) = (records::user(&client.user), expires.as_secs());
    let mut known: Vec<Enrolled> = state.get(&key)?.unwrap_or_default();
    if !known.iter().any(|it| it.enrolment == client.enrolment && it.expires >= expires) {
        known.retain(|it| it.enrolment != client.enrolment);
        known.push(Enrolled { enrolment: client.enrolment, role: client.role.clone(), expires });
        known.sort_by_key(|it| it.expires);
        state.put(&key, &&known[known.len().saturating_sub(MAX_ENROLMENTS)..]);
    }
    Ok(())
}

/// All but the last write are expendable: waiting for that one makes them durable too.
pub(super) fn note_all(context: &Context, issued: &[(Client, Der)]) -> Result<(), Refusal> {
    issued.iter().enumerate().try_for_each(|(index, (client, cert))| {
        transact(context.state, |state| {
            if index + 1 < issued.len() {
                state.expendable();
            }
            note(state, client, cert)
        })
    })
}

/// One that is not valid is passed over.
pub(super) fn introduce(context: &Context, chains: Vec<Vec<Der>>) -> Result<(), Refusal> {
    let valid =
        |mut chain: Vec<Der>| Some((certificates::verify(context, &chain).ok()?, chain.remove(0)));
    note_all(context, &Vec::from_iter(chains.into_iter().filter_map(valid)))
}

pub(super) fn page(context: &Context, after: Option<UserName>) -> Result<Vec<User>, Refusal> {
    let after = after.map(String::from).unwrap_or_default();
    let names = scan::<serde::de::IgnoredAny>(context.state, records::USERS, &after, PAGE)?;
    find(context, &Vec::from_iter(names.into_iter().filter_map(|(name, _)| name.parse().ok())))
}

pub(super) fn find(context: &Context, names: &[UserName]) -> Result<Vec<User>, Refusal> {
    let mut users = Vec::new();
    for names in names.chunks(MAX_KEYS / 2) {
        let keys = names.iter().flat_map(|name| [records::user(name), records::revoked(name)]);
        let keys = Vec::from_iter(keys);
        users.extend(transact(context.state, |state| {
            state.fetch(&keys)?;
            names
                .iter()
                .filter_map(|name| user(state, name).transpose())
                .collect::<Result<Vec<_>, _>>()
        })?);
    }
    Ok(users)
}

fn user(state: &mut Transaction, name: &UserName) -> Result<Option<User>, Refusal> {
    let Some(known) = state.peek::<Vec<Enrolled>>(&records::user(name))? else { return Ok(None) };
    let certificate = |Enrolled { enrolment, role, expires }| {
        let client = Client { user: name.clone(), role, enrolment, sponsor: None };
        let revoked = certificates::is_revoked(state, &client)?;
        Ok::<_, Refusal>(Certificate { role: client.role, expires, revoked })
    };
    let certificates = known.into_iter().map(certificate).collect::<Result<_, _>>()?;
    Ok(Some(User { name: name.clone(), certificates }))
}
