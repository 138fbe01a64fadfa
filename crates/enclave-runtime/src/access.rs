//! The way from a session to its user's vault.

use std::sync::Arc;

use standby_instance::Peer;
use standby_vault::{SlotId, Vault};

use crate::{
    allowance::Allowance,
    error::Error,
    guests,
    instance::Instance,
    sessions::{Visit, no_session},
};

/// The right to use the vault, for as long as the session lasts.
#[derive(Clone)]
pub(crate) struct Access {
    pub(crate) instance: Arc<Instance>,
    pub(crate) allowance: Arc<Allowance>,
    pub(crate) visit: Arc<Visit>,
    /// If it is a guest, whose invitation is checked at each use.
    pub(crate) guest: Option<Arc<Peer>>,
}

impl Access {
    /// The session is checked again here, since it may have been revoked while the body arrived.
    pub(crate) fn with_vault<T>(
        &self,
        work: impl FnOnce(&mut Vault, SlotId) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut place = self.instance.vault()?;
        let (vault, slot) = place.as_mut().zip(self.visit.slot()).ok_or_else(no_session)?;
        let checked = self
            .guest
            .iter()
            .try_for_each(|guest| guests::check_again(&self.instance, vault, (guest, slot)));
        // Here and not only in the reply, in case a handler swallows the error.
        checked.and_then(|()| work(vault, slot)).inspect_err(|error| self.instance.heed(error))
    }

    /// [`with_vault`](Self::with_vault), [`on_a_thread`](Self::on_a_thread).
    pub(crate) async fn in_turn<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Vault) -> Result<T, Error> + Send + 'static,
    ) -> Option<T> {
        let access = self.clone();
        self.on_a_thread(move || access.with_vault(|vault, _| work(vault))).await
    }

    /// For a reply that outlasts its handler, and borrows one of its role's threads for each step.
    /// A failure just ends that reply: the client's next request is told the cause.
    pub(crate) async fn on_a_thread<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T, Error> + Send + 'static,
    ) -> Option<T> {
        self.visit.slot()?;
        self.instance.on_a_thread(&self.allowance, work).await.ok()
    }
}
