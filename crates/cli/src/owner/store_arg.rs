//! Which store an owner's command is about.

use anyhow::{Context, Result};
use standby_backup::Store;

use super::access::Access;
use crate::{dev_directory::Directory, store::Location};

#[derive(clap::Args)]
pub(super) struct StoreArg {
    /// The wrappers' store: a directory, or s3://BUCKET/PREFIX [default: that of `standby dev` in DIR]
    #[arg(long, value_name = "LOCATION", global = true)]
    store: Option<Location>,
}

impl StoreArg {
    /// It is never a backup.
    pub(super) fn if_known(&self, access: &Access) -> Result<Option<Location>> {
        let dev = Some(Directory::at(&access.dir).store()).filter(|dir| dir.is_dir());
        let Some(location) = self.store.clone().or(dev.map(Location::Directory)) else {
            return Ok(None);
        };
        match open_if_there(&location)? {
            Some(store) if standby_backup::is_backup(&store)? => Err(location.is_no_store()),
            _ => Ok(Some(location)),
        }
    }

    pub(super) fn location(&self, access: &Access) -> Result<Location> {
        self.if_known(access)?.context("name the store with --store LOCATION")
    }
}

pub(super) fn open(location: &Location) -> Result<Store> {
    Ok(Store::new(location.open()?, location.to_string())?)
}

pub(super) fn open_if_there(location: &Location) -> Result<Option<Store>> {
    (!location.is_missing()).then(|| open(location)).transpose()
}

pub(super) fn create(location: &Location) -> Result<Store> {
    Ok(Store::new(location.create()?, location.to_string())?)
}
