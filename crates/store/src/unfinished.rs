//! The files of puts that a kill has cut short.
//!
//! A put to a directory writes `NAME#N` and renames it. `object_store` neither lists nor deletes
//! such a file, so it would outlast every sweep, and an erasure.

use std::{
    collections::BTreeSet,
    fs,
    io::{self, ErrorKind},
    path::{Path as FilePath, PathBuf},
};

use object_store::{Error, ObjectMeta, Result, path::Path};

use crate::layout;

/// Those below `dir`, of the store at `root`.
pub(crate) fn list(root: &FilePath, dir: &Path) -> Result<Vec<ObjectMeta>> {
    let mut found = Vec::new();
    for (name, entry) in entries_of(&root.join(dir.as_ref()))? {
        let Ok(location) = Path::parse(format!("{dir}/{name}")) else { continue };
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            found.extend(list(root, &location)?);
        } else if layout::unfinished(&name).is_some()
            && let Ok((size, Ok(written))) = entry.metadata().map(|it| (it.len(), it.modified()))
        {
            found.push(ObjectMeta {
                location,
                last_modified: written.into(),
                size,
                e_tag: None,
                version: None,
            });
        }
    }
    Ok(found)
}

/// Deletes `files`, and the unfinished ones that were to get their names. One failure stops no other.
/// A folder of an account goes with its last file.
pub(crate) fn delete_with(root: &FilePath, files: BTreeSet<PathBuf>) -> Result<()> {
    let mut result = Ok(());
    let mut delete = |file: &FilePath| match fs::remove_file(file) {
        Err(error) if error.kind() != ErrorKind::NotFound => result = Err(failed(file, &error)),
        _ => {}
    };
    files.iter().for_each(|file| delete(file));
    for dir in BTreeSet::from_iter(files.iter().filter_map(|file| file.parent())) {
        for (name, _) in entries_of(dir)? {
            if layout::unfinished(&name).is_some_and(|whole| files.contains(&dir.join(whole))) {
                delete(&dir.join(name));
            }
        }
        if dir.ancestors().nth(3) == Some(root) {
            _ = fs::remove_dir(dir);
        }
    }
    result
}

/// Whether a put failed since a deletion took its file. Made again, it simply follows the deletion.
pub(crate) fn was_deleted(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::StaleNetworkFileHandle)
}

fn entries_of(dir: &FilePath) -> Result<Vec<(String, fs::DirEntry)>> {
    let entries = match fs::read_dir(dir).and_then(Iterator::collect::<io::Result<Vec<_>>>) {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        entries => entries.map_err(|error| failed(dir, &error))?,
    };
    Ok(entries
        .into_iter()
        .filter_map(|it| Some((it.file_name().into_string().ok()?, it)))
        .collect())
}

pub(crate) fn failed(path: &FilePath, error: &io::Error) -> Error {
    Error::Generic { store: "directory", source: format!("{}: {error}", path.display()).into() }
}
