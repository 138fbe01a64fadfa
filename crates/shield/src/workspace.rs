//! The directory that wrappers share. Every call here blocks, but none waits for a lock.
//!
//! ```text
//! format-1                    empty. A later format has another number, and is refused.
//! users/USER/                 {data}
//! turns/USER.lock             held from before provision until after deprovision
//! turns/USER.last             the ID of the user's latest instance
//! turns/USER.version          that of the account's head, which only erasing and reopening raise
//! turns/USER.condemned        whoever has the turn is to delete the user's files
//! instances/ID/dir/           {dir}
//! instances/ID/lock           held for as long as anything that the instance started runs
//! instances/ID/user           whose it is, from before provision. It is not swept away.
//! instances/ID/provisioned    deprovision is owed
//! ```

use std::{
    fs::{self, DirBuilder, File, TryLockError},
    io::{self, ErrorKind, Write},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    time::Duration,
};

const MARK: &str = "format-1";
pub(crate) const USER: &str = "user";
const PROVISIONED: &str = "provisioned";
/// A workspace that is younger may be about to get its lock.
const SWEEP_AFTER: Duration = Duration::from_secs(60);

/// One instance's files. Dropping it removes them, unless they are a user's.
pub(crate) struct Workspace {
    pub(crate) root: PathBuf,
    pub(crate) id: String,
    pub(crate) path: PathBuf,
    pub(crate) lock: File,
}

impl Workspace {
    /// Also sweeps away those of spares that were killed.
    pub(crate) fn create(root: &Path) -> io::Result<Self> {
        check_format(root)?;
        let instances = root.join("instances");
        for dir in [&instances, &root.join("users"), &root.join("turns")] {
            create_private_dir(dir)?;
        }
        if !root.join(MARK).exists() {
            File::create(root.join(MARK))?;
        }
        for entry in fs::read_dir(&instances)?.flatten() {
            let age = entry.metadata().and_then(|it| it.modified()).map(|time| time.elapsed());
            if matches!(age, Ok(Ok(age)) if age > SWEEP_AFTER) && !entry.path().join(USER).exists()
            {
                drop(Self::try_open(root, &entry.file_name().to_string_lossy()));
            }
        }
        let id = format!("{:016x}", u64::from_le_bytes(standby_proto::random_bytes()));
        create_private_dir(&instances.join(&id).join("dir"))?;
        Self::try_open(root, &id)?.ok_or_else(|| ErrorKind::AlreadyExists.into())
    }

    /// `None` while something of that instance's runs.
    pub(crate) fn try_open(root: &Path, id: &str) -> io::Result<Option<Self>> {
        let path = root.join("instances").join(id);
        let lock = try_lock(&path.join("lock"))?;
        Ok(lock.map(|lock| Self { root: root.to_owned(), id: id.to_owned(), path, lock }))
    }

    pub(crate) fn dir(&self) -> PathBuf {
        self.path.join("dir")
    }

    pub(crate) fn mark_provisioned(&self) -> io::Result<()> {
        write(&self.path.join(PROVISIONED), "")
    }

    /// In doubt it is, so that a fault of the disk never skips a deprovision.
    pub(crate) fn is_provisioned(&self) -> bool {
        self.path.join(PROVISIONED).try_exists().unwrap_or(true)
    }

    /// For after a deprovision.
    pub(crate) fn remove(&self) -> io::Result<()> {
        // First and durably, or a crash could have half a directory deprovisioned again.
        fs::remove_file(self.path.join(PROVISIONED))?;
        sync(&self.path)?;
        fs::remove_file(self.path.join(USER))?;
        // What cannot be removed now is no longer needed, and is swept later.
        let _ = fs::remove_dir_all(self.dir());
        Ok(())
    }

    /// For after a failed provision, which may have moved or mounted the user's data here.
    pub(crate) fn remove_if_empty(&self) -> io::Result<bool> {
        if fs::remove_dir(self.dir()).is_err() {
            return Ok(false);
        }
        fs::remove_file(self.path.join(USER)).map(|()| true)
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        if matches!(self.path.join(USER).try_exists(), Ok(false)) {
            let _ = fs::remove_dir_all(&self.path);
        }
    }
}

/// Fails with `Unsupported` once a later release has marked `root`.
pub(crate) fn check_format(root: &Path) -> io::Result<()> {
    let entries = match fs::read_dir(root) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        entries => entries?,
    };
    for entry in entries {
        let name = entry?.file_name();
        let format = name.to_str().and_then(|name| name.strip_prefix("format-")?.parse().ok());
        if let Some(format @ 2u32..) = format {
            let cause = format!("it has format {format}, which needs a newer standby");
            return Err(io::Error::new(ErrorKind::Unsupported, cause));
        }
    }
    Ok(())
}

pub(crate) fn try_lock(path: &Path) -> io::Result<Option<File>> {
    let file = File::options().create(true).append(true).open(path)?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// Atomic and durable.
pub(crate) fn write(path: &Path, text: &str) -> io::Result<()> {
    let draft = path.with_added_extension("new");
    let mut file = File::create(&draft)?;
    file.write_all(text.as_bytes())?;
    file.sync_all()?;
    fs::rename(draft, path)?;
    sync(path.parent().unwrap_or(path))
}

pub(crate) fn sync(dir: &Path) -> io::Result<()> {
    File::open(dir)?.sync_all()
}

pub(crate) fn create_private_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}
