//! Whether a guest may still read.
//!
//! A guest needs three things: a certificate that the authority accepts by its own clock, a key
//! that the user has not revoked, and an invitation of the account's present epoch. The last is
//! there because a restore brings back the keys that were revoked since the backup.

use serde::{Deserialize, Serialize};
use standby_instance::Peer;
use standby_proto::{Digest, api::ErrorCode, sharing::GUEST_ROLE};
use standby_vault::{SlotId, Vault};

use crate::{error::Error, instance::Instance, login};

/// A guest's body is read whole before it gets a thread.
pub(crate) const MAX_BODY: u64 = 256 << 10;

/// What the vault keeps beside a guest's key, as JSON.
#[derive(Serialize, Deserialize)]
pub(crate) struct Invitation {
    pub(crate) certificate: Digest,
    pub(crate) until: i64,
    pub(crate) scope: Option<String>,
    pub(crate) epoch: u64,
}

impl Invitation {
    /// None if a restore or an upload has ended it.
    pub(crate) fn of(vault: &mut Vault, slot: SlotId) -> Result<Option<Self>, Error> {
        let stored =
            vault.guest_terms(slot)?.and_then(|json| serde_json::from_str::<Self>(&json).ok());
        Ok(stored.filter(|it| it.epoch == vault.receipt().epoch))
    }
}

pub(crate) fn is_guest(peer: &Peer) -> bool {
    peer.client.role.as_str() == GUEST_ROLE
}

/// For a guest whom the authority has just accepted.
pub(crate) fn check(
    vault: &mut Vault,
    (guest, slot): (&Peer, SlotId),
) -> Result<Invitation, Error> {
    let ended =
        "this invitation ended when its user's data was restored or replaced: ask for a new one";
    let invitation =
        Invitation::of(vault, slot)?.ok_or_else(|| ErrorCode::Forbidden.because(ended))?;
    match invitation.certificate == Digest::of(&guest.chain[0]) {
        true => Ok(invitation),
        false => Err(revoked()),
    }
}

/// Before each use of the vault, since the host decides when a session is over.
pub(crate) fn check_again(
    instance: &Instance,
    vault: &mut Vault,
    (guest, slot): (&Peer, SlotId),
) -> Result<(), Error> {
    let (_, account) = login::ask_authority(instance, guest)?;
    if account.epoch == vault.receipt().epoch {
        instance.set_account(account);
    }
    check(vault, (guest, slot)).map(drop)
}

pub(crate) fn revoked() -> Error {
    ErrorCode::Forbidden
        .because("this invitation has been revoked, or its files are mixed up with another's")
        .into()
}

pub(crate) fn read_only() -> Error {
    ErrorCode::Forbidden.because("a guest can only read").into()
}
