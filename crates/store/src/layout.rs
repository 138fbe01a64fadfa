//! Which path holds what.
//!
//! An account's blobs lie at `APP/USER/BLOB` or `APP/USER/FOLDER/BLOB`. In a store a folder is a
//! generation, and in a backup it is the run that wrote the blob.

use standby_proto::{
    Digest,
    operator::Account,
    storage::{BlobId, Generation, Stamp},
};

/// At the top of a backup. Such a place is never taken for a store.
pub const BACKUP_MARKER: &str = "standby-backup";
/// At the top of a store, with its deployment's id in hex.
pub const STORE_MARKER: &str = "standby-store";
/// In a generation that a head has named.
pub const LIVE_MARKER: &str = "live";

/// A file below an account.
pub struct Entry<'a> {
    pub account: Account,
    /// Empty for a file directly below the account.
    pub folder: &'a str,
    /// `None` for a [`LIVE_MARKER`].
    pub blob: Option<BlobId>,
    /// False for `NAME#N`, which an unfinished put has written to a directory. That cannot be read,
    /// and goes when `NAME` is deleted.
    pub is_whole: bool,
    /// Without that ending.
    pub path: &'a str,
}

impl Entry<'_> {
    /// `None` if its folder is no generation's.
    pub fn generation(&self) -> Option<Generation> {
        let generation = Generation(self.folder.parse().unwrap_or(0));
        (folder(generation) == self.folder).then_some(generation)
    }
}

pub fn folder(generation: Generation) -> String {
    if generation == Generation::FIRST { String::new() } else { generation.0.to_string() }
}

pub fn path(account: &Account, folder: &str, name: impl std::fmt::Display) -> String {
    let slash = if folder.is_empty() { "" } else { "/" };
    format!("{account}/{folder}{slash}{name}")
}

pub fn blob_path(account: &Account, generation: Generation, blob: BlobId) -> String {
    path(account, &folder(generation), blob)
}

/// The folder of an account's gravestones. It outlasts the account, so it does not show the name.
pub fn graveyard(account: &Account) -> String {
    format!("standby-erased/{}", Digest::of(account.to_string().as_bytes()))
}

/// An empty file which says that all up to `erased` is erased, even if the heads are lost.
pub fn gravestone(account: &Account, erased: Stamp) -> String {
    format!("{}/{}-{}", graveyard(account), erased.epoch, erased.version)
}

/// What a file in a [`graveyard`] says.
pub fn parse_gravestone(path: &str) -> Option<Stamp> {
    let (epoch, version) = path.rsplit_once('/')?.1.split_once('-')?;
    Some(Stamp { epoch: epoch.parse().ok()?, version: version.parse().ok()? })
}

/// `None` for whatever else is in the store.
pub fn parse(text: &str) -> Option<Entry<'_>> {
    let whole = unfinished(text).unwrap_or(text);
    let mut parts = whole.splitn(3, '/');
    let account = Account { app: parts.next()?.parse().ok()?, user: parts.next()?.parse().ok()? };
    let rest = parts.next()?;
    let (folder, name) = rest.split_once('/').unwrap_or(("", rest));
    let blob = if name == LIVE_MARKER { None } else { Some(name.parse().ok()?) };
    let is_whole = whole == text;
    (path(&account, folder, name) == whole).then_some(Entry {
        account,
        folder,
        blob,
        is_whole,
        path: whole,
    })
}

/// If `name` is that of an unfinished put's file, the name that it was to get.
pub(crate) fn unfinished(name: &str) -> Option<&str> {
    let (whole, count) = name.split_once('#')?;
    (!count.is_empty() && count.bytes().all(|byte| byte.is_ascii_digit())).then_some(whole)
}
