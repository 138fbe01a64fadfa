//! Where blobs lie in a store or a backup: at `APP/USER/BLOB`.

use crate::{operator::Account, storage::BlobId};

/// What a path in a store holds.
pub struct Entry {
    pub account: Account,
    pub blob: BlobId,
    /// False for `BLOB#N`, which an unfinished put has written to a directory. That cannot be read,
    /// and goes when its blob is deleted.
    pub is_whole: bool,
}

pub fn home(account: &Account) -> String {
    format!("{}/{}", account.app.as_str(), account.user.as_str())
}

pub fn path(account: &Account, blob: BlobId) -> String {
    format!("{}/{blob}", home(account))
}

/// `None` for whatever else is in the store.
pub fn parse(text: &str) -> Option<Entry> {
    let whole = unfinished(text).unwrap_or(text);
    let mut parts = whole.split('/');
    let account = Account { app: parts.next()?.parse().ok()?, user: parts.next()?.parse().ok()? };
    let blob = parts.next()?.parse().ok()?;
    (path(&account, blob) == whole).then_some(Entry { account, blob, is_whole: whole == text })
}

/// If `name` is that of an unfinished put's file, the name that it was to get.
pub fn unfinished(name: &str) -> Option<&str> {
    let (whole, count) = name.split_once('#')?;
    (!count.is_empty() && count.bytes().all(|byte| byte.is_ascii_digit())).then_some(whole)
}
