//! Why an order failed. Whatever it was, running the order again is safe.

use standby_proto::{AppName, Digest, UserName, operator::Account, storage::BlobId};

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    // Something did not answer. The same command may succeed later.
    #[error(transparent)]
    Authority(#[from] standby_authority_client::Error),
    #[error(transparent)]
    Store(#[from] standby_store::Failure),
    #[error(
        "another order has changed {0} meanwhile, so this one left it alone. To go on, run this again"
    )]
    Overtaken(Account),
    #[error("that backup was pruned meanwhile: name another")]
    Pruned,
    #[error("a backup may take six days at most, and this one has not finished: run it again")]
    TooLong,
    #[error("the account is erased, but its blobs are not deleted, so run this again: {0}")]
    Unfinished(Box<Self>),

    // The deployment is not ready for it.
    #[error("the authority has no policy: upload it first")]
    NoPolicy,
    #[error(
        "the authority has no heads: run `standby store recover` or `standby store restore` first"
    )]
    HeadsLost,
    #[error("the store has been started already")]
    Started,

    // A name is wrong. Nothing has changed.
    #[error("the policy has no application {0}: check --app")]
    UnknownApp(AppName),
    #[error("that backup has no database of {0}")]
    NotInBackup(UserName),
    #[error("{0} has been erased since that backup, and what is erased is never put back")]
    ErasedSince(Account),
    #[error("there is nothing to undo{}: no restore has replaced a database, or `store collect` has taken it", .0.as_ref().map(|user| format!(" for {user}")).unwrap_or_default())]
    NothingToUndo(Option<UserName>),
    #[error("{blob} is not a root in {store}, or is a second choice for one user")]
    NoSuchRoot { store: String, blob: BlobId },
    #[error("{store} lacks blobs that {account}/{blob} needs, so it cannot be taken")]
    IncompleteChoice { store: String, account: Account, blob: BlobId },
    #[error(
        "{account} has written since {blob}, so taking it would lose acknowledged writes. To give those up, add --discard-later"
    )]
    WrittenSince { account: Account, blob: BlobId },

    // A place is wrong. Nothing has changed.
    #[error("{0}")]
    CannotOpen(String),
    #[error(
        "{0} is marked as a backup, and so cannot be the store: check --store. If it really is the wrappers' store, delete its file standby-backup"
    )]
    IsBackup(String),
    #[error("{0} is a store, not a backup: name another place")]
    IsStore(String),
    #[error("{0} is no backup, and has a manifest.json that one would replace: name another place")]
    ForeignManifest(String),
    #[error("a store cannot be its own backup, or hold it")]
    OwnBackup,
    #[error(
        "{store} is another deployment's store: its id is {found}, and this one's is {own}. Check --store, which must be the wrappers' store. If it is, and state.key has been replaced, delete its file standby-store"
    )]
    OtherStore { store: String, found: String, own: Digest },
    #[error(
        "{store} looks like another deployment's store: no key of {account} there is under this one's vault secrets. Check --store. If it is right, put back the retired secret that those keys need, or move that account's blobs away"
    )]
    StrangeStore { store: String, account: Account },
    #[error(
        "{0} is empty, and users of this deployment have data: check --store, and that its volume is mounted. If the store is really lost, restore a backup into it with --store-lost"
    )]
    EmptyStore(String),
    #[error(
        "{0} is missing, or lacks the file .standby-volume that a wrapper leaves in its store. Check --store, and that its volume is mounted. If the store is really lost, add --store-lost"
    )]
    Unmounted(String),
    #[error("{0} is not empty: use `standby store recover`, or `standby store restore`")]
    NotEmpty(String),
    #[error("{0} holds no commit: is it the right store?")]
    NoCommit(String),
    #[error(
        "{store} lacks the latest commit of {account}. Check --store, and that its volume is mounted. If the data is really lost, or the authority was rolled back, add --store-lost, and try it with --dry-run first"
    )]
    StoreIsBehind { store: String, account: Account },
    #[error("{0} holds no complete backup")]
    NoBackup(String),
    #[error("{0} has no such backup: `standby store list` shows those that it has")]
    NoSuchBackup(String),
    #[error("{place} has no such backup: none began by {time}, and its first is of {first}")]
    NoneSoEarly { place: String, time: jiff::Timestamp, first: jiff::Timestamp },
    #[error("{place} shares no vault secret with the policy in force: it is another deployment's backup, or all the secrets that it was made under have been retired{}", .needs.as_ref().map(|it| format!(". If it is this one's, put back {it}")).unwrap_or(". Choose another place, or put a retired secret back".into()))]
    OtherBackup { place: String, needs: Option<String> },

    // What is stored does not allow it.
    #[error(
        "{store} lacks the latest commit of {account}: blob {blob} is missing or altered. Check that this is the wrappers' store, and that its volume is mounted. If so, see \"Damage\" in docs/backups.md"
    )]
    Damaged { store: String, account: Account, blob: BlobId },
    #[error(
        "what was replaced of {0} is not whole in this store, so it cannot be put back: it was damaged already, or has been collected. The present data of {0} is untouched"
    )]
    ReplacedIsGone(Account),
    #[error("the backup is damaged. Blobs that are missing or altered: {count}, including {}", .examples.join(", "))]
    DamagedBackup { count: usize, examples: Vec<String> },
    #[error("{path} is damaged: {cause}. To go on without it, delete that file")]
    Unreadable { path: String, cause: String },
    #[error(
        "{path} has format {format}, which needs a newer standby. If none has run, it was altered or forged"
    )]
    Newer { path: String, format: u32 },
    #[error(
        "{place} has newer data of {account} than the authority knows, so a new backup would hide it. Recover the heads and follow its warnings, restore this backup, repeat a lost erasure, or name another place"
    )]
    AuthorityIsBehind { place: String, account: Account },
    #[error(
        "restoring {place} would lock users out: their keys in it need {needs}, which the policy has retired or changed. Put that back as it was, and upload the policy"
    )]
    LocksOut { place: String, needs: String },
}
