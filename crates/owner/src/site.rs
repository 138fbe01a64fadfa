//! Gives an order on the store, with the authority that keeps its heads.

use anyhow::Result;
use standby_authority_client::Remote;
use standby_backup::{Choices, Doubt, Error, Runner, Site, places};
use standby_store::{Files, Location};

pub fn at_site<T>(
    remote: &Remote,
    store: &dyn Files,
    work: impl FnOnce(Site) -> Result<T, Error>,
) -> Result<T> {
    Ok(work(Site { remote, store, runner: &Runner::default() })?)
}

/// For a group that has begun from a checkpoint.
pub fn recover_heads(remote: &Remote, store: &Location) -> Result<()> {
    let site = Site { remote, store: &*places::open(store)?, runner: &Runner::default() };
    match site.recover(Choices::default()) {
        Ok(recovered) => report(&recovered.doubts),
        // Nobody has logged in yet.
        Err(Error::NoCommit(_))
            if remote.records()?.values().all(|it| it.now.head.root().is_none()) =>
        {
            remote.own(standby_proto::operator::OwnerCommand::Start)?;
        }
        Err(error) => return Err(error.into()),
    }
    Ok(())
}

pub fn report(doubts: &[Doubt]) {
    doubts.iter().for_each(|doubt| note!("warning: {doubt}"));
}
