//! How large the owner lets a database grow.

use rusqlite::Connection;

use crate::{blob::PAGE, error::Error, tree::MAX_PAGES};

const MAX_BYTES: u64 = MAX_PAGES as u64 * PAGE as u64;
/// For Standby's own tables, which a quota never stops.
const SPARE_PAGES: u64 = 4096;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Usage {
    /// Of the pages in use. Those that a delete has freed do not count.
    pub bytes: u64,
    pub quota: u64,
}

#[derive(Clone, Copy)]
pub(crate) struct Quota(u64);

impl Quota {
    pub(crate) fn new(bytes: Option<u64>) -> Self {
        Self(bytes.unwrap_or(MAX_BYTES).min(MAX_BYTES))
    }

    pub(crate) fn usage(self, sql: &Connection) -> Result<Usage, Error> {
        Ok(Usage { bytes: used(sql)?, quota: self.0 })
    }

    /// Refuses a `change` that adds to the database and leaves it over the quota.
    pub(crate) fn hold<T, E: From<Error>>(
        self,
        sql: &Connection,
        change: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        if self.0 == MAX_BYTES {
            return change();
        }
        let (before, value) = (used(sql)?, change()?);
        Ok(self.check(before, used(sql)?).map(|()| value)?)
    }

    pub(crate) fn check(self, before: u64, after: u64) -> Result<(), Error> {
        if after > self.0.max(before) { Err(self.exceeded()) } else { Ok(()) }
    }

    /// Where to stop a transaction on a file of `pages`, before it fills the store. It leaves room
    /// to copy every table and drop the old ones.
    pub(crate) fn max_pages(self, pages: u32) -> u32 {
        let most = 2 * (self.0 / PAGE as u64).max(pages.into()) + SPARE_PAGES;
        most.min(MAX_PAGES.into()) as u32
    }

    pub(crate) fn exceeded(self) -> Error {
        Error::TooLarge(match self.0 {
            MAX_BYTES => "a database holds at most 4 GiB".into(),
            bytes => format!(
                "that would take the database past its quota of {bytes} bytes: delete some data, or \
                 ask the service's owner for more"
            ),
        })
    }
}

pub(crate) fn used(sql: &Connection) -> Result<u64, Error> {
    let count = |pragma| sql.pragma_query_value(Some("main"), pragma, |row| row.get::<_, u32>(0));
    Ok(u64::from(count("page_count")?.saturating_sub(count("freelist_count")?)) * PAGE as u64)
}
