//! The files of puts that a kill has cut short.
//!
//! A put to a directory writes `NAME#N` and renames it. `object_store` neither lists nor deletes
//! such a file, so it would outlast every sweep, and an erasure.

use std::{
    collections::BTreeSet,
    error::Error as _,
    fs,
    io::{self, ErrorKind},
    iter,
    path::{Path as FilePath, PathBuf},
};

use object_store::{Error, ObjectMeta, Result, path::Path};
use standby_proto::layout;

/// Those directly in `dir`, of the store at `root`. Only their names mean anything.
pub(super) fn list(root: &FilePath, dir: &Path) -> Result<Vec<ObjectMeta>> {
    let object = |name| {
        let (location, last_modified) = (Path::parse(format!("{dir}/{name}"))?, Default::default());
        Ok(ObjectMeta { location, last_modified, size: 0, e_tag: None, version: None })
    };
    names_in(&root.join(dir.as_ref()))?.into_iter().map(object).collect()
}

/// Deletes `files`, and the unfinished ones that were to get their names. One failure stops no other.
pub(super) fn delete_with(files: BTreeSet<PathBuf>) -> Result<()> {
    let mut result = Ok(());
    let mut delete = |file: &FilePath| match fs::remove_file(file) {
        Err(error) if error.kind() != ErrorKind::NotFound => result = Err(failed(file, &error)),
        _ => {}
    };
    files.iter().for_each(|file| delete(file));
    for dir in BTreeSet::from_iter(files.iter().filter_map(|file| file.parent())) {
        for name in names_in(dir)? {
            if layout::unfinished(&name).is_some_and(|whole| files.contains(&dir.join(whole))) {
                delete(&dir.join(name));
            }
        }
    }
    result
}

/// Whether a put failed since a deletion took its file. Made again, it simply follows the deletion.
pub(super) fn was_deleted(error: &Error) -> bool {
    iter::successors(error.source(), |&cause| cause.source())
        .filter_map(|cause| cause.downcast_ref::<io::Error>())
        .any(|cause| {
            matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::StaleNetworkFileHandle)
        })
}

fn names_in(dir: &FilePath) -> Result<Vec<String>> {
    let entries = match fs::read_dir(dir).and_then(Iterator::collect::<io::Result<Vec<_>>>) {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        entries => entries.map_err(|error| failed(dir, &error))?,
    };
    let names = entries.iter().filter_map(|entry| entry.file_name().into_string().ok());
    Ok(names.filter(|name| layout::unfinished(name).is_some()).collect())
}

fn failed(path: &FilePath, error: &io::Error) -> Error {
    Error::Generic { store: "directory", source: format!("{}: {error}", path.display()).into() }
}
