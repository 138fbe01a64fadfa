//! One call to a service: parcels go and answers are settled, until neither side has more.
//!
//! The vault is held only to pack and to settle, and never while the service is waited for.

use std::{fmt::Display, sync::Arc, time::Duration};

use bytes::Bytes;
use http::{Request, header};
use http_body_util::{BodyExt, Full, Limited};
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::rt::TokioIo;
use standby_instance::Way;
use standby_proto::{
    UserName,
    api::{ApiError, ErrorCode},
};
use standby_vault::{Vault, rusqlite::Connection};
use tokio::time::{Instant, sleep, timeout};

use super::{
    Bus, Message, by_itself,
    outbox::{self, Queued},
    shares, topics,
    wire::{self, Answer, MAX_ANSWER_BYTES, MAX_PUBLICATIONS, Parcel},
};
use crate::{account::Account, clipped, error::Error, instance::Instance, sessions::no_session};

/// For the connection, and for each answer. It allows for the start of the service's instance, and is
/// how long a service that hangs keeps each user's instance from the pool.
const PATIENCE: Duration = Duration::from_secs(3);
/// No parcel goes later than this, so that a backlog does not keep an instance from its pool.
const LONGEST_CALL: Duration = Duration::from_secs(15);
/// After a connection has broken, as it does when a router or the service's instance leaves. The
/// user may be gone, and so the next call may be a long way off.
const PAUSES_MS: [u64; 3] = [20, 200, 800];

/// Why a call ended early, for the user to read.
enum Fault {
    Passing(String),
    Lasting(String),
}

pub(super) async fn make(instance: &Arc<Instance>, service: &UserName) -> Result<(), String> {
    let (began, mut pauses) = (Instant::now(), PAUSES_MS.into_iter());
    loop {
        match (attempt(instance, service, began + LONGEST_CALL).await, pauses.next()) {
            (Ok(()), _) => return Ok(()),
            (Err(Fault::Passing(_)), Some(pause)) if began.elapsed() < PATIENCE => {
                sleep(Duration::from_millis(pause)).await;
            }
            (Err(Fault::Passing(cause) | Fault::Lasting(cause)), _) => return Err(cause),
        }
    }
}

async fn attempt(
    instance: &Arc<Instance>,
    service: &UserName,
    until: Instant,
) -> Result<(), Fault> {
    let (lease, name) = (instance.lease.clone(), service.clone());
    let way = instance
        .on_a_thread(&instance.allowances.courier, move || Ok(lease.way_to(&name)?))
        .await?;
    let stream = in_time(way.connect()).await?;
    let (sender, connection) = in_time(http1::handshake(TokioIo::new(stream))).await?;
    let mut exchanges = std::pin::pin!(exchange(instance, (service, &way), sender, until));
    tokio::select! {
        done = &mut exchanges => done,
        // Its last answer may still have to be settled.
        _ = connection => exchanges.await,
    }
}

async fn exchange(
    instance: &Arc<Instance>,
    (service, way): (&UserName, &Way),
    mut sender: SendRequest<Full<Bytes>>,
    until: Instant,
) -> Result<(), Fault> {
    while Instant::now() < until {
        // Only now, with the head confirmed: the share may have ended while the service was reached.
        let (own, name, now) = (instance.clone(), service.clone(), way.now.cast_signed());
        let packed = with_vault(instance, move |vault, account| {
            let account =
                Arc::new(Account { now: now.max(account.now), service: None, ..*account });
            Ok(pack(&own, vault, &account, &name)?.map(|packed| (packed, account)))
        });
        let Some(((parcel, queued), account)) = packed.await? else { return Ok(()) };
        if parcel.charter != way.charter.digest() {
            let cause =
                "another service has taken that name: nothing is sent until you share again";
            return Err(Fault::Lasting(cause.into()));
        }
        let answer = post(&mut sender, &way.host, parcel.padded()).await?;
        let (own, name) = (instance.clone(), service.clone());
        let settled = with_vault(instance, move |vault, _| {
            Exchange { instance: &own, service: &name, parcel, queued, answer }
                .settle(vault, account)
        });
        if !settled.await?.map_err(Fault::Lasting)? {
            return Ok(());
        }
    }
    Err(Fault::Lasting("more is waiting than one call takes, and goes with the next".into()))
}

pub(super) async fn with_vault<T: Send + 'static>(
    instance: &Arc<Instance>,
    work: impl FnOnce(&mut Vault, Arc<Account>) -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    let own = instance.clone();
    let work = move || {
        let mut place = own.vault()?;
        let (vault, account) = place
            .as_mut()
            .zip(own.account())
            .filter(|_| !own.is_ending())
            .ok_or_else(no_session)?;
        work(vault, account)
    };
    instance.on_a_thread(&instance.allowances.courier, work).await
}

