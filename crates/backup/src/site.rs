//! A deployment, as its owner or an operator reaches it.

use std::collections::BTreeMap;

use standby_authority_client::Remote;
use standby_proto::{
    AppName, Digest,
    operator::{Account, AppSummary, OwnerCommand},
    orders::{Order, Record},
    storage::Generation,
};
use standby_store::Files;

use crate::{
    Error, Runner,
    home::Home,
    shelf::{self, Shelves},
};

/// Each lost attempt means a newer commit, so with deletion paused even a second is rare.
const MAX_ATTEMPTS: usize = 100;

pub(crate) type Records = BTreeMap<Account, Record>;

#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub remote: &'a Remote,
    pub store: &'a dyn Files,
    pub runner: &'a Runner,
}

impl<'a> Site<'a> {
    /// Refuses a store that has blobs, and an authority that has heads.
    pub fn check_new(self) -> Result<(), Error> {
        self.identify()?;
        if self.remote.standing()?.is_settled {
            return Err(Error::Started);
        }
        if shelf::has_blobs(self.store)? {
            Err(Error::NotEmpty(self.store.to_string()))
        } else {
            Ok(())
        }
    }

    /// Marks a new store as this deployment's, and lets logins create databases.
    pub fn start(self) -> Result<(), Error> {
        self.check_new().and_then(|()| self.mark())?;
        Ok(self.remote.own(OwnerCommand::Start).map(drop)?)
    }

    /// The bytes that each account takes in the store.
    pub fn sizes(self) -> Result<BTreeMap<Account, u64>, Error> {
        self.identify()?;
        Ok(shelf::list(self.store, None)?
            .into_iter()
            .map(|(account, it)| (account, it.size()))
            .collect())
    }

    pub(crate) fn home<'b>(self, account: &'b Account, generation: Generation) -> Home<'b>
    where
        'a: 'b,
    {
        Home { store: self.store, account, generation }
    }

    pub(crate) fn secret_ids(self) -> Result<Vec<Digest>, Error> {
        Ok(apps(self.remote)?.into_iter().flat_map(|app| app.vault_secrets).collect())
    }

    pub(crate) fn settled_records(self) -> Result<Records, Error> {
        if !self.remote.standing()?.is_settled {
            return Err(Error::HeadsLost);
        }
        Ok(self.remote.records()?)
    }

    /// Takes the owner's step by itself, if nothing of the first release is running.
    pub(crate) fn upgrade(self) -> Result<(), Error> {
        if !self.remote.standing()?.is_upgraded {
            self.remote.own(OwnerCommand::Upgrade { force: false })?;
        }
        Ok(())
    }

    /// Its epoch is later than all that `shelves` show, and than `above`.
    pub(crate) fn begin(
        self,
        name: (&str, String),
        undoes: Option<u64>,
        (shelves, above): (&Shelves, u64),
    ) -> Result<Order, Error> {
        self.upgrade()?;
        let above = shelves.values().map(|shelf| shelf.last_epoch()).fold(above, u64::max);
        Ok(self.remote.begin(name, undoes, above)?)
    }

    pub(crate) fn finish(self, order: Order, settles: bool) -> Result<(), Error> {
        Ok(self.remote.own(OwnerCommand::Finish { order: order.id, settles }).map(drop)?)
    }

    /// Does `work` on an account that may be in use. A blob that it misses may only have become
    /// garbage, so it is done again for as long as the head has moved.
    pub(crate) fn follow<T>(
        self,
        account: &Account,
        mut record: Record,
        mut work: impl FnMut(&Record) -> Result<T, Error>,
    ) -> Result<T, Error> {
        for _ in 0..MAX_ATTEMPTS {
            let damage = match work(&record) {
                Err(damage @ Error::Damaged { .. }) => damage,
                other => return other,
            };
            let latest = self.remote.record(account)?.ok_or(Error::HeadsLost)?;
            if latest.now == std::mem::replace(&mut record, latest).now {
                return Err(damage);
            }
        }
        Err(Error::Overtaken(account.clone()))
    }
}

pub(crate) fn apps(remote: &Remote) -> Result<Vec<AppSummary>, Error> {
    Ok(remote.summary()?.policy.ok_or(Error::NoPolicy)?.apps)
}

pub(crate) fn check_app(remote: &Remote, name: &AppName) -> Result<(), Error> {
    let is_known = apps(remote)?.iter().any(|app| app.name == *name);
    if is_known { Ok(()) } else { Err(Error::UnknownApp(name.clone())) }
}

/// Whether `result` is anything but damage.
pub(crate) fn is_whole<T>(result: Result<T, Error>) -> Result<bool, Error> {
    match result {
        Err(Error::Damaged { .. }) => Ok(false),
        other => other.map(|_| true),
    }
}
