//! Messages between a user's instance and a service's.
//!
//! A user's vault opens only while its user is there, so the user's instance begins every exchange.
//! Its `courier` takes what the `outbox` holds for one of the `shares`, and the service's `desk`
//! applies that through the `inbox` and answers with what is new in its `topics`. The reasons are in
//! `docs/bus-design.md`.

mod call;
mod courier;
mod desk;
mod inbox;
mod kind;
pub(crate) mod outbox;
pub(crate) mod sent;
pub(crate) mod shares;
mod topics;
mod wire;

use std::sync::Arc;

pub(crate) use courier::{Courier, run_errands};
pub(crate) use desk::{Desk, take_in};
pub(crate) use inbox::open;
pub use kind::{Message, Service, ServiceKind, Share, Terms};
use serde::Serialize;
use standby_proto::{api::ErrorCode, sharing::UTILITY_ROLE};
use standby_vault::rusqlite::Connection;

use crate::{account::Account, error::Error};

/// The roles of a service's routes. The *utility* is whoever runs the service.
pub const UTILITY: &[&str] = &[UTILITY_ROLE];

const MAX_NAME_BYTES: usize = 64;

/// The bus, within one transaction. What is sent or published here goes only if that commits.
///
/// A *service* is an account of the same application that needs no key, so it is always there to be
/// called. A user [sends](Self::send) to the services that they share with, and
/// [subscribes](Self::subscribe) to what those [publish](Self::publish). Each message takes effect
/// once, and in its sender's order, until either side is restored from a backup. Then
/// [`ServiceKind::begin`] says to send everything again, so make each message safe to apply twice.
pub struct Bus<'a> {
    db: &'a Connection,
    account: Arc<Account>,
}

impl<'a> Bus<'a> {
    /// The most that a message which is sent takes, as JSON.
    pub const MAX_MESSAGE_BYTES: usize = wire::MAX_MESSAGE_BYTES;
    /// The same for one that is published.
    pub const MAX_PUBLICATION_BYTES: usize = wire::MAX_PUBLICATION_BYTES;

    pub(crate) fn new(db: &'a Connection, account: Arc<Account>) -> Self {
        Self { db, account }
    }

    pub fn db(&self) -> &'a Connection {
        self.db
    }

    /// See [`Request::now`](crate::Request::now).
    pub fn now(&self) -> i64 {
        self.account.now
    }

    /// The shares that are in force. A service has none.
    pub fn shares(&self) -> Result<Vec<Share>, Error> {
        let all = shares::all(self.db)?.into_iter();
        Ok(all.filter(|it| it.is_active(self.account.epoch)).map(|it| it.share).collect())
    }

    /// Queues a message, to be delivered after the commit or at a later login.
    ///
    /// It fails if there is no [`room`](Self::room), which happens when a service has been away for
    /// long. To spare the user that, only note that something is [owed](ServiceKind::owes).
    pub fn send(&self, to: &Share, message: &impl Serialize) -> Result<(), Error> {
        self.queue(to, None, message)
    }

    /// Like [`send`](Self::send), in place of any message with the same `key` that still waits.
    pub fn send_latest(
        &self,
        to: &Share,
        key: &str,
        message: &impl Serialize,
    ) -> Result<(), Error> {
        self.queue(to, Some(short("key", key)?), message)
    }

    /// How many more messages may wait for this service.
    pub fn room(&self, to: &Share) -> Result<usize, Error> {
        Ok(outbox::MAX_WAITING.saturating_sub(outbox::count(self.db, to.service().name())?))
    }

    /// Has [`ServiceKind::hear`] called for all that the topic holds, and all that is added to it.
    /// Subscribing again changes nothing.
    pub fn subscribe(&self, to: &Share, topic: &str) -> Result<(), Error> {
        self.check(to)?;
        topics::subscribe(self.db, to.service().name(), short("topic", topic)?)
    }

    /// The service that this account is. It fails in a user's.
    pub fn service(&self) -> Result<&Service, Error> {
        let cause = "this account is a user's, and no service";
        Ok(self.account.service.as_ref().ok_or_else(|| ErrorCode::Internal.because(cause))?)
    }

    /// Adds a message to one of this service's topics, for any user who shares with it.
    pub fn publish(&self, topic: &str, message: &impl Serialize) -> Result<(), Error> {
        self.append(topic, message, topics::MAX_KEPT)
    }

    /// Like [`publish`](Self::publish), in place of all that the topic holds.
    pub fn publish_latest(&self, topic: &str, message: &impl Serialize) -> Result<(), Error> {
        self.append(topic, message, 1)
    }

    fn should_go_on(&self, kind: &dyn ServiceKind, share: &Share) -> Result<bool, Error> {
        Ok(self.room(share)? > 0 && kind.owes(self, share)?)
    }

    fn queue(&self, to: &Share, key: Option<&str>, message: &impl Serialize) -> Result<(), Error> {
        self.check(to)?;
        outbox::add(self.db, to.service().name(), key, &encode(message, Self::MAX_MESSAGE_BYTES)?)
    }

    fn append(&self, topic: &str, message: &impl Serialize, kept: i64) -> Result<(), Error> {
        self.service()?;
        topics::publish(
            self.db,
            short("topic", topic)?,
            &encode(message, Self::MAX_PUBLICATION_BYTES)?,
            kept,
        )
    }

    /// Since a handler could have kept one from an earlier transaction.
    fn check(&self, to: &Share) -> Result<(), Error> {
        let name = to.service().name();
        let stored = shares::find(self.db, name)?.filter(|it| it.is_active(self.account.epoch));
        if stored.is_none_or(|stored| stored.share != *to) {
            return Err(ErrorCode::Forbidden
                .because(format!("this user does not share that with {name}"))
                .into());
        }
        Ok(())
    }
}

fn short<'a>(what: &str, name: &'a str) -> Result<&'a str, Error> {
    let cause =
        || format!("a {what} takes up to {MAX_NAME_BYTES} bytes, with no control characters");
    let fits = name.len() <= MAX_NAME_BYTES && !name.contains(char::is_control);
    Ok(fits.then_some(name).ok_or_else(|| ErrorCode::TooLarge.because(cause()))?)
}

fn encode(message: &impl Serialize, most: usize) -> Result<String, Error> {
    let json =
        serde_json::to_string(message).map_err(|error| ErrorCode::Internal.because(error))?;
    if json.len() > most {
        return Err(ErrorCode::TooLarge
            .because(format!("the message is over the limit of {most} bytes"))
            .into());
    }
    Ok(json)
}

/// If `change` fails, it is undone, and the rest of the transaction stands.
fn by_itself(
    db: &Connection,
    change: impl FnOnce() -> Result<(), Error>,
) -> Result<Result<(), Error>, Error> {
    let run = |sql| db.prepare_cached(sql)?.execute([]);
    run("SAVEPOINT standby_message")?;
    let outcome = change();
    if outcome.is_err() {
        run("ROLLBACK TO standby_message")?;
    }
    run("RELEASE standby_message")?;
    Ok(outcome)
}
