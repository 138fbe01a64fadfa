//! Which store an owner's command is about.

use anyhow::{Context, Result};
use standby_owner::Access;
use standby_owner::directory::Directory;
use standby_store::Location;

#[derive(clap::Args)]
pub(super) struct StoreArg {
    /// The wrappers' store: a directory, or s3://BUCKET/PREFIX [default: that of `standby dev` in DIR]
    #[arg(long, value_name = "LOCATION", global = true)]
    store: Option<Location>,
}

impl StoreArg {
    pub(super) fn if_known(&self, access: &Access) -> Option<Location> {
        let dev =
            Some(Directory::at(&access.dir)).filter(|dev| dev.store().is_dir() || dev.has_run());
        self.store.clone().or(dev.map(|dev| Location::Directory(dev.store())))
    }

    pub(super) fn location(&self, access: &Access) -> Result<Location> {
        self.if_known(access).context("name the store with --store LOCATION")
    }
}
