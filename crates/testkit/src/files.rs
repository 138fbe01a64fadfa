//! Directory trees.

use std::{
    fs,
    path::{Path, PathBuf},
};

/// Every file below `dir`, in order.
pub fn files_under(dir: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut files: Vec<_> = entries
        .flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] })
        .collect();
    files.sort();
    files
}

/// Makes `to` a copy of `from`, whatever it held.
pub fn copy_tree(from: &Path, to: &Path) {
    let _ = fs::remove_dir_all(to);
    fs::create_dir_all(to).unwrap();
    for file in files_under(from) {
        let copy = to.join(file.strip_prefix(from).unwrap());
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::copy(&file, copy).unwrap();
    }
}

/// A file of other people's data, which the repository does not hold.
pub fn test_data(name: &str) -> String {
    let dir = std::env::var("STANDBY_TEST_DATA").expect("STANDBY_TEST_DATA names a directory");
    format!("{dir}/{name}")
}
