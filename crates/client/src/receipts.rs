//! The last commit that this client saw, which it shows at each login to expose a rollback.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
    sync::{
        Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use standby_pki::{Error as FileError, files};
use standby_proto::storage::Receipt;

use crate::Error;

pub(crate) struct Receipts {
    file: Option<PathBuf>,
    latest: Mutex<Option<Receipt>>,
    /// The file is written only by [`Self::save`].
    pub(crate) is_late: bool,
    is_unsaved: AtomicBool,
}

impl Receipts {
    pub(crate) fn new(file: Option<PathBuf>) -> Self {
        Self { file, latest: Mutex::default(), is_late: false, is_unsaved: false.into() }
    }

    /// Reads the file again, since another process may use the same profile.
    pub(crate) fn latest(&self) -> Result<Option<Receipt>, Error> {
        let mut latest = self.lock();
        *latest = latest.iter().copied().chain(self.saved()?).max_by_key(age);
        Ok(*latest)
    }

    pub(crate) fn keep(&self, receipt: Receipt) {
        let mut latest = self.lock();
        if is_newer(receipt, *latest) {
            *latest = Some(receipt);
            self.is_unsaved.store(true, Relaxed);
        }
        drop(latest);
        if !self.is_late {
            self.save();
        }
    }

    /// The write has succeeded, and must not be reported as failed if this does.
    pub(crate) fn save(&self) {
        let latest = self.lock();
        if let (true, Some(file), Some(receipt)) =
            (self.is_unsaved.swap(false, Relaxed), &self.file, *latest)
            && is_newer(receipt, self.saved().ok().flatten())
            && let Err(error) = write(file, receipt)
        {
            let (file, cause) = (file.display(), error.kind());
            tracing::warn!("cannot save {file}, so a rollback may go unseen: {cause}");
        }
    }

    fn saved(&self) -> Result<Option<Receipt>, Error> {
        let Some(file) = self.file.as_ref().filter(|file| file.exists()) else { return Ok(None) };
        match files::read_text(file)?.trim() {
            // All that a power cut can leave of it.
            "" => Ok(None),
            text => Ok(Some(
                text.parse().map_err(|_| FileError::in_file(file)("is damaged: delete it"))?,
            )),
        }
    }

    fn lock(&self) -> MutexGuard<'_, Option<Receipt>> {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn is_newer(receipt: Receipt, other: Option<Receipt>) -> bool {
    other.is_none_or(|other| age(&other) < age(&receipt))
}

fn age(receipt: &Receipt) -> (u64, u64) {
    (receipt.epoch, receipt.version)
}

/// Atomic, but not synced: an older receipt is still a true one.
fn write(path: &Path, receipt: Receipt) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
    file.write_all(format!("{receipt}\n").as_bytes())?;
    Ok(file.persist(path).map(drop)?)
}
