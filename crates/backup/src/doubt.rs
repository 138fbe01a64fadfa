//! What a restore or a recovery leaves for the owner to judge.

use std::fmt;

use standby_proto::{AppName, operator::Account, storage::BlobId};

use crate::{Error, store::home};

/// Something that the store alone cannot settle.
#[derive(Debug)]
#[non_exhaustive]
pub enum Doubt {
    /// Several writers stored a root of the top version, and at most one of them committed.
    Tie { account: Account, taken: BlobId, others: Vec<BlobId> },
    /// The store has no whole commit of it.
    NoRoot(Account),
    /// The store and its head disagree, and the store has this commit whole.
    Replaced { account: Account, taken: BlobId },
    /// The backup has its database, which is not put back.
    Reopened(Account),
    /// The store has this commit, and its head an older one or none.
    Unclaimed { account: Account, blob: BlobId },
    /// The store lacks some or all of its head's commit, and has this one whole.
    Behind { account: Account, blob: BlobId },
    /// Its keys are under no secret of this deployment.
    Stranger { account: Account, blob: BlobId },
    /// It has a head, and the store no whole commit.
    Gone(Account),
    /// Keys in a backup need this secret, and nothing shows whether they are still in use.
    Secret { app: AppName, version: u32 },
    /// The heads are recovered, and comparing them with the store failed.
    Unchecked(Error),
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tie { account, taken, others } => {
                let others: Vec<_> = others.iter().map(ToString::to_string).collect();
                write!(f, "{}: took {taken}, which ties with {}", home(account), others.join(", "))
            }
            Self::NoRoot(account) => write!(f, "{}: the store has no whole commit", home(account)),
            Self::Replaced { account, taken } => {
                write!(
                    f,
                    "{}: took {taken}, which is the store's latest and not its head's",
                    home(account)
                )
            }
            Self::Reopened(account) => write!(
                f,
                "{} is in the backup, but stays empty: it seems to have been erased and reopened \
                 since. If it was not, keep this backup, and restore it once the user has logged in",
                home(account)
            ),
            Self::Unclaimed { account, blob } => write!(
                f,
                "{} has a later commit in the store than its head. Unless that was erased or never \
                 acknowledged, take it before the user logs in: standby store recover --yes --choose {blob}",
                home(account)
            ),
            Self::Behind { account, blob } => write!(
                f,
                "{} is damaged: blobs of its latest commit are missing or altered. Put those back, \
                 restore a backup, or give it up: standby store recover --yes --choose {blob}",
                home(account)
            ),
            Self::Gone(account) => write!(
                f,
                "{} is damaged: the store has no whole commit of it. Put its blobs back, \
                 restore a backup, or erase it",
                home(account)
            ),
            Self::Stranger { account, blob } => write!(
                f,
                "{} is left alone: it is another deployment's, or its keys need a retired vault \
                 secret. If it is yours, take it: standby store recover --yes --choose {blob}",
                home(account)
            ),
            Self::Unchecked(error) => {
                write!(f, "damaged accounts were not looked for, so run this again: {error}")
            }
            Self::Secret { app, version } => write!(
                f,
                "keys in the backup need version {version} of `apps.{app}.vault_secrets`, which the \
                 policy lacks: they open nothing until you put it back"
            ),
        }
    }
}
