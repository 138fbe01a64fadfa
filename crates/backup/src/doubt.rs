//! What an order leaves for the owner to judge.

use standby_proto::{AppName, operator::Account, storage::BlobId};

/// Something that the store alone cannot settle.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Doubt {
    /// Several writers stored a root of the top version, and at most one of them committed.
    #[error("{account}: took {taken}, which ties with {}", Vec::from_iter(.others.iter().map(BlobId::to_string)).join(", "))]
    Tie { account: Account, taken: BlobId, others: Vec<BlobId> },
    #[error("{0}: the store has no whole commit")]
    NoRoot(Account),
    #[error(
        "{0} has files in the store, and no head. Unless its first login is under way, run `standby store recover`"
    )]
    Headless(Account),
    #[error("{account}: took {taken}, which is the store's latest and not its head's")]
    Replaced { account: Account, taken: BlobId },
    #[error(
        "{0} starts again, since neither the backup nor the store has its data. If --store was wrong, run this in the right one: standby store undo --yes"
    )]
    Emptied(Account),
    #[error("{0} is in the backup, but is not put back: it has been erased and reopened since")]
    Reopened(Account),
    #[error(
        "the store says that {0} was erased after this backup, which the authority does not know, so their data comes back. Unless you mean that, repeat the erasure"
    )]
    Forgotten(Account),
    #[error(
        "{account} has a later commit in the store than its head. Unless that was erased or never acknowledged, take it before the user logs in: standby store recover --yes --choose {blob}"
    )]
    Unclaimed { account: Account, blob: BlobId },
    #[error(
        "{account} has a later commit in the store than its head, {blob}, which lacks blobs and was not taken. If it was acknowledged, put those back and run this again"
    )]
    Incomplete { account: Account, blob: BlobId },
    #[error(
        "{account} has another generation, which a restore replaced or did not finish. To take that instead: standby store recover --yes --choose {blob}"
    )]
    OtherGeneration { account: Account, blob: BlobId },
    #[error("{account} has a later generation in the store than its head's, which is left alone. {}", if *.is_live { "The authority may have been rolled back: run `standby store recover`" } else { "It is that of a restore which has not finished: run that again" })]
    LaterGeneration { account: Account, is_live: bool },
    #[error(
        "{account} is damaged: blobs of its latest commit are missing or altered. Put those back, restore a backup, or give it up: standby store recover --yes --choose {blob}"
    )]
    Behind { account: Account, blob: BlobId },
    #[error(
        "{0} is damaged: the store has no whole commit of it. Put its blobs back, restore a backup, or erase it"
    )]
    Gone(Account),
    #[error(
        "{account} is left alone: it is another deployment's, or its keys need a retired vault secret. If it is yours, take it: standby store recover --yes --choose {blob}"
    )]
    Stranger { account: Account, blob: BlobId },
    #[error(
        "an earlier restore has not finished, and this is another. To finish that one, give these options: {0}"
    )]
    Unfinished(String),
    /// Nothing shows whether those keys are still in use.
    #[error(
        "keys in the backup need version {version} of `apps.{app}.vault_secrets`, which the policy lacks: they open nothing until you put it back"
    )]
    Secret { app: AppName, version: u32 },
}
