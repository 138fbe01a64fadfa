//! Opening the places that a command names, and refusing those that are plainly the wrong ones.

use std::{fmt, ops::ControlFlow};

use standby_store::{Blocking, Failure, Files, Listed, Location, layout::BACKUP_MARKER};

use crate::Error;

pub type Place = Box<dyn Files>;

/// It changes nothing, and fails if the place is missing.
pub fn open(location: &Location) -> Result<Place, Error> {
    block_on(location, location.open().map_err(|error| format!("{error:#}")))
}

/// Makes it if it is missing.
pub fn create(location: &Location) -> Result<Place, Error> {
    block_on(location, location.create().map_err(|error| format!("{error:#}")))
}

/// For the checks that come before anything is made: a missing place reads as an empty one.
pub fn peek(location: &Location) -> Result<Place, Error> {
    if location.is_missing() { Ok(Box::new(Unmade(location.to_string()))) } else { open(location) }
}

/// Refuses a backup that is the store or lies within it, as far as their names show.
pub fn check_apart(store: &Location, backup: &Location) -> Result<(), Error> {
    if store.holds(backup) { Err(Error::OwnBackup) } else { Ok(()) }
}

/// Refuses a directory that no wrapper has used, such as an empty mount point.
pub fn check_mounted(store: &Location) -> Result<(), Error> {
    if store.is_unmarked() { Err(Error::Unmounted(store.to_string())) } else { Ok(()) }
}

/// Refuses a directory that holds a backup. It asks no server, which may be away when a wrapper starts.
pub fn check_no_backup(store: &Location) -> Result<(), Error> {
    if store.is_plainly_a_backup() { Err(Error::IsBackup(store.to_string())) } else { Ok(()) }
}

pub(crate) fn is_backup(place: &dyn Files) -> Result<bool, Error> {
    Ok(place.get(BACKUP_MARKER, 1 << 10)?.is_some())
}

fn block_on(
    location: &Location,
    store: Result<standby_store::Store, String>,
) -> Result<Place, Error> {
    let opened =
        store.and_then(|store| Blocking::new(store, location).map_err(|it| it.to_string()));
    Ok(Box::new(opened.map_err(Error::CannotOpen)?))
}

struct Unmade(String);

impl Files for Unmade {
    fn get(&self, _: &str, _: u64) -> Result<Option<Vec<u8>>, Failure> {
        Ok(None)
    }

    fn put(&self, _: &str, _: Vec<u8>) -> Result<(), Failure> {
        Err(Failure(format!("{self} is missing")))
    }

    fn list(&self, _: &str, _: &mut dyn FnMut(Listed) -> ControlFlow<()>) -> Result<(), Failure> {
        Ok(())
    }

    fn delete(&self, _: Vec<String>) -> Result<(), Failure> {
        Ok(())
    }
}

impl fmt::Display for Unmade {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
