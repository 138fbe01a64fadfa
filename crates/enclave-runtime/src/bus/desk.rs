//! Where parcels wait at a service. All that are waiting share one commit, so the more users call
//! at once, the less each costs. Each has one parcel at a time, and so none can starve another.

use std::{
    io::Read,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use http::{Method, request::Parts};
use standby_instance::Peer;
use standby_proto::{
    UserName,
    api::{ApiError, ErrorCode},
};
use standby_vault::{Vault, rusqlite::Connection};
use tokio::{sync::oneshot, task::spawn_blocking};

use super::{
    Bus, inbox,
    wire::{self, Answer, MAX_MESSAGES, MAX_PARCEL_BYTES, Parcel},
};
use crate::{
    allowance::{Allowance, SMALL_BYTES, no_room},
    body::Body,
    error::Error,
    instance::Instance,
    login,
    reply::Reply,
};

/// How long a service stays for the next parcel, which would otherwise take a new instance.
const LINGER: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(crate) struct Desk(Mutex<Vec<Waiting>>);

struct Waiting {
    peer: Arc<Peer>,
    body: Body,
    reply: oneshot::Sender<Result<Reply, ApiError>>,
}

/// The only thing that a sender's certificate opens.
pub(crate) async fn take_in(
    instance: &Arc<Instance>,
    (peer, allowance): (&Arc<Peer>, &Arc<Allowance>),
    head: &Parts,
    mut body: Body,
) -> Result<Reply, Error> {
    if (&head.method, head.uri.path()) != (&Method::POST, wire::PATH) {
        return Err(ErrorCode::Forbidden
            .because(format!("an instance may only POST {}", wire::PATH))
            .into());
    }
    let _visit = instance.sessions.knock();
    body.prefetch(MAX_PARCEL_BYTES as u64, &allowance.memory).await?;
    if body.awaited().is_some() {
        return Err(no_room().into());
    }
    let (reply, mut replied) = oneshot::channel();
    instance.desk.waiting().push(Waiting { peer: peer.clone(), body, reply });
    // Whoever has the turn answers all who are waiting.
    let replied = tokio::select! {
        biased;
        replied = &mut replied => replied,
        turn = allowance.turn() => {
            let (turn, instance) = (turn?, instance.clone());
            spawn_blocking(move || {
                let _turn = turn;
                answer_all(&instance)
            });
            replied.await
        }
    };
    Ok(replied.map_err(|_| Error::of_panic())??)
}

impl Desk {
    fn waiting(&self) -> std::sync::MutexGuard<'_, Vec<Waiting>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn answer_all(instance: &Instance) {
    let mut place = instance.vault();
    let waiting = std::mem::take(&mut *instance.desk.waiting());
    let refuse = |error: &Error| {
        instance.heed(error);
        Err(error.api.clone())
    };
    let (mut parcels, mut replies) = (Vec::new(), Vec::new());
    for Waiting { peer, mut body, reply } in waiting.into_iter().filter(|it| !it.reply.is_closed())
    {
        match place.as_mut().map(|place| unwrap(instance, place, &peer, &mut body)) {
            Ok(Ok(parcel)) => {
                parcels.push(parcel);
                // The body pays for its parcel's memory.
                replies.push((reply, body));
            }
            Ok(Err(error)) => drop(reply.send(refuse(&error))),
            Err(error) => drop(reply.send(refuse(error))),
        }
    }
    let vault = place.as_mut().ok().and_then(|place| place.as_mut());
    let Some(vault) = vault.filter(|_| !parcels.is_empty()) else { return };
    instance.sessions.keep_for(LINGER);
    match apply(instance, vault, parcels) {
        Ok(answers) => std::iter::zip(replies, answers)
            .for_each(|((reply, _), answer)| drop(reply.send(Ok(answer)))),
        Err(error) => replies.into_iter().for_each(|(reply, _)| drop(reply.send(refuse(&error)))),
    }
}

/// The authority says whose instance the peer is, and confirms the head as it does so.
fn unwrap(
    instance: &Instance,
    place: &mut Option<Vault>,
    peer: &Peer,
    body: &mut Body,
) -> Result<(UserName, Parcel), Error> {
    let sender = login::enter(instance, place, peer, None, None)?.sender;
    let sender =
        sender.ok_or_else(|| ErrorCode::Forbidden.because("that is no instance's certificate"))?;
    let mut json = Vec::new();
    let parcel = body
        .read_to_end(&mut json)
        .ok()
        .and_then(|_| serde_json::from_slice::<Parcel>(json.trim_ascii_end()).ok());
    let parcel = parcel.filter(|parcel| parcel.messages.len() <= MAX_MESSAGES);
    Ok((sender, parcel.ok_or_else(|| ErrorCode::BadRequest.because("the body is no parcel"))?))
}

fn apply(
    instance: &Instance,
    vault: &mut Vault,
    parcels: Vec<(UserName, Parcel)>,
) -> Result<Vec<Reply>, Error> {
    let account = instance.account().expect("a sender has entered");
    let has_messages = parcels.iter().any(|(_, parcel)| !parcel.messages.is_empty());
    let take_all = |db: &Connection| {
        let bus = Bus::new(db, account);
        let kind = instance.app.kind(bus.service()?.kind())?;
        let take = |(user, parcel)| Ok(pay_for(instance, inbox::take(&bus, kind, &user, parcel)?));
        parcels.into_iter().map(take).collect::<Result<_, Error>>()
    };
    if !has_messages {
        return vault.peek(take_all);
    }
    let (replies, _) = vault.write(take_all)?;
    instance.sessions.news.send_replace(());
    Ok(replies)
}

/// Publications that there is no memory for wait for the next exchange.
fn pay_for(instance: &Instance, mut answer: Answer) -> Reply {
    let bytes = wire::answer_bytes(answer.publications.len()).saturating_sub(SMALL_BYTES);
    let charge = instance.allowances.senders.memory.try_charge(bytes);
    if charge.is_none() {
        answer.publications.clear();
        answer.problem.get_or_insert_with(|| "the service is busy".into());
    }
    Reply::bytes("application/json", answer.padded()).paid_by(Arc::new(charge))
}
