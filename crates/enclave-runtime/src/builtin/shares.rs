//! A user's consent: `/v1/standby/offer`, `/v1/standby/shares` and `/v1/standby/sent`.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::json;
use standby_proto::{Digest, UserName, api::ErrorCode};
use standby_vault::rusqlite::Connection;
use tokio::time::timeout;

use super::account::NoParameters;
use crate::{
    bus::{Service, Share, Terms, outbox, sent, shares},
    error::Error,
    reply::Reply,
    request::Request,
};

/// The year 5138 in seconds, and 1973 in milliseconds, which is how those are caught.
const END_OF_TIME: i64 = 100_000_000_000;
/// As `until`, it takes away the end that a share had.
const NEVER: i64 = END_OF_TIME - 1;
const LONGEST_WAIT: Duration = Duration::from_secs(12);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Chosen {
    service: UserName,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NewShare {
    service: UserName,
    charter: Digest,
    from: Option<i64>,
    until: Option<i64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Listing {
    /// First call the services, and wait for that.
    #[serde(default)]
    deliver: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Page {
    service: UserName,
    before: Option<i64>,
}

#[derive(Serialize)]
struct Offer {
    service: UserName,
    kind: String,
    at_least: u32,
    settings: BTreeMap<String, String>,
    charter: Digest,
    #[serde(flatten)]
    terms: Option<Terms>,
}

#[derive(Serialize)]
struct Listed {
    #[serde(flatten)]
    offer: Offer,
    from: i64,
    until: Option<i64>,
    state: &'static str,
    delivered: i64,
    waiting: usize,
    problem: Option<String>,
}

pub(super) fn offer(request: &mut Request) -> Result<Reply, Error> {
    let Chosen { service } = request.query()?;
    Ok(Reply::json(&Offer::of(request, &look_up(request, service)?)))
}

/// At a service: what its users are offered.
pub(super) fn own_offer(request: &mut Request) -> Result<Reply, Error> {
    let NoParameters {} = request.query()?;
    let offer = request.read(|db| Ok(Offer::of(request, request.bus(db).service()?)))?;
    Ok(Reply::json(&offer))
}

/// Also confirms a share that waits, or changes one. Times that are left out then stay as they were.
pub(super) fn add(request: &mut Request) -> Result<Reply, Error> {
    let NewShare { service, charter, from, until } = request.json()?;
    let (service, refuse) =
        (look_up(request, service)?, |cause| ErrorCode::BadRequest.because(cause));
    if service.charter.digest() != charter {
        return Err(
            refuse("charter: that is not the one that GET /v1/standby/offer gives now").into()
        );
    }
    if [from, until].into_iter().flatten().any(|time| !(0..END_OF_TIME).contains(&time)) {
        return Err(refuse("a time must be in Unix seconds, and not before 1970").into());
    }
    let instance = &request.access.instance;
    let kind = instance.app.kind(service.kind())?;
    let (listed, _) = request.change(|vault, _| {
        let latest = vault.receipt();
        instance.courier.forget();
        vault.write(|db| {
            let old =
                shares::find(db, service.name())?.filter(|it| !it.has_ended).map(|it| it.share);
            let old = old.filter(|old| old.service == service);
            let from = from.or(old.as_ref().map(|old| old.from)).unwrap_or(request.now());
            let until = until.or(old.and_then(|old| old.until)).filter(|until| *until != NEVER);
            let share = Share { service, from, until };
            if share.span().is_empty() {
                return Err(refuse(
                    "until: it must be later than `from`. One that is left out stays as it was, and a new share is from now",
                ).into());
            }
            shares::add(db, &share, (latest.epoch, latest.version))?;
            kind.begin(&request.bus(db), &share)?;
            describe_one(request, db, share.service.name())
        })
    })?;
    request.announce(None);
    Ok(Reply::json(&listed))
}

/// Ending one that has ended changes nothing.
pub(super) fn revoke(request: &mut Request) -> Result<Reply, Error> {
    let Chosen { service } = request.query()?;
    let end = |db: &Connection| {
        describe_one(request, db, &service)?;
        shares::end(db, &service)?;
        describe_one(request, db, &service)
    };
    let (listed, _) = request.change(|vault, _| vault.write_past_quota(end))?;
    request.announce(None);
    Ok(Reply::json(&listed))
}

pub(super) fn list(request: &mut Request) -> Result<Reply, Error> {
    let Listing { deliver } = request.query()?;
    let answer = |request: &mut Request| {
        let all = request.read(|db| {
            shares::all(db)?
                .into_iter()
                .map(|it| describe(request, db, it))
                .collect::<Result<Vec<_>, _>>()
        })?;
        Ok(Reply::json(&json!({ "shares": all })))
    };
    if !deliver {
        return answer(request);
    }
    let round = timeout(LONGEST_WAIT, request.access.instance.courier.round());
    Ok(request.resume_after(round, move |request, _| answer(request)))
}

pub(super) fn sent(request: &mut Request) -> Result<Reply, Error> {
    let Page { service, before } = request.query()?;
    Ok(Reply::json(&request.read(|db| sent::page(db, &service, before))?))
}

/// One that this user could share with.
fn look_up(request: &Request, name: UserName) -> Result<Service, Error> {
    let instance = &request.access.instance;
    let charter = instance.lease.way_to(&name)?.charter;
    let service = Service::new(name, charter);
    instance.app.kind(service.kind())?.terms(&service)?;
    Ok(service)
}

fn describe_one(request: &Request, db: &Connection, service: &UserName) -> Result<Listed, Error> {
    let missing = || ErrorCode::NotFound.because(format!("nothing was ever shared with {service}"));
    describe(request, db, shares::find(db, service)?.ok_or_else(missing)?)
}

fn describe(request: &Request, db: &Connection, stored: shares::Stored) -> Result<Listed, Error> {
    let is_active = stored.is_active(request.account().epoch);
    let Share { service, from, until } = &stored.share;
    Ok(Listed {
        offer: Offer::of(request, service),
        from: *from,
        until: *until,
        state: match (is_active, stored.has_ended) {
            (true, _) => "active",
            (_, true) => "ended",
            _ => "unconfirmed",
        },
        delivered: stored.delivered,
        waiting: outbox::count(db, service.name())?,
        problem: request.access.instance.courier.problem(service.name()).filter(|_| is_active),
    })
}

impl Offer {
    /// With no terms if the application has dropped its kind, so that the share can still be ended.
    fn of(request: &Request, service: &Service) -> Self {
        let kind = request.access.instance.app.kind(service.kind());
        Self {
            service: service.name().clone(),
            kind: service.kind().to_owned(),
            at_least: service.at_least(),
            settings: service.charter.settings.clone(),
            charter: service.charter.digest(),
            terms: kind.ok().and_then(|kind| kind.terms(service).ok()),
        }
    }
}
