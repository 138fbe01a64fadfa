//! What the authority last said of the account that this instance serves.

use crate::bus::Service;

pub(crate) struct Account {
    /// It is another after a restore, a recovery or an erasure.
    pub(crate) epoch: u64,
    /// The authority's time, in Unix seconds. The host's clock does not move it.
    pub(crate) now: i64,
    pub(crate) quota: Option<u64>,
    /// Unless it is a user's.
    pub(crate) service: Option<Service>,
}
