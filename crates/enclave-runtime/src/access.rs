//! The way from a session to its user's vault.

use std::sync::Arc;

use standby_vault::{SlotId, Vault};

use crate::{
    error::Error,
    instance::Instance,
    sessions::{Visit, no_session},
};

/// The right to use the vault, for as long as the session lasts.
#[derive(Clone)]
pub(crate) struct Access {
    pub(crate) instance: Arc<Instance>,
    pub(crate) visit: Arc<Visit>,
}

impl Access {
    /// The session is checked again here, since it may have been revoked while the body arrived.
    pub(crate) fn with_vault<T>(
        &self,
        work: impl FnOnce(&mut Vault, SlotId) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut place = self.instance.vault()?;
        let (vault, slot) = place.as_mut().zip(self.visit.slot()).ok_or_else(no_session)?;
        // Here and not only in the reply, in case a handler swallows the error.
        work(vault, slot).inspect_err(|error| {
            if error.ends_instance {
                self.instance.end();
            }
        })
    }
}
