//! The key that opens the user's database, and the one that is about to replace it.
//!
//! A rotation writes the next key to disk before the instance hears of it, and a login falls back
//! on it. So whichever side crashes, and whenever, one of the two files opens the database.

use std::{fs, path::Path};

use standby_pki::{Error as FileError, files};
use standby_proto::Secret;

use crate::{Error, Profile};

const NEXT: &str = "data.key.next";

pub(crate) fn current(profile: &Profile) -> Result<Secret, Error> {
    let path = profile.file(Profile::DATA_KEY);
    if path.try_exists().is_ok_and(|exists| !exists) {
        let remedy = "is missing: put a copy back, or use `standby key recover`";
        return Err(FileError::in_file(&path)(remedy).into());
    }
    read(&path)
}

pub(crate) fn next(profile: &Profile) -> Result<Option<Secret>, Error> {
    let _turn = lock(profile)?;
    read_next(profile)
}

/// The next key: that of an unfinished rotation, which may yet take effect, or else a new one.
pub(crate) fn prepare(profile: &Profile) -> Result<Secret, Error> {
    let _turn = lock(profile)?;
    if let Some(unfinished) = read_next(profile)? {
        return Ok(unfinished);
    }
    let key = Secret::random();
    files::write_private(&profile.file(NEXT), format!("{}\n", *key.expose_hex()))?;
    Ok(key)
}

/// Makes `key` the current one, if it is still the next.
pub(crate) fn promote(profile: &Profile, key: &Secret) -> Result<(), Error> {
    let _turn = lock(profile)?;
    if read_next(profile)?.as_ref() == Some(key) {
        let path = profile.file(Profile::DATA_KEY);
        fs::rename(profile.file(NEXT), &path).map_err(FileError::in_file(&path))?;
    }
    Ok(())
}

fn read_next(profile: &Profile) -> Result<Option<Secret>, Error> {
    let path = profile.file(NEXT);
    path.exists().then(|| read(&path)).transpose()
}

fn read(path: &Path) -> Result<Secret, Error> {
    Ok(files::read_text(path)?.trim().parse().map_err(FileError::in_file(path))?)
}

/// Keeps out other processes that use this profile.
fn lock(profile: &Profile) -> Result<fs::File, Error> {
    let locked = fs::File::open(profile.dir()).and_then(|dir| dir.lock().map(|()| dir));
    Ok(locked.map_err(FileError::in_file(profile.dir()))?)
}