/// First lets the application go on, if it owes something. None if the share is not in force.
fn pack(
    instance: &Instance,
    vault: &mut Vault,
    account: &Arc<Account>,
    service: &UserName,
) -> Result<Option<(Parcel, Vec<Queued>)>, Error> {
    let Some(stored) =
        vault.peek(|db| shares::find(db, service))?.filter(|it| it.is_active(account.epoch))
    else {
        return Ok(None);
    };
    let gather = |db: &Connection| {
        let (charter, queued) = (stored.share.service.charter.digest(), outbox::next(db, service)?);
        let messages = queued.iter().map(|it| (it.number, it.body.clone())).collect();
        let (stream, epoch, cursors) =
            (stored.stream, stored.service_epoch, topics::cursors(db, service)?);
        Ok(Some((Parcel { charter, stream, messages, epoch, cursors }, queued)))
    };
    let (kind, share) = (instance.app.kind(stored.share.service.kind())?, &stored.share);
    // The first answer comes first, since what it brings may bear on the messages.
    if stored.service_epoch.is_none()
        || !vault.peek(|db| Bus::new(db, account.clone()).should_go_on(kind, share))?
    {
        return vault.read(gather);
    }
    Ok(vault
        .write(|db| kind.go_on(&Bus::new(db, account.clone()), share).and_then(|()| gather(db)))?
        .0)
}

async fn post(
    sender: &mut SendRequest<Full<Bytes>>,
    host: &str,
    parcel: Vec<u8>,
) -> Result<Answer, Fault> {
    let request = Request::post(wire::PATH).header(header::HOST, host).body(Full::from(parcel));
    let (is_answer, body) = in_time(async {
        sender.ready().await?;
        let response = sender.send_request(request?).await?;
        let is_answer = response.status().is_success();
        let body = Limited::new(response.into_body(), MAX_ANSWER_BYTES).collect().await?;
        Ok::<_, standby_instance::Failure>((is_answer, body.to_bytes()))
    })
    .await?;
    let unreadable = |_| Fault::Lasting("the service's answer cannot be read".into());
    if !is_answer {
        let refusal: ApiError = serde_json::from_slice(&body).map_err(unreadable)?;
        let cause = clipped(format!("the service refused: {}", refusal.message));
        let is_passing = matches!(refusal.code, ErrorCode::Unavailable | ErrorCode::Superseded);
        return Err(if is_passing { Fault::Passing(cause) } else { Fault::Lasting(cause) });
    }
    serde_json::from_slice(body.trim_ascii_end()).map_err(unreadable)
}

struct Exchange<'a> {
    instance: &'a Instance,
    service: &'a UserName,
    parcel: Parcel,
    queued: Vec<Queued>,
    answer: Answer,
}

impl Exchange<'_> {
    /// Commits what the answer says. Returns whether either side has more, or what is in the way.
    fn settle(
        mut self,
        vault: &mut Vault,
        account: Arc<Account>,
    ) -> Result<Result<bool, String>, Error> {
        self.queued.retain(|it| it.number <= self.answer.applied);
        let Answer { epoch, publications, .. } = &self.answer;
        let mut has_more = Ok(false);
        if !self.queued.is_empty() || !publications.is_empty() || self.parcel.epoch != Some(*epoch)
        {
            has_more = vault.write(|db| self.apply(&Bus::new(db, account)))?.0;
            self.instance.sessions.news.send_replace(());
        }
        Ok(self.answer.problem.map_or(has_more, Err))
    }

    fn apply(&self, bus: &Bus) -> Result<Result<bool, String>, Error> {
        let (Self { service, parcel, answer, .. }, db) = (self, bus.db);
        // If it has ended, or begun again, these numbers may by now be those of other messages.
        let stored =
            shares::find(db, service)?.filter(|it| !it.has_ended && it.stream == parcel.stream);
        let Some(share) = stored.map(|it| it.share) else { return Ok(Ok(true)) };
        outbox::confirm(db, service, &self.queued, bus.now())?;
        let kind = self.instance.app.kind(share.service.kind())?;
        if parcel.epoch != Some(answer.epoch) {
            shares::note_epoch(db, service, answer.epoch)?;
            topics::move_cursor(db, service, None, 0)?;
            if parcel.epoch.is_some() {
                kind.begin(bus, &share)?;
            }
        }
        let mut outcome = Ok(());
        for (topic, number, body) in &answer.publications {
            let hear = || {
                kind.hear(bus, &share, topic, &Message(body))?;
                topics::move_cursor(db, service, Some(topic), *number)
            };
            if outcome.is_ok() {
                outcome = by_itself(db, hear)?;
            }
        }
        let outcome = outcome.and(by_itself(db, || match bus.should_go_on(kind, &share)? {
            true => kind.go_on(bus, &share),
            false => Ok(()),
        })?);
        let has_more =
            outbox::count(db, service)? > 0 || answer.publications.len() == MAX_PUBLICATIONS;
        Ok(outcome.map(|()| has_more).map_err(|error| error.api.message))
    }
}

async fn in_time<T, E: Display>(step: impl Future<Output = Result<T, E>>) -> Result<T, Fault> {
    let late = |_| Fault::Passing(format!("the service did not answer within {PATIENCE:?}"));
    let done = timeout(PATIENCE, step).await.map_err(late)?;
    done.map_err(|error| Fault::Passing(format!("the service cannot be reached: {error}")))
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Lasting(error.api.message)
    }
}
