//! The directories in memory where native programs have their files. An enclave has its own memory.

use std::{
    fs::{self, File, Permissions},
    io,
    os::unix::fs::PermissionsExt,
    path::Path,
    time::Duration,
};

use anyhow::{Context, Result};
use tempfile::TempDir;

const MEMORY: &str = "/dev/shm";
const PREFIX: &str = "standby-homes-";
/// A younger one may be about to be locked.
const SETTLED: Duration = Duration::from_secs(10);

/// One wrapper's. It is locked, so that the next can tell what a killed one has left.
pub struct Homes {
    dir: TempDir,
    _lock: File,
}

impl Homes {
    pub fn create() -> Result<Self> {
        let create = || {
            let memory = Path::new(MEMORY).canonicalize()?;
            fs::read_dir(&memory)?.flatten().for_each(|entry| _ = remove_if_abandoned(&entry));
            let mut builder = tempfile::Builder::new();
            let dir = builder
                .prefix(PREFIX)
                .permissions(Permissions::from_mode(0o700))
                .tempdir_in(memory)?;
            let _lock = File::open(dir.path())?;
            _lock.lock().map(|()| Self { dir, _lock })
        };
        create().with_context(|| format!("a program's files need a directory in {MEMORY}"))
    }

    pub fn add(&self) -> io::Result<TempDir> {
        TempDir::with_prefix_in("", self.dir.path())
    }
}

fn remove_if_abandoned(entry: &fs::DirEntry) -> io::Result<()> {
    let is_ours =
        entry.file_name().to_string_lossy().starts_with(PREFIX) && entry.file_type()?.is_dir();
    if is_ours && entry.metadata()?.modified()?.elapsed().is_ok_and(|age| age > SETTLED) {
        File::open(entry.path())?.try_lock()?;
        fs::remove_dir_all(entry.path())?;
    }
    Ok(())
}
