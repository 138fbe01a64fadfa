//! Transactions that outlast a request, and waiting for one with no thread. Only the SQL application
//! uses these, and they are not promised.

use std::{pin::Pin, sync::Arc, time::Instant};

use standby_proto::Digest;
use standby_vault::{
    Transaction,
    rusqlite::{self, Connection},
};

use crate::{error::Error, guests, reply::Reply, request::Request};

/// A handler, or the rest of one.
pub(crate) type Step = Box<dyn FnOnce(&mut Request) -> Result<Reply, Error> + Send>;
pub(crate) type Later = Pin<Box<dyn Future<Output = Step> + Send>>;

#[doc(hidden)]
impl Request {
    /// See `Vault::begin`.
    pub fn begin(&self, is_seen: bool) -> Result<Transaction, Error> {
        self.access.with_vault(|vault, _| Ok(vault.begin(is_seen)?))
    }

    /// Also returns whether it is still open. After an error it is not.
    pub fn within<T>(
        &self,
        transaction: &Transaction,
        work: impl FnOnce(&Connection) -> T,
    ) -> Result<(T, bool), Error> {
        self.access.with_vault(|vault, _| Ok(vault.within(transaction, work)?))
    }

    /// False if a deferred foreign key has no parent. It then stays open.
    pub fn conclude(&self, transaction: &Transaction) -> Result<bool, Error> {
        if self.is_guest() {
            return Err(guests::read_only());
        }
        let began = Instant::now();
        let receipt = self.access.with_vault(|vault, _| Ok(vault.commit(transaction)?))?;
        if receipt.is_some() {
            self.committed.set(receipt);
            self.announce(Some(began));
        }
        Ok(receipt.is_some())
    }

    /// The reply that an earlier transaction kept under this request's `Idempotency-Key`.
    pub fn kept_reply(&self) -> Result<Option<Vec<u8>>, Error> {
        let Some(once) = self.once(&())? else { return Ok(None) };
        let kept = self.access.with_vault(|vault, _| Ok(vault.kept_reply(once)?))?;
        Ok(kept.map(|(reply, receipt)| {
            self.committed.set(Some(receipt));
            reply
        }))
    }

    /// Has the commit keep `reply`, if the request has an `Idempotency-Key`.
    pub fn keep_reply(&self, transaction: &Transaction, reply: &[u8]) -> Result<(), Error> {
        let Some(once) = self.once(&())? else { return Ok(()) };
        self.access.with_vault(|vault, _| Ok(vault.keep_reply(transaction, once, reply)?))
    }

    /// See `Vault::vacuum`.
    pub fn vacuum(
        &self,
        around: impl FnOnce(&Connection, &dyn Fn() -> rusqlite::Result<()>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.commit(|vault, _| Ok(((), vault.vacuum(around)?))).map(drop)
    }

    /// Tells whether the session has ended since, by a logout or otherwise.
    pub fn watch_session(&self) -> impl Fn() -> bool + Send + use<> {
        let visit = Arc::downgrade(&self.access.visit);
        move || visit.upgrade().is_none_or(|visit| visit.slot().is_none())
    }

    /// The same for all requests of one session.
    pub fn session(&self) -> Option<Digest> {
        self.access.visit.token
    }

    /// The handler must return this reply, which stands for that of `rest`.
    pub fn resume_after<T: Send + 'static>(
        &mut self,
        wait: impl Future<Output = T> + Send + 'static,
        rest: impl FnOnce(&mut Self, T) -> Result<Reply, Error> + Send + 'static,
    ) -> Reply {
        self.later = Some(Box::pin(async move {
            let awaited = wait.await;
            Box::new(move |request: &mut Self| rest(request, awaited)) as Step
        }));
        Reply::no_content()
    }
}
