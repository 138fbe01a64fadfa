//! What an application provides for each kind of service, and what it is given.

use serde::{Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;
use standby_proto::{UserName, api::ErrorCode, sharing::Charter};

use super::Bus;
use crate::{app::Route, error::Error};

/// Both sides of one kind of service. See [`Bus`] for how they meet.
///
/// Each method that takes a `Bus` runs within a transaction, and nothing of it is kept if it fails.
/// A message that fails is tried again later, and holds up those behind it. To drop one, return `Ok`.
#[allow(unused_variables)]
pub trait ServiceKind: Send + Sync + 'static {
    /// As in `standby service add --kind`.
    fn name(&self) -> &'static str;

    /// What a user is told as they consent. An error refuses the share.
    fn terms(&self, service: &Service) -> Result<Terms, Error>;

    /// The service's tables, as [`App::MIGRATIONS`](crate::App::MIGRATIONS) are a user's.
    fn migrations(&self) -> &'static [&'static str];

    /// The service's own routes, each with the roles [`UTILITY`](super::UTILITY).
    fn routes(&self) -> Vec<Route>;

    /// In the service: applies a message. Bound what one user can make it keep.
    fn receive(&self, bus: &Bus, from: &UserName, message: &Message) -> Result<(), Error>;

    /// In the service: it has been restored, or erased and reopened. It may have shown its utility
    /// things that it no longer knows of.
    fn restored(&self, bus: &Bus) -> Result<(), Error> {
        Ok(())
    }

    /// In the user's instance: the share is new or confirmed, or the service has been restored.
    /// Subscribe, and send all that the service should have. Its topics are heard from their start.
    fn begin(&self, bus: &Bus, share: &Share) -> Result<(), Error> {
        Ok(())
    }

    /// In the user's instance, and only to read: whether there is something to send that is not
    /// queued yet. It is asked whenever the service has been reached and there is room. So a handler
    /// can leave the work of sending until its user has a reply, and never meets a full outbox.
    fn owes(&self, bus: &Bus, share: &Share) -> Result<bool, Error> {
        Ok(false)
    }

    /// In the user's instance: sends some or all of what it [`owes`](Self::owes).
    fn go_on(&self, bus: &Bus, share: &Share) -> Result<(), Error> {
        Ok(())
    }

    /// In the user's instance: applies what the service has published.
    fn hear(&self, bus: &Bus, share: &Share, topic: &str, message: &Message) -> Result<(), Error> {
        Ok(())
    }
}

/// A service, as its owner made it. None of this ever changes.
#[derive(Debug, Clone, PartialEq)]
pub struct Service {
    name: UserName,
    pub(crate) charter: Charter,
}

impl Service {
    pub(crate) fn new(name: UserName, charter: Charter) -> Self {
        Self { name, charter }
    }

    pub fn name(&self) -> &UserName {
        &self.name
    }

    pub fn kind(&self) -> &str {
        &self.charter.kind
    }

    /// How many users a figure must cover, if its kind shows only such figures.
    pub fn at_least(&self) -> u32 {
        self.charter.at_least
    }

    /// One that `standby service add` was given.
    pub fn setting(&self, name: &str) -> Option<&str> {
        self.charter.settings.get(name).map(String::as_str)
    }
}

/// A user's consent to send to one service.
#[derive(Debug, Clone, PartialEq)]
pub struct Share {
    pub(crate) service: Service,
    pub(crate) from: i64,
    pub(crate) until: Option<i64>,
}

impl Share {
    pub fn service(&self) -> &Service {
        &self.service
    }

    /// The times that it is about, in Unix seconds. Send nothing about any other.
    pub fn span(&self) -> std::ops::Range<i64> {
        self.from..self.until.unwrap_or(i64::MAX)
    }
}

/// Two sentences or so, for a user to read.
#[derive(Debug, Clone, Serialize)]
pub struct Terms {
    leaves: String,
    keeps: String,
}

impl Terms {
    /// Exactly what `leaves` the user's vault, and what the service `keeps` once the share has ended.
    pub fn new(leaves: impl Into<String>, keeps: impl Into<String>) -> Self {
        Self { leaves: leaves.into(), keeps: keeps.into() }
    }
}

/// One that was sent or published.
pub struct Message<'a>(pub(crate) &'a RawValue);

impl Message<'_> {
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Error> {
        let unreadable = |_| {
            ErrorCode::BadRequest.because("a message is not of the form that this version reads")
        };
        Ok(serde_json::from_str(self.0.get()).map_err(unreadable)?)
    }
}
