//! What an instance's life asks of the thing that it serves.

use std::{sync::Arc, time::Duration};

use standby_proto::{UserName, instance::Report};
use tokio::{
    sync::{Notify, watch},
    time::Instant,
};

use crate::{budget::Share, handshake::Hello, lease::Lease};

pub trait Occupant: Send + Sync + 'static {
    /// A connection whose user has proved who they are.
    type Client: Send + 'static;

    /// `None` if the instance was never admitted, and so has no certificate and no secret.
    fn lease(&self) -> Option<&Arc<Lease>>;

    /// Notified whenever [`Self::presence`], [`Self::reports`] or [`Self::is_ending`] may differ.
    fn changed(&self) -> &Notify;

    /// What pays for handshakes, if the occupant has a budget.
    fn strangers(&self) -> Option<&Share> {
        None
    }

    /// Resolves once `user` has proved themselves, which binds the instance to them for good.
    fn answer(
        self: Arc<Self>,
        hello: Hello,
        user: UserName,
    ) -> impl Future<Output = Option<Self::Client>> + Send;

    /// Each change of `wind_down` says that nobody is logged in, or that the instance is ending.
    fn serve(
        self: Arc<Self>,
        client: Self::Client,
        wind_down: watch::Receiver<()>,
    ) -> impl Future<Output = ()> + Send;

    fn presence(&self) -> Presence;

    /// Takes what the wrapper has yet to hear.
    fn reports(&self) -> Vec<Report>;

    /// Whether another user may have the instance, after a reservation that came to nothing.
    fn is_untouched(&self) -> bool {
        true
    }

    /// A resident's last session is over, and the instance stays.
    fn rest(self: Arc<Self>) {}

    fn end(&self);

    fn is_ending(&self) -> bool;

    /// Asked when the instance would leave. While this is false it keeps its user, whose next
    /// instance would otherwise open their vault before this one's last commit.
    fn lets_go(&self) -> bool {
        true
    }

    /// The most that [`Self::finish`] takes, if that is more than a moment.
    fn time_to_finish(&self) -> Option<Duration> {
        None
    }

    /// The last work, once every connection is closed. An orphan's wrapper is gone.
    fn finish(self: Arc<Self>, is_orphan: bool) -> impl Future<Output = ()>;
}

/// Whether an active instance is wanted.
pub enum Presence {
    /// Somebody is logged in. Nothing expires before this time.
    Session(Instant),
    /// Nobody is logged in, but a request is in progress.
    Visit,
    Deserted,
}
